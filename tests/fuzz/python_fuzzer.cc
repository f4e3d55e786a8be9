// The reader of a target's memory. The input chooses a layout and damages a sound image of it, as random
// bytes would never lead as far as a frame.

#include <fuzzer/FuzzedDataProvider.h>

#include "../unit/python_image.h"
#include "invariants.h"
#include "stacks/python/python_lines.h"

namespace jobmedic {
namespace {

void damage(PythonImage& image, FuzzedDataProvider& input) {
  const auto place = [&] {
    return input.ConsumeIntegralInRange<Address>(0, PythonImage::kState / 8 + 8) * 8;
  };
  const Address at = place();
  switch (input.ConsumeIntegralInRange(0, 3)) {
    case 0: image.put(at, 0, place()); break;
    case 1: image.put(at, 0, input.ConsumeIntegralInRange<Address>(0, 40) * PythonImage::kFrameSize); break;
    case 2: image.put(at, 0, input.ConsumeIntegral<Address>()); break;
    default: image.put(at, input.ConsumeIntegralInRange(0, 7), input.ConsumeIntegral<char>());
  }
}

void require_sound(const Stack& stack) {
  require(stack.size() <= 2048);
  for (const auto& frame : stack) {
    require(is_printable(frame.file) && is_printable(frame.function), frame.file);
    require(frame.file.size() + frame.function.size() <= 16 * kKiB, frame.file);
  }
}

}  // namespace

void fuzz(std::string_view input) {
  FuzzedDataProvider choices(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  const PythonLayout layout = choices.PickValueInArray(kPythonLayouts);
  const std::array tids{PythonImage::kTid, PythonImage::kTid + 1};
  PythonImage image(layout);
  PythonReader reader = image.reader();
  // The reader keeps what it has seen, so it sees the image before the damage too.
  require(reader.read_leading_thread(image, tids[0]).size() == 3);
  while (choices.remaining_bytes() > 0) damage(image, choices);

  PythonReader fresh = image.reader();
  for (PythonReader* one : {&reader, &fresh}) {
    for (const auto& [tid, stack] : one->read(image, tids)) {
      require(tid == tids[0] || tid == tids[1]);
      require_sound(stack.frames());
    }
    require_sound(one->read_leading_thread(image, tids[0]));
  }
  require(image.asked() < 256 * kMiB);
  require(std::abs(python_line(layout.minor, input, 1, std::ssize(input))) < Count{1} << 48U);
}

}  // namespace jobmedic
