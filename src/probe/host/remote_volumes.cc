#include "probe/host/remote_volumes.h"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "probe/host/volumes.h"

namespace jobmedic {
namespace {

constexpr Millis kPatience = 100ms;

}  // namespace

struct RemoteVolumes::Exchange {
  std::mutex mutex;
  std::condition_variable changed;
  Words question;  // not empty until it is answered
  VolumeReadings answer;

  [[noreturn]] void serve() {
    for (std::unique_lock hold(mutex);;) {
      changed.wait(hold, [&] { return !question.empty(); });
      const Words mount_points = question;
      hold.unlock();
      VolumeReadings volumes = read_volumes(mount_points);
      hold.lock();
      answer = std::move(volumes);
      question.clear();
      changed.notify_all();
    }
  }
};

VolumeReadings RemoteVolumes::read(const Words& mount_points) {
  if (!exchange_) {
    try {
      auto exchange = std::make_shared<Exchange>();
      std::thread([exchange] { exchange->serve(); }).detach();
      exchange_ = std::move(exchange);
    } catch (const std::system_error&) {
      return {};
    }
  }
  std::unique_lock hold(exchange_->mutex);
  if (!exchange_->question.empty()) return {};
  exchange_->question = mount_points;
  exchange_->changed.notify_all();
  const bool answered =
      exchange_->changed.wait_for(hold, kPatience, [&] { return exchange_->question.empty(); });
  return answered ? exchange_->answer : VolumeReadings{};
}

}  // namespace jobmedic
