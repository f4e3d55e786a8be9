#include "stacks/objects/object_reader.h"

#include "stacks/python/python_fields.h"

namespace jobmedic {
namespace {

constexpr Count kLongestContainer = Count{1} << 36U;
constexpr Bytes kCollectorsHeader = 16;
constexpr Bytes kAlignment = 16;

}  // namespace

ObjectReader::ObjectReader(const Interpreter& interpreter, const Memory& memory)
    : memory_(&memory),
      layout_(interpreter.layout.value_or(PythonLayout{})),
      code_type_(interpreter.code_type),
      types_(interpreter, memory) {}

Address ObjectReader::word(Address object, int offset) const { return pointer_at(*memory_, object, offset); }

Count ObjectReader::count_at(Address object, int offset) const {
  const auto count = field_at<Count>(*memory_, object, offset);
  return count >= 0 && count <= kLongestContainer ? count : 0;
}

std::optional<Object> ObjectReader::at(Address address) {
  if (address % sizeof(Address) != 0) return std::nullopt;
  // A freed block begins with zero, or with a pointer to the next one.
  const Address count = word(address, layout_.object_references);
  const auto references = static_cast<std::uint32_t>(count);
  // Without the GIL, the other threads' count follows the owner's, shifted by two flags.
  const bool is_alive =
      layout_.free_threaded
          ? references != 0 || field_at<Count>(*memory_, address, layout_.object_references + 4) > 3
          : references != 0 && static_cast<std::uint16_t>(count >> 32U) == 0;
  if (!is_alive) return std::nullopt;
  const ObjectType* type = types_.at(word(address, layout_.object_type));
  return type != nullptr ? std::optional(Object{address, type, references}) : std::nullopt;
}

Count ObjectReader::length(const Object& object) const {
  switch (object.kind()) {
    case ObjectKind::dict: return count_at(object.address, layout_.dict_used);
    case ObjectKind::set: return count_at(object.address, layout_.set_used);
    case ObjectKind::text:
    case ObjectKind::bytes:
    case ObjectKind::list:
    case ObjectKind::tuple:
    case ObjectKind::deque: return count_at(object.address, layout_.bytes_size);
    default: return 0;
  }
}

Bytes ObjectReader::own_size(const Object& object) const {
  constexpr Bytes kPointer = sizeof(Address);
  Bytes size = object.type->basic_size + (object.type->is_collected() ? kCollectorsHeader : 0);
  switch (object.kind()) {
    case ObjectKind::text: {
      const auto state = field_at<std::uint32_t>(*memory_, object.address, layout_.text_state);
      size = layout_.text_ascii_data +
             length(object) * ((state >> static_cast<unsigned>(layout_.text_kind_bit)) & 7U);
      break;
    }
    case ObjectKind::bytes: size += length(object); break;
    case ObjectKind::list:
    case ObjectKind::tuple:
    case ObjectKind::deque: size += length(object) * kPointer; break;
    case ObjectKind::set: size += count_at(object.address, layout_.set_mask) * 2 * kPointer; break;
    case ObjectKind::dict: {
      const Keys keys = keys_at(word(object.address, layout_.dict_keys));
      size += word(object.address, layout_.dict_values) != 0
                  ? keys.count * kPointer
                  : layout_.keys_index + keys.index_size + keys.count * keys.entry_size * 4 / 3;
      break;
    }
    default:
      if (object.is("_io.BytesIO") || object.is("_io.StringIO"))
        size += count_at(object.address, layout_.object_size + 16);
  }
  return (size + kAlignment - 1) / kAlignment * kAlignment;
}

// One digit of 30 bits. From 3.12 the count of digits and the sign share a word.
std::optional<Count> ObjectReader::small_number(const Object& object) const {
  if (object.kind() != ObjectKind::integer || object.is("bool")) return std::nullopt;
  const auto head = field_at<Count>(*memory_, object.address, layout_.object_size);
  const Count digit = field_at<std::uint32_t>(*memory_, object.address, layout_.object_size + 8);
  if (layout_.minor < 12) return head >= -1 && head <= 1 ? std::optional(head * digit) : std::nullopt;
  return head >= 0 && head < 16 ? std::optional((1 - head % 4) * digit) : std::nullopt;
}

std::string ObjectReader::text(const Object& object) const {
  return object.kind() == ObjectKind::text ? read_text(*memory_, layout_, object.address) : "";
}

std::string ObjectReader::name_of(const Reference& reference) const {
  if (reference.via == Via::member) return printable(memory_->text(reference.label));
  return reference.via == Via::attribute ? read_text(*memory_, layout_, reference.label) : "";
}

// The compiler interns names, and constants that look like names.
bool ObjectReader::is_written_in_source(const Object& text) const {
  return text.kind() == ObjectKind::text &&
         (field_at<std::uint32_t>(*memory_, text.address, layout_.text_state) & 3U) != 0;
}

}  // namespace jobmedic
