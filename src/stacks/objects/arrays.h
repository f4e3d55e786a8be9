#pragma once

// The data behind the arrays of NumPy and the tensors of PyTorch and Paddle.

#include "stacks/objects/object_reader.h"

namespace jobmedic {

struct ArrayData {
  std::string element;  // "float32"; empty if it is not known
  std::vector<Count> shape{};
  bool has_shape = false;

  Address storage = 0;  // the same for all that share it; 0 if `base` has the data
  Count sharers = 1;
  Bytes size = 0;
  bool on_device = false;
  Address base = 0;       // the object that a view is of
  Count graph_depth = 0;  // of the operations that autograd keeps for it

  // "float32[3, 224, 224]".
  [[nodiscard]] std::string describe() const;
};

// Empty for any other object, and for a release that is laid out otherwise than we know.
std::optional<ArrayData> read_array(ObjectReader& reader, const Object& object);

}  // namespace jobmedic
