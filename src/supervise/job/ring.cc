#include "supervise/job/ring.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/error.h"

namespace jobmedic {

Ring::Pointer Ring::create() {
  // NOLINTNEXTLINE(misc-const-correctness): placement new writes to it.
  void* memory = ::mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_errno("cannot map a buffer for the job's output");
  // Without parentheses, so that the pages stay untouched until output needs them.
  return Pointer(new (memory) Ring);
}

void Ring::Unmap::operator()(Ring* ring) const { ::munmap(ring, sizeof(Ring)); }

std::span<char> Ring::space() {
  const std::size_t start = written_ % kSize;
  return std::span(bytes_).subspan(start, std::min(kLargestWrite, kSize - start));
}

void Ring::publish(std::size_t length) { written_ += length; }

Backlog Ring::take() {
  // The relay may be filling the space ahead of `written_` at this moment.
  const auto oldest_intact = [&] { return std::max<std::uint64_t>(written_ + kLargestWrite, kSize) - kSize; };
  const std::uint64_t end = written_;
  const std::uint64_t start = std::min(end, std::max(cursor, oldest_intact()));
  Backlog backlog;
  backlog.bytes.reserve(end - start);
  for (auto at = start; at < end; at = start + backlog.bytes.size()) {
    backlog.bytes.append(&bytes_.at(at % kSize), std::min(end - at, kSize - at % kSize));
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  const std::uint64_t intact = std::clamp(oldest_intact(), start, end);
  backlog.bytes.erase(0, intact - start);
  backlog.after_loss = intact > cursor;
  cursor = end;
  return backlog;
}

}  // namespace jobmedic
