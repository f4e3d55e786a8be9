#pragma once

// The parts of CPython's structures. What cannot be read is zero, or empty.

#include "base/raw_bytes.h"
#include "stacks/memory.h"
#include "stacks/python/python_layout.h"

namespace jobmedic {

inline constexpr Address kReferenceTag = 3;  // from 3.14, a frame marks its references in the low bits

template <class T>
T field(std::string_view object, int offset) {
  return offset == kAbsent ? T{} : read_as<T>(object, static_cast<std::size_t>(offset));
}

template <class T>
T field_at(const Memory& memory, Address object, int offset) {
  return object != 0 ? memory.value<T>(object + static_cast<Address>(offset)).value_or(T{}) : T{};
}

inline Address pointer_at(const Memory& memory, Address object, int offset) {
  return field_at<Address>(memory, object, offset);
}

// The start of a str, made printable.
std::string read_text(const Memory& memory, const PythonLayout& layout, Address address);

}  // namespace jobmedic
