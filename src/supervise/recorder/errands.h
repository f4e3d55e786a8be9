#pragma once

#include <sys/eventfd.h>

#include <atomic>
#include <future>

#include "base/fd.h"

namespace jobmedic {

// Work that the recorder hands to the keeper's thread. ptrace and waiting for children get in each other's
// way, so one thread does both.
class Errands {
 public:
  // Readable while one is waiting.
  [[nodiscard]] int descriptor() const { return bell_.get(); }

  // Returns when the keeper has done it.
  void ask(std::packaged_task<void()> errand) {
    auto done = errand.get_future();
    waiting_ = &errand;
    ::eventfd_write(bell_.get(), 1);
    done.get();
  }

  void run() {
    eventfd_t rings = 0;
    if (::eventfd_read(bell_.get(), &rings) == 0) std::exchange(*waiting_.load(), {})();
  }

 private:
  std::atomic<std::packaged_task<void()>*> waiting_ = nullptr;
  Fd bell_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace jobmedic
