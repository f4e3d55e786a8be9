#include "stacks/objects/object_types.h"

#include <array>

#include "base/text.h"
#include "stacks/python/python_fields.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostTypes = 12000;
constexpr int kMostBases = 32;
constexpr std::size_t kMostMembers = 64;
constexpr std::size_t kLongestTypeName = 80;
constexpr Bytes kLargestObject = 64 * kKiB;
constexpr Bytes kLargestUnnamedPart = 256;

// The bits of tp_flags, and the kinds of PyMemberDef that hold an object. Both are in the stable ABI.
constexpr unsigned kHeapTypeBit = 9;
constexpr unsigned kCollectedBit = 14;
constexpr unsigned kExceptionBit = 30;
constexpr auto kKindsByBit = std::to_array<std::pair<unsigned, ObjectKind>>({{24, ObjectKind::integer},
                                                                             {25, ObjectKind::list},
                                                                             {26, ObjectKind::tuple},
                                                                             {27, ObjectKind::bytes},
                                                                             {28, ObjectKind::text},
                                                                             {29, ObjectKind::dict},
                                                                             {31, ObjectKind::type}});
constexpr int kObjectMember = 6;
constexpr int kOptionalObjectMember = 16;

struct MemberDefinition {
  Address name;
  int kind;
  std::int64_t offset;
  std::array<Address, 2> rest;
};

constexpr auto kKindsByName = std::to_array<std::pair<std::string_view, ObjectKind>>({
    {"set", ObjectKind::set},
    {"frozenset", ObjectKind::set},
    {"collections.deque", ObjectKind::deque},
    {"bytearray", ObjectKind::bytes},
    {"numpy.ndarray", ObjectKind::array},
    {"torch._C.TensorBase", ObjectKind::torch_tensor},
    {"torch._C._TensorBase", ObjectKind::torch_tensor},
    {"module", ObjectKind::module},
    {"function", ObjectKind::function},
    {"generator", ObjectKind::generator},
    {"coroutine", ObjectKind::generator},
    {"async_generator", ObjectKind::generator},
    {"frame", ObjectKind::frame},
    {"cell", ObjectKind::cell},
    {"code", ObjectKind::atom},
    {"float", ObjectKind::atom},
    {"NoneType", ObjectKind::atom},
});

bool has_bit(std::uint64_t flags, unsigned bit) { return ((flags >> bit) & 1U) != 0; }

std::optional<ObjectKind> kind_by_name(std::string_view name) {
  if (name.starts_with("weak") || name.ends_with("_descriptor")) return ObjectKind::atom;
  const auto* const known = std::ranges::find(kKindsByName, name, &decltype(kKindsByName)::value_type::first);
  return known != kKindsByName.end() ? std::optional(known->second) : std::nullopt;
}

}  // namespace

bool ObjectType::is_exception() const { return has_bit(flags, kExceptionBit); }
bool ObjectType::is_collected() const { return has_bit(flags, kCollectedBit); }

ObjectTypes::ObjectTypes(const Interpreter& interpreter, const Memory& memory)
    : memory_(&memory),
      layout_(interpreter.layout.value_or(PythonLayout{})),
      type_of_types_(pointer_at(memory, interpreter.code_type, layout_.object_type)) {}

const ObjectType* ObjectTypes::at(Address address) {
  if (const auto known = known_.find(address); known != known_.end()) return &known->second;
  if (known_.size() >= kMostTypes || !is_type(address)) return nullptr;
  ObjectType type = read(address);
  const bool is_sound = !type.name.empty() && type.basic_size >= layout_.object_size &&
                        type.basic_size <= kLargestObject && type.item_size >= 0 &&
                        type.item_size <= kLargestObject;
  return is_sound ? &known_.emplace(address, std::move(type)).first->second : nullptr;
}

