#pragma once

#include <sys/eventfd.h>

#include <mutex>
#include <utility>
#include <vector>

#include "base/fd.h"
#include "probe/process/process_tree.h"
#include "probe/ptrace/tracer.h"

namespace jobmedic {

struct Mail {
  std::vector<Reaped> reaped;
  std::vector<SignalReceived> signals;
  std::vector<Snapshot> snapshots;
  bool finish = false;
};

// From the keeper's thread to the recorder's. It is bounded, since the recorder may be stuck on a dead disk.
class Inbox {
 public:
  // Readable while there is mail.
  [[nodiscard]] int descriptor() const { return bell_.get(); }

  void post(const Reaped& reaped) {
    deliver([&] { append(mail_.reaped, reaped); });
  }
  void post(const SignalReceived& signal) {
    deliver([&] { append(mail_.signals, signal); });
  }
  void post(Snapshot snapshot) {
    deliver([&] {
      if (mail_.snapshots.size() < kMostSnapshots) mail_.snapshots.push_back(std::move(snapshot));
    });
  }
  void post_finish() {
    deliver([&] { mail_.finish = true; });
  }

  Mail collect() {
    const std::scoped_lock hold(mutex_);
    eventfd_t rings = 0;
    if (std::exchange(rung_, false)) ::eventfd_read(bell_.get(), &rings);
    return std::exchange(mail_, {});
  }

 private:
  static constexpr std::size_t kMostLetters = 4096;
  static constexpr std::size_t kMostSnapshots = 8;

  template <class T>
  static void append(std::vector<T>& letters, const T& letter) {
    if (letters.size() >= kMostLetters) letters.erase(letters.begin());
    letters.push_back(letter);
  }

  template <class Change>
  void deliver(Change change) {
    const std::scoped_lock hold(mutex_);
    change();
    if (!std::exchange(rung_, true)) ::eventfd_write(bell_.get(), 1);
  }

  std::mutex mutex_;
  Mail mail_;
  bool rung_ = false;
  Fd bell_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace jobmedic
