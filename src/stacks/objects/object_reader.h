#pragma once

// Reads the objects of a Python that goes on running. Any of them may be freed or changed meanwhile, so a
// pointer is believed only if a live object with a real type lies there.

#include "record/objects.h"
#include "stacks/objects/object_types.h"

namespace jobmedic {

struct Object {
  Address address = 0;
  const ObjectType* type = nullptr;
  Count references = 0;

  [[nodiscard]] ObjectKind kind() const { return type->kind; }
  [[nodiscard]] bool is(std::string_view name) const { return type->base == name; }
  [[nodiscard]] bool is_container() const {
    return is_one_of(
        kind(), {ObjectKind::list, ObjectKind::tuple, ObjectKind::dict, ObjectKind::set, ObjectKind::deque});
  }
};

// How one object refers to another.
enum class Via : std::uint8_t {
  attribute,  // `label` is a str
  member,     // a C string
  key,        // any object
  index,      // a number
  unnamed,    // an offset, or nothing
};

struct Reference {
  Via via = Via::unnamed;
  Address label = 0;
  Address target = 0;
};

using References = std::vector<Reference>;

// Some of a container's items, each of which stands for `scale` of them.
struct ItemSample {
  References items;
  double scale = 1;
};

class ObjectReader {
 public:
  // The memory must outlive it, and should be a CachedMemory, which bounds the work.
  ObjectReader(const Interpreter& interpreter, const Memory& memory);

  [[nodiscard]] const Memory& memory() const { return *memory_; }
  [[nodiscard]] const PythonLayout& layout() const { return layout_; }

  std::optional<Object> at(Address address);
  const ObjectType* type_at(Address address) { return types_.at(address); }

  // Of a container or a string; otherwise 0.
  [[nodiscard]] Count length(const Object& object) const;

  // Without what it refers to, and without the data of an array or a tensor.
  [[nodiscard]] Bytes own_size(const Object& object) const;

  [[nodiscard]] std::optional<Count> small_number(const Object& object) const;
  [[nodiscard]] std::string text(const Object& object) const;  // the start of a str
  [[nodiscard]] std::string name_of(const Reference& reference) const;
  [[nodiscard]] bool is_written_in_source(const Object& text) const;

  // containers.cc
  ItemSample items(const Object& container, std::size_t most);
  References attributes(const Object& object);  // and what a C type refers to without a name
  [[nodiscard]] std::optional<Count> most_items(const Object& container) const;  // a deque's maxlen
  References names_in(Address dict);
  std::optional<Object> attribute(const Object& object, std::string_view name);
  std::optional<Object> find(const References& references, std::string_view name);

  // frames.cc. A frame is an address from a PythonStack, or from frame_of.
  References locals(Address frame);
  std::optional<Local> free_variable(const Object& function, Count index, Count count);  // without its value
  [[nodiscard]] Address globals(Address frame) const;
  std::vector<Object> operands(Address frame);  // bottom first; those above the top may be stale
  [[nodiscard]] Address frame_of(const Object& generator_or_frame) const;  // 0 if it has finished

 private:
  struct Keys {
    Address entries = 0;
    Count count = 0;
    int entry_size = 0;
    Bytes index_size = 0;
  };

  [[nodiscard]] Address word(Address object, int offset) const;
  [[nodiscard]] Count count_at(Address object, int offset) const;
  [[nodiscard]] Keys keys_at(Address keys) const;
  [[nodiscard]] ItemSample entries(Address keys, Address values, Count capacity, std::size_t most) const;
  [[nodiscard]] ItemSample dict_entries(Address dict, std::size_t most) const;
  [[nodiscard]] ItemSample deque_items(const Object& deque, std::size_t most) const;
  References instance_dict(const Object& object);
  [[nodiscard]] std::vector<Address> local_names(Address frame) const;

  const Memory* memory_;
  PythonLayout layout_;
  Address code_type_;
  ObjectTypes types_;
};

}  // namespace jobmedic