// A type's type is `type`, or a metaclass, or a metaclass's metaclass.
bool ObjectTypes::is_type(Address address) const {
  if (!layout_.has_objects() || type_of_types_ == 0 || address % sizeof(Address) != 0) return false;
  const Address meta = pointer_at(*memory_, address, layout_.object_type);
  if (meta == type_of_types_) return true;
  const Address above = pointer_at(*memory_, meta, layout_.object_type);
  return (above == type_of_types_ || pointer_at(*memory_, above, layout_.object_type) == type_of_types_) &&
         has_bit(pointer_at(*memory_, meta, layout_.type_flags), kKindsByBit.back().first);
}

void ObjectTypes::add_members(Address base, ObjectType& type) const {
  const Address table = pointer_at(*memory_, base, layout_.type_members);
  for (std::size_t i = 0; table != 0 && i < kMostMembers && type.members.size() < kMostMembers; ++i) {
    const auto member = memory_->value<MemberDefinition>(table + i * sizeof(MemberDefinition));
    if (!member || member->name == 0) return;
    if (is_one_of(member->kind, {kObjectMember, kOptionalObjectMember}) && member->offset > 0 &&
        member->offset < type.basic_size && member->offset != type.dict_offset)
      type.members.push_back({member->name, static_cast<int>(member->offset)});
  }
}

ObjectType ObjectTypes::read(Address address) const {
  const auto word = [&](Address of, int offset) { return pointer_at(*memory_, of, offset); };
  const auto name_of = [&](Address of) {
    return shorten(printable(memory_->text(word(of, layout_.type_name))), kLongestTypeName);
  };
  ObjectType type{
      .address = address,
      .name = name_of(address),
      .basic_size = static_cast<Bytes>(word(address, layout_.type_basic_size)),
      .item_size = static_cast<Bytes>(word(address, layout_.type_item_size)),
      .flags = word(address, layout_.type_flags),
      .dict_offset = static_cast<int>(word(address, layout_.type_dict_offset)),
      .is_iterator = word(address, layout_.type_next) != 0 && word(address, layout_.type_iterate) != 0};
  if (has_bit(type.flags, kHeapTypeBit)) type.shared_keys = word(address, layout_.type_shared_keys);

  std::optional<ObjectKind> kind;
  for (const auto& [bit, by_bit] : kKindsByBit) {
    if (has_bit(type.flags, bit)) kind = by_bit;
  }
  Address base = address;
  for (int depth = 0; base != 0 && depth < kMostBases; ++depth, base = word(base, layout_.type_base)) {
    add_members(base, type);
    // A class statement gives a type no more than its own name; C gives it a module too.
    const std::string name = name_of(base);
    const std::uint64_t flags = word(base, layout_.type_flags);
    const bool is_paddles = name == "Tensor" && !has_bit(flags, kCollectedBit);
    if (has_bit(flags, kHeapTypeBit) && !contains(name, ".") && !is_paddles) continue;
    if (!kind) kind = is_paddles ? ObjectKind::paddle_tensor : kind_by_name(name);
    if (!type.base.empty()) continue;
    type.base = name;
    const auto size = std::min(static_cast<Bytes>(word(base, layout_.type_basic_size)), kLargestUnnamedPart);
    // An entry of an lru_cache begins with links to its neighbours, and a hash.
    const bool is_cache_entry = name == "functools._lru_list_elem";
    for (int offset = layout_.object_size + (is_cache_entry ? 24 : 0);
         offset < size && (has_bit(flags, kCollectedBit) || is_cache_entry); offset += 8)
      type.unnamed.push_back(offset);
  }
  type.kind = kind.value_or(ObjectKind::instance);
  std::erase_if(type.unnamed, [&](int offset) {
    return !is_one_of(type.kind, {ObjectKind::instance, ObjectKind::function, ObjectKind::cell}) ||
           offset == type.dict_offset || std::ranges::count(type.members, offset, &Member::offset) > 0;
  });
  return type;
}

}  // namespace jobmedic
