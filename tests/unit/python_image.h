#pragma once

#include <array>
#include <cstring>

#include "stacks/python/python_reader.h"

namespace jobmedic {

inline constexpr std::array kPythonLayouts{
#include "stacks/python/python_layouts.inc"
};

// The memory of a CPython whose one thread is three calls deep in "step" of train.py, for a test to damage.
class PythonImage : public Memory {
 public:
  static constexpr int kTid = 77;
  static constexpr Address kThread = 0x100;
  static constexpr Address kFrame = 0x300;
  static constexpr Address kFrameSize = 0x80;
  static constexpr Address kCode = 0x500;
  static constexpr Address kLines = 0x800;
  static constexpr Address kRuntime = 0xC00;
  static constexpr Address kState = 0x1200;
  static constexpr Address kSize = 512 * kKiB;

  explicit PythonImage(const PythonLayout& layout) : layout_(layout) {
    constexpr Address kCFrame = 0x280;
    constexpr Address kPthread = 0x880;
    put(kRuntime, std::max(layout.runtime_interpreters, 0), kState);
    put(kState, layout.interpreter_threads, kThread);
    put(kThread, layout.thread_pthread, kPthread);
    put(kPthread, 0, kTid);
    put(kThread, layout.thread_frame, layout.cframe_frame == kAbsent ? kFrame : kCFrame);
    put(kCFrame, layout.cframe_frame, kFrame);
    for (Address frame = kFrame; frame < kFrame + 3 * kFrameSize; frame += kFrameSize) {
      put(frame, layout.frame_code, kCode);
      if (frame > kFrame) put(frame - kFrameSize, layout.frame_back, frame);
    }
    put(kCode, layout.object_type, kCodeType);
    put(kCode, layout.code_first_line, 10);
    put(kCode, layout.code_file, put_text(0x680, "train.py"));
    put(kCode, layout.code_name, put_text(0x700, "step"));
    put(kCode, layout.code_lines, kLines);
  }

  template <class T>
  void put(Address object, int offset, T value) {
    if (offset != kAbsent)
      std::memcpy(&bytes_.at(object + static_cast<Address>(offset)), &value, sizeof value);
  }

  [[nodiscard]] PythonReader reader() const {
    return {{.layout = layout_, .runtime = kRuntime, .code_type = kCodeType}, *this};
  }

  [[nodiscard]] std::size_t read(Address address, std::span<char> into) const override {
    asked_ += std::ssize(into);
    return address < bytes_.size() ? bytes_.copy(into.data(), into.size(), address) : 0;
  }

  [[nodiscard]] Bytes asked() const { return asked_; }

 private:
  static constexpr Address kCodeType = 0x780;

  Address put_text(Address at, std::string_view text) {
    if (layout_.minor == kTwoSeven) {
      put(at, layout_.bytes_size, text.size());
      bytes_.replace(at + static_cast<Address>(layout_.bytes_data), text.size(), text);
      return at;
    }
    put(at, layout_.text_length, text.size());
    put(at, layout_.text_state,
        (1U << layout_.text_kind_bit) | (1U << layout_.text_compact_bit) | (1U << layout_.text_ascii_bit));
    bytes_.replace(at + static_cast<Address>(layout_.text_ascii_data), text.size(), text);
    return at;
  }

  PythonLayout layout_;
  std::string bytes_ = std::string(kSize, '\0');
  mutable Bytes asked_ = 0;
};

}  // namespace jobmedic
