#include "supervise/recorder/hook_feed.h"

#include <fcntl.h>
#include <unistd.h>

#include "record/codec.h"

namespace jobmedic {
namespace {

constexpr off_t kMostHookText = 64 * kKiB;  // of more, the latest is read

}  // namespace

void HookFeed::read(Millis now, Events& events) {
  const Fd file = file_ ? open_file(*file_, O_RDONLY) : Fd();
  const off_t size = file ? ::lseek(file.get(), 0, SEEK_END) : 0;
  if (size <= offset_) return;
  offset_ = std::max(offset_, size - kMostHookText);
  std::string text(static_cast<std::size_t>(size - offset_), '\0');
  if (::pread(file.get(), text.data(), text.size(), offset_) <= 0) return;
  text.resize(text.rfind('\n') + 1);
  offset_ += std::ssize(text);
  for (const auto line : split(text, '\n')) {
    auto event = decode(line);
    if (auto* inspection = event ? std::get_if<Inspection>(&*event) : nullptr) {
      inspection->time = now;
      events.emplace_back(std::move(*inspection));
    }
  }
}

}  // namespace jobmedic
