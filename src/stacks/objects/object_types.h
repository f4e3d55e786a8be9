#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "stacks/python/python_finder.h"

namespace jobmedic {

// By how an object is laid out, so a subclass has the kind of its base.
enum class ObjectKind : std::uint8_t {
  atom,  // holds nothing worth following
  integer,
  text,
  bytes,
  list,
  tuple,
  dict,
  set,
  deque,
  array,
  torch_tensor,
  paddle_tensor,
  module,
  type,
  function,
  generator,
  frame,
  cell,
  instance,
};

// A slot, or a field that a C type shows as an attribute.
struct Member {
  Address name = 0;  // a C string
  int offset = 0;
};

struct ObjectType {
  Address address = 0;
  std::string name;  // "dict", "numpy.ndarray" or "Trainer"
  std::string base;  // the nearest that is written in C; perhaps itself
  ObjectKind kind = ObjectKind::instance;
  Bytes basic_size = 0;
  Bytes item_size = 0;
  std::uint64_t flags = 0;
  int dict_offset = 0;
  Address shared_keys = 0;
  bool is_iterator = false;
  std::vector<Member> members{};
  std::vector<int> unnamed{};  // words of its C part, which may point to objects

  [[nodiscard]] bool is_exception() const;
  [[nodiscard]] bool is_collected() const;
  [[nodiscard]] bool is_written_in_python() const { return name != base; }
};

// Reads each type once.
class ObjectTypes {
 public:
  ObjectTypes(const Interpreter& interpreter, const Memory& memory);

  // Null if no type lies there. The result lasts as long as this does.
  const ObjectType* at(Address address);

 private:
  [[nodiscard]] bool is_type(Address address) const;
  [[nodiscard]] ObjectType read(Address address) const;
  void add_members(Address base, ObjectType& type) const;

  const Memory* memory_;
  PythonLayout layout_;
  Address type_of_types_;
  std::unordered_map<Address, ObjectType> known_;
};

}  // namespace jobmedic
