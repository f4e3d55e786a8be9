#include "probe/ptrace/timed_reader.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

namespace jobmedic {
namespace {

// In the whole process. Those left behind count against the job's own limit on threads.
constexpr int kMostReaders = 6;

std::atomic<int>& living_threads() {
  static std::atomic<int> count = 0;
  return count;
}

}  // namespace

struct TimedReader::Desk {
  std::mutex mutex;
  std::condition_variable changed;
  std::function<void()> task;  // set until it is done
  bool dismissed = false;

  void serve() {
    for (std::unique_lock hold(mutex);;) {
      changed.wait(hold, [&] { return task || dismissed; });
      if (dismissed) return;
      hold.unlock();
      try {
        task();
      } catch (const std::exception&) {  // NOLINT(*-empty-catch): it leaves no result
      }
      hold.lock();
      task = nullptr;
      changed.notify_all();
    }
  }
};

TimedReader::TimedReader() { start(); }

TimedReader::~TimedReader() { dismiss(); }

void TimedReader::start() {
  if (living_threads() >= kMostReaders) return;
  auto desk = std::make_shared<Desk>();
  ++living_threads();
  try {
    std::thread([desk] {
      desk->serve();
      --living_threads();
    }).detach();
    desk_ = std::move(desk);
  } catch (const std::system_error&) {
    --living_threads();
  }
}

void TimedReader::dismiss() {
  const auto desk = std::exchange(desk_, nullptr);
  if (!desk) return;
  const std::scoped_lock hold(desk->mutex);
  desk->dismissed = true;
  desk->changed.notify_all();
}

bool TimedReader::run(Deadline deadline, std::function<void()> task) {
  if (Deadline::clock::now() >= deadline) return false;
  if (!desk_) start();
  if (!desk_) return false;
  std::unique_lock hold(desk_->mutex);
  desk_->task = std::move(task);
  desk_->changed.notify_all();
  if (desk_->changed.wait_until(hold, deadline, [&] { return !desk_->task; })) return true;
  hold.unlock();
  dismiss();
  return false;
}

}  // namespace jobmedic
