// The reader of a target's objects. The input damages a sound heap, as random bytes would never look like
// one.

#include <fuzzer/FuzzedDataProvider.h>

#include "../unit/heap_image.h"
#include "base/symbol_names.h"
#include "invariants.h"
#include "stacks/objects/locals.h"
#include "stacks/objects/operations.h"
#include "stacks/objects/tasks.h"

namespace jobmedic {
namespace {

void damage_heap(HeapImage& image, FuzzedDataProvider& input) {
  const auto place = [&] {
    return input.ConsumeIntegralInRange(HeapImage::kStart / 8, image.end() / 8 - 1) * 8;
  };
  const Address at = place();
  switch (input.ConsumeIntegralInRange(0, 3)) {
    case 0: image.put(at, 0, place()); break;
    case 1: image.put(at, 0, Address{input.ConsumeIntegral<std::uint8_t>()}); break;
    case 2: image.put(at, 0, input.ConsumeIntegral<Address>()); break;
    default: image.put(at, input.ConsumeIntegralInRange(0, 7), input.ConsumeIntegral<char>());
  }
}

}  // namespace

void fuzz(std::string_view input) {
  require(is_printable(readable_symbol("_RN" + std::string(input))));
  FuzzedDataProvider choices(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  const PythonLayout layout = choices.PickValueInArray(kPythonLayouts);
  if (!layout.has_objects()) return;
  HeapImage image(layout);
  image.resize_list(4);
  const Landmarks earlier = landmarks_of(ImageWalk(image).heap);
  while (choices.remaining_bytes() > 0) damage_heap(image, choices);

  ImageWalk walk(image);
  for (const Hoard& hoard : compare_heaps(walk.reader, walk.heap, earlier).hoards)
    require(is_printable(hoard.path) && hoard.path.size() < 64 * kKiB && hoard.gained >= 0, hoard.path);
  const PythonStack stack = image.stacks().at(1);
  for (const Local& local : read_telling_locals(walk.reader, stack.frames(), stack.addresses))
    require(is_printable(local.name) && is_printable(local.value), local.value);
  PythonReader python(image.interpreter(), image);
  require(read_tasks(walk.reader, python, stack.addresses).size() <= 8);
  std::size_t identity = 0;
  require(
      is_printable(find_matching(walk.reader, stack.addresses[0], identity).value_or(Matching{}).pattern));
  for (const Address lock : locks_at_hand(walk.reader, stack.addresses[0]))
    is_within_with(walk.reader, stack.addresses[0], lock);
  require(image.fetches() <= 3 * ImageWalk::kFetches);
}

}  // namespace jobmedic
