// NumPy's structure is public. Those of PyTorch and Paddle move between releases, so their fields are found
// by how they agree with each other: a rank, that many sizes, and their product.

#include "stacks/objects/arrays.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "stacks/python/python_fields.h"

namespace jobmedic {
namespace {

constexpr Count kLargestArray = Count{1} << 42U;
constexpr Count kDeepestGraph = Count{1} << 30U;
constexpr int kMostDimensions = 32;

using Block = std::array<Count, 40>;

Block block_at(const Memory& memory, Address address) {
  Block words{};
  static_cast<void>(memory.read(address, {reinterpret_cast<char*>(words.data()), sizeof words}));
  return words;
}

Address as_address(Count word) { return static_cast<Address>(word); }
bool is_pointer(Count word) { return word > 64 * kKiB && word % 8 == 0; }
Count low_half(Count word) { return static_cast<std::uint32_t>(word); }

// Empty if these are no sizes.
std::optional<Count> product_of(std::span<const Count> sizes) {
  Count product = 1;
  for (const Count size : sizes) {
    if (size < 0 || __builtin_mul_overflow(product, size, &product) || product > kLargestArray)
      return std::nullopt;
  }
  return product;
}

std::optional<ArrayData> read_numpy(ObjectReader& reader, const Object& object) {
  struct Fields {
    Address data;
    int rank;
    Address sizes, strides, base, element;
  };
  const Memory& memory = reader.memory();
  const auto array = field_at<Fields>(memory, object.address, reader.layout().object_size);
  if (array.rank < 0 || array.rank > kMostDimensions) return std::nullopt;
  ArrayData found{.has_shape = true, .storage = object.address};
  for (int i = 0; i < array.rank; ++i) {
    found.shape.push_back(field_at<Count>(memory, array.sizes, 8 * i));
    const auto extent =
        product_of(std::array{found.shape.back(), field_at<Count>(memory, array.strides, 8 * i)});
    found.size = std::max(found.size, extent.value_or(0));
  }
  if (!product_of(found.shape)) return std::nullopt;
  if (const ObjectType* element =
          reader.type_at(pointer_at(memory, array.element, reader.layout().object_size)))
    found.element = element->name.substr(element->name.rfind('.') + 1);
  // A capsule hides the buffer that it owns.
  if (const auto base = reader.at(array.base); base && !base->is("PyCapsule")) {
    found.base = array.base;
    found.storage = 0;
  }
  return found;
}

// After its name and its gradient. The name is one word in the old ABI of libstdc++, and four in the new.
Count graph_depth_of(const Memory& memory, Address autograd) {
  const Block meta = block_at(memory, autograd);
  const Address function = as_address(as_address(meta[1]) == autograd + 24 ? meta[6] : meta[3]);
  if (function == 0) return 0;
  // The longest path to a leaf follows a sequence number, and either a count or a weak pointer to itself.
  const Block node = block_at(memory, function);
  return std::clamp<Count>(as_address(node[1]) == function ? node[4] : node[3], 1, kDeepestGraph);
}

void find_torch_shape(const Block& tensor, ArrayData& found) {
  constexpr std::size_t kInlineRank = 5;
  static constexpr std::array kElements{
      "uint8",     "int8",      "int16",      "int32", "int64", "float16", "float32", "float64",
      "complex32", "complex64", "complex128", "bool",  "",      "",        "",        "bfloat16"};
  // The rank, five sizes, five strides, an offset, the count of elements, and their type.
  for (std::size_t at = 6; at < 12; ++at) {
    if (as_address(tensor.at(at)) > kInlineRank) continue;
    const auto sizes = std::span(tensor).subspan(at + 1, as_address(tensor.at(at)));
    if (product_of(sizes) != tensor.at(at + 12)) continue;
    found.shape.assign(sizes.begin(), sizes.end());
    found.has_shape = true;
    const auto element = static_cast<std::uint16_t>(tensor.at(at + 13));
    found.element = element < kElements.size() ? kElements.at(element) : "";
    if (!sizes.empty()) return;
  }
}

std::optional<ArrayData> read_torch(ObjectReader& reader, const Object& object) {
  constexpr std::uint8_t kMeta = 9;  // a device that has no memory
  const Memory& memory = reader.memory();
  // In some releases a flag comes before the pointer.
  const auto own = field_at<std::array<Count, 2>>(memory, object.address, reader.layout().object_size);
  Block tensor{};
  for (const Count candidate : own) {
    tensor = block_at(memory, is_pointer(candidate) ? as_address(candidate) : 0);
    if (is_pointer(tensor[0]) && low_half(tensor[1]) > 0 && is_pointer(tensor[2])) break;
  }
  // Its counts, then the data's pointer, deleter, context and device, then its size.
  const Block storage = block_at(memory, as_address(tensor[2]));
  if (!is_pointer(storage[0]) || storage[6] < 0 || storage[6] > kLargestArray) return std::nullopt;
  const auto device = static_cast<std::uint8_t>(storage[5]);
  ArrayData found{.storage = as_address(tensor[2]),
                  .sharers = low_half(storage[1]),
                  .size = device != kMeta ? storage[6] : 0,
                  .on_device = device != 0,
                  .graph_depth = tensor[3] != 0 ? graph_depth_of(memory, as_address(tensor[3])) : 0};
  find_torch_shape(tensor, found);
  return found;
}

std::optional<ArrayData> read_paddle(ObjectReader& reader, const Object& object) {
  constexpr std::size_t kSizes = 3;
  constexpr std::size_t kRank = kSizes + 9;
  constexpr Count kWidestElement = 16;
  static constexpr std::array kElements{"",          "bool",       "uint8",  "int8",    "uint16",  "int16",
                                        "uint32",    "int32",      "uint64", "int64",   "float32", "float64",
                                        "complex64", "complex128", "",       "float16", "bfloat16"};
  const Memory& memory = reader.memory();
  const Block tensor = block_at(memory, pointer_at(memory, object.address, reader.layout().object_size));
  if (low_half(tensor[kRank]) > 9) return std::nullopt;
  const auto sizes = std::span(tensor).subspan(kSizes, as_address(low_half(tensor[kRank])));
  const auto count = product_of(sizes);
  // The allocation comes after the strides, where there are any: its table, its data, its size.
  for (std::size_t at = kRank + 6; count && at <= kRank + 16; at += 10) {
    const Block held = block_at(memory, is_pointer(tensor.at(at)) ? as_address(tensor.at(at)) : 0);
    if (!is_pointer(held[0]) || held[2] < *count || held[2] > kLargestArray) continue;
    const auto place = [&](std::size_t word) {
      return static_cast<std::uint8_t>(as_address(held.at(word)) >> 8U);
    };
    const auto element = as_address(low_half(tensor[kRank + 1]));
    return ArrayData{.element = element < kElements.size() ? kElements.at(element) : "",
                     .shape = {sizes.begin(), sizes.end()},
                     .has_shape = true,
                     .storage = as_address(tensor.at(at)),
                     .sharers = held[2] / (*count * kWidestElement + 1) + 1,
                     .size = held[2],
                     .on_device = !is_one_of<int>(place(5) != 0 ? place(5) : place(4), {0, 1, 3, 5})};
  }
  return std::nullopt;
}

}  // namespace

std::string ArrayData::describe() const { return fmt::format("{}[{}]", element, fmt::join(shape, ", ")); }

std::optional<ArrayData> read_array(ObjectReader& reader, const Object& object) {
  if (object.kind() == ObjectKind::array) return read_numpy(reader, object);
  if (object.kind() == ObjectKind::torch_tensor) return read_torch(reader, object);
  return object.kind() == ObjectKind::paddle_tensor ? read_paddle(reader, object) : std::nullopt;
}

}  // namespace jobmedic
