#pragma once

#include <cstring>

#include "python_image.h"
#include "stacks/objects/cached_memory.h"
#include "stacks/objects/hoards.h"

namespace jobmedic {

// The memory of a CPython with one frame, whose one variable `kept` is a list of 1 KiB bytes objects. Objects
// of other kinds lie beside it, for damage to lead to.
class HeapImage : public Memory {
 public:
  static constexpr Address kStart = 64 * kKiB;
  static constexpr Bytes kItemSize = 1 * kKiB;

  explicit HeapImage(const PythonLayout& layout) : layout_(layout), type_(allocate(1024)) {
    describe_type(type_, "type", 31);
    code_type_ = add_type("code", 0);
    text_ = add_type("str", 28);
    bytes_type_ = add_type("bytes", 27);
    list_ = add_object(add_type("list", 25));
    const Address names = add_object(add_type("tuple", 26));
    put(names, layout.bytes_size, Count{1});
    put(names, layout.tuple_items, add_text("kept"));
    const Address code = add_object(code_type_);
    put(code, layout.code_local_names, names);
    put(code, layout.code_stack_size, 4);
    frame_ = allocate(512);
    put(frame_, layout.frame_code, code);
    put(frame_, layout.frame_locals, list_);
    for (const char* name :
         {"dict", "collections.deque", "numpy.ndarray", "torch._C.TensorBase", "coroutine", "_asyncio.Task"})
      add_object(add_type(name, name == std::string_view("dict") ? 29 : 14));
  }

  // Only the header of each is there, so a large list takes little room.
  void resize_list(Count count) {
    const Address items = allocate(static_cast<std::size_t>(count) * sizeof(Address));
    for (Count i = 0; i < count; ++i) {
      const Address item = add_object(bytes_type_, 64);
      put(item, layout_.bytes_size, kItemSize);
      put(items + static_cast<Address>(i) * sizeof(Address), 0, item);
    }
    put(list_, layout_.bytes_size, count);
    put(list_, layout_.list_items, items);
  }

  template <class T>
  void put(Address object, int offset, T value) {
    std::memcpy(&bytes_.at(object - kStart + static_cast<Address>(offset)), &value, sizeof value);
  }

  [[nodiscard]] std::size_t read(Address address, std::span<char> into) const override {
    ++fetches_;
    return address - kStart < bytes_.size() ? bytes_.copy(into.data(), into.size(), address - kStart) : 0;
  }

  [[nodiscard]] Interpreter interpreter() const { return {.layout = layout_, .code_type = code_type_}; }
  [[nodiscard]] PythonStacks stacks() const {
    return {{1, {.runs = {{Frame{"train.py", 3, "train"}}}, .addresses = {frame_}}}};
  }
  [[nodiscard]] Address list() const { return list_; }
  [[nodiscard]] Address end() const { return kStart + bytes_.size(); }
  [[nodiscard]] Count fetches() const { return fetches_; }

 private:
  Address allocate(std::size_t size) {
    const Address at = end();
    bytes_.append(size, '\0');
    return at;
  }

  Address add_object(Address type, std::size_t size = 256) {
    const Address object = allocate(size);
    put(object, layout_.object_references, 1);
    put(object, layout_.object_type, type);
    return object;
  }

  void describe_type(Address type, std::string_view name, unsigned bit) {
    const Address text = allocate(32);
    bytes_.replace(text - kStart, name.size(), name);
    put(type, layout_.object_type, type_);
    put(type, layout_.type_name, text);
    put(type, layout_.type_basic_size, Count{64});
    put(type, layout_.type_flags, Address{1} << bit);
  }

  Address add_type(std::string_view name, unsigned bit) {
    const Address type = allocate(1024);
    describe_type(type, name, bit);
    return type;
  }

  Address add_text(std::string_view text) {
    const Address at = add_object(text_);
    put(at, layout_.text_length, text.size());
    put(at, layout_.text_state,
        (1U << layout_.text_kind_bit) | (1U << layout_.text_compact_bit) | (1U << layout_.text_ascii_bit));
    bytes_.replace(at - kStart + static_cast<Address>(layout_.text_ascii_data), text.size(), text);
    return at;
  }

  PythonLayout layout_;
  std::string bytes_;
  Address type_;
  Address code_type_ = 0;
  Address text_ = 0;
  Address bytes_type_ = 0;
  Address list_ = 0;
  Address frame_ = 0;
  mutable Count fetches_ = 0;
};

// One walk of an image, as the helper makes it.
struct ImageWalk {
  static constexpr Count kFetches = 20'000;

  explicit ImageWalk(const HeapImage& image)
      : memory(image, 64, kFetches),
        reader(image.interpreter(), memory),
        heap(walk_heap(reader, image.stacks(), {.most_nodes = 5000, .into_libraries = true})) {}

  CachedMemory memory;
  ObjectReader reader;
  Heap heap;
};

}  // namespace jobmedic
