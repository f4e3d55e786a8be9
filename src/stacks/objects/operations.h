#pragma once

// What a frame is in the middle of, going by its operands.

#include "record/objects.h"
#include "stacks/objects/object_reader.h"

namespace jobmedic {

// The match that a frame has called. Believe it only of a frame that stays where it is.
// `identity` differs from one text to the next.
std::optional<Matching> find_matching(ObjectReader& reader, Address frame, std::size_t& identity);

// The lock that a waiting frame is taking is among these, likeliest first.
std::vector<Address> locks_at_hand(ObjectReader& reader, Address frame);

bool is_within_with(ObjectReader& reader, Address frame, Address lock);

// Adds what the frame's arguments say of it.
void read_meeting(ObjectReader& reader, Address frame, Meeting& meeting);

}  // namespace jobmedic
