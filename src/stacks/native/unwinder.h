#pragma once

#include <elfutils/libdwfl.h>

#include <memory>
#include <vector>

#include "stacks/raw_stacks.h"

namespace jobmedic {

struct NativeFrame {
  Address address = 0;  // within the instruction that is running, or the call that has not returned
  Address sp = 0;
  bool interrupted = false;  // by a signal, whose handler is the next frame inwards
};

// Walks the copied stacks of one process with libdw. It opens the modules' files and no others.
class Unwinder {
 public:
  explicit Unwinder(const RawProcess& process);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder() = default;

  // Innermost first.
  std::vector<NativeFrame> unwind(const RawThread& thread);

  // Null outside every module.
  [[nodiscard]] Dwfl_Module* module_at(Address address) const;

 private:
  struct Walk {
    const RawThread* thread = nullptr;
    Registers start;
    std::vector<NativeFrame> frames{};
  };

  Walk walk(const RawThread& thread, Registers start);
  Walk walk_with_found_frame_pointer(const RawThread& thread, Walk broken);
  [[nodiscard]] bool may_return_from(Address function, Address return_address) const;

  std::unique_ptr<Dwfl, decltype(&::dwfl_end)> session_;
  Walk walk_;
};

}  // namespace jobmedic
