// What a frame refers to.

#include "stacks/objects/object_reader.h"
#include "stacks/python/python_fields.h"

namespace jobmedic {
namespace {

constexpr Count kMostLocals = 512;
constexpr std::int32_t kMostOperands = 48;

}  // namespace

// In the order of the frame's slots. Empty if what lies there is no longer a frame.
std::vector<Address> ObjectReader::local_names(Address frame) const {
  const Address code = word(frame, layout_.frame_code) & ~kReferenceTag;
  std::vector<Address> names;
  if (!layout_.has_objects() || word(code, layout_.object_type) != code_type_) return names;
  for (const int offset : {layout_.code_local_names, layout_.code_cell_names, layout_.code_free_names}) {
    const Address tuple = offset != kAbsent ? word(code, offset) : 0;
    for (Count i = 0; i < std::min(count_at(tuple, layout_.bytes_size), kMostLocals); ++i)
      names.push_back(word(tuple, layout_.tuple_items + static_cast<int>(i) * 8));
  }
  return names;
}

References ObjectReader::locals(Address frame) {
  References found;
  for (int slot = layout_.frame_locals; const Address name : local_names(frame)) {
    Address target = word(frame, slot) & ~kReferenceTag;
    slot += 8;
    if (const auto object = at(target); object && object->kind() == ObjectKind::cell)
      target = word(target, layout_.object_size);
    if (target != 0) found.push_back({Via::attribute, name, target});
  }
  return found;
}

// They come last among a code's names.
std::optional<Local> ObjectReader::free_variable(const Object& function, Count index, Count count) {
  for (const Reference& part :
       function.kind() == ObjectKind::function ? attributes(function) : References{}) {
    if (word(part.target, layout_.object_type) != code_type_) continue;
    const Address names = word(
        part.target, layout_.code_free_names != kAbsent ? layout_.code_free_names : layout_.code_local_names);
    const Count place = count_at(names, layout_.bytes_size) - count + index;
    if (place < 0 || place >= kMostLocals) break;
    const auto text_at = [&](Address object, int offset) {
      return read_text(*memory_, layout_, word(object, offset));
    };
    return Local{{.file = text_at(part.target, layout_.code_file),
                  .function = text_at(part.target, layout_.code_name)},
                 text_at(names, layout_.tuple_items + static_cast<int>(place) * 8)};
  }
  return std::nullopt;
}

Address ObjectReader::globals(Address frame) const {
  return layout_.has_objects() ? word(frame, layout_.frame_globals) : 0;
}

// A running frame keeps the top of its stack in a register.
std::vector<Object> ObjectReader::operands(Address frame) {
  const Address code = word(frame, layout_.frame_code) & ~kReferenceTag;
  std::vector<Object> found;
  if (!layout_.has_objects() || word(code, layout_.object_type) != code_type_) return found;
  const int first = layout_.frame_locals + 8 * static_cast<int>(local_names(frame).size());
  for (int i = 0;
       i < std::min(field_at<std::int32_t>(*memory_, code, layout_.code_stack_size), kMostOperands); ++i) {
    const Address slot = word(frame, first + 8 * i);
    // With both bits set, it is a number and no pointer.
    if (const auto object =
            (slot & kReferenceTag) != kReferenceTag ? at(slot & ~kReferenceTag) : std::nullopt)
      found.push_back(*object);
  }
  return found;
}

Address ObjectReader::frame_of(const Object& generator_or_frame) const {
  const Address address = generator_or_frame.address;
  if (generator_or_frame.kind() == ObjectKind::frame)
    return layout_.frame_of_object != kAbsent ? word(address, layout_.frame_of_object) : address;
  if (generator_or_frame.kind() != ObjectKind::generator) return 0;
  if (layout_.generator_state == kAbsent) return word(address, layout_.generator_frame);
  const bool is_live =
      field_at<std::int8_t>(*memory_, address, layout_.generator_state) <= layout_.last_live_state;
  return is_live ? address + static_cast<Address>(layout_.generator_frame) : 0;
}

}  // namespace jobmedic
