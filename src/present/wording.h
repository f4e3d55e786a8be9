#pragma once

#include <string>

#include "record/verdict.h"

namespace jobmedic {

// A message in words. The result is always printable, whatever the job or a record put into it.
std::string words_for(const Message& message);
std::string words_for(const Note& note);
inline std::string words_of(const char* id) { return words_for(Message{id}); }

Message phase_title(Phase phase);

// The same for the same failure, whatever the pids, sizes and times. Empty for a healthy run.
std::string fingerprint(const Verdict& verdict);

// `format` is as for strftime.
std::string local_time(Millis since_epoch, const char* format);
std::string utc_timestamp(Millis since_epoch);

}  // namespace jobmedic
