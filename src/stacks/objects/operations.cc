#include "stacks/objects/operations.h"

#include "stacks/python/python_fields.h"

namespace jobmedic {
namespace {

constexpr std::size_t kLongestPattern = 120;
constexpr int kMostWrappers = 3;

bool is_pattern(const Object& object) { return object.type->name.ends_with(".Pattern"); }

// A bound method has the pattern inside it, and an iterator over matches the text too.
// NOLINTNEXTLINE(misc-no-recursion): bounded by depth
void look_for_match(ObjectReader& reader, const Object& object, int depth, Matching& found,
                    std::size_t& identity) {
  if (is_one_of(object.kind(), {ObjectKind::text, ObjectKind::bytes})) {
    found.text_length = std::max(found.text_length.value_or(0), reader.length(object));
    identity = identity * 31 + object.address + std::hash<std::string>{}(reader.text(object));
  } else if (is_pattern(object)) {
    const auto pattern = reader.attribute(object, "pattern");
    found.pattern = pattern && pattern->kind() == ObjectKind::text
                        ? shorten(reader.text(*pattern), kLongestPattern)
                        : "...";
  } else if (depth < kMostWrappers &&
             (object.type->name.starts_with("builtin_") || object.is("callable_iterator") ||
              object.type->name.ends_with("Scanner"))) {
    for (const Reference& part : reader.attributes(object)) {
      const auto inner = reader.at(part.target);
      if (inner && (inner->kind() != ObjectKind::text || object.type->name.ends_with("Scanner")))
        look_for_match(reader, *inner, depth + 1, found, identity);
    }
  }
}

std::optional<Address> lock_behind(ObjectReader& reader, Object object) {
  for (int depth = 0; depth <= kMostWrappers; ++depth) {
    if (object.is("_thread.lock") || object.is("_multiprocessing.SemLock")) return object.address;
    std::optional<Object> inner;
    if (object.type->name.starts_with("builtin_")) {
      // Its definition comes first, then what it is bound to.
      inner = reader.at(pointer_at(reader.memory(), object.address, reader.layout().object_size + 8));
    } else if (object.is("method")) {
      inner = reader.attribute(object, "__self__");
    } else if (is_one_of<std::string_view>(object.type->name, {"Condition", "Lock"})) {
      inner = reader.attribute(object, object.type->name == "Lock" ? "_semlock" : "_lock");
    }
    if (!inner) break;
    object = *inner;
  }
  return std::nullopt;
}

bool is_exit_method(ObjectReader& reader, const Object& object) {
  constexpr std::string_view kExit = "__exit__";
  const Memory& memory = reader.memory();
  if (object.type->name.starts_with("builtin_"))
    return memory.text(pointer_at(memory, pointer_at(memory, object.address, reader.layout().object_size),
                                  0)) == kExit;
  const Object function = reader.attribute(object, "__func__").value_or(object);
  if (!function.is("function") && !function.is("method_descriptor")) return false;
  return std::ranges::any_of(reader.attributes(function), [&](const Reference& part) {
    const auto name = reader.at(part.target);
    return name && reader.text(*name) == kExit;
  });
}

}  // namespace

std::optional<Matching> find_matching(ObjectReader& reader, Address frame, std::size_t& identity) {
  Matching found;
  for (const Object& operand : reader.operands(frame)) look_for_match(reader, operand, 0, found, identity);
  return found.pattern.empty() ? std::nullopt : std::optional(found);
}

std::vector<Address> locks_at_hand(ObjectReader& reader, Address frame) {
  std::vector<Address> locks;
  for (const Object& operand : reader.operands(frame)) {
    if (const auto lock = lock_behind(reader, operand)) locks.insert(locks.begin(), *lock);
  }
  return locks;
}

// `with` leaves a bound __exit__ among the operands; from 3.14, the method and then the object.
bool is_within_with(ObjectReader& reader, Address frame, Address lock) {
  bool follows_exit = false;
  for (const Object& operand : reader.operands(frame)) {
    const bool is_exit = is_exit_method(reader, operand);
    if ((is_exit || follows_exit) && lock_behind(reader, operand) == lock) return true;
    follows_exit = is_exit && !lock_behind(reader, operand);
  }
  return false;
}

void read_meeting(ObjectReader& reader, Address frame, Meeting& meeting) {
  const References locals = reader.locals(frame);
  const auto take = [&](std::string_view name, std::optional<Count>& number) {
    const auto object = reader.find(locals, name);
    if (const auto value = object ? reader.small_number(*object) : std::nullopt; value >= 0) number = value;
  };
  take("rank", meeting.rank);
  take("world_size", meeting.world_size);
  for (const char* name : {"init_method", "hostname", "master_addr"}) {
    const auto place = reader.find(locals, name);
    if (place && place->kind() == ObjectKind::text)
      meeting.place = shorten(reader.text(*place), kLongestPattern);
  }
}

}  // namespace jobmedic
