#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/units.h"

namespace jobmedic {

struct Backlog {
  std::string bytes;
  bool after_loss = false;  // older bytes were skipped
};

// The newest output, in memory that a relay shares with the recorder. The relay overwrites without asking,
// so a slow recorder can cost evidence but can never slow the job; and what is lost is never the end.
class Ring {  // NOLINT(*-member-init): untouched pages cost no memory
 public:
  static constexpr std::size_t kSize = 1 * kMiB;
  static constexpr std::size_t kLargestWrite = 64 * kKiB;

  struct Unmap {
    void operator()(Ring* ring) const;
  };
  using Pointer = std::unique_ptr<Ring, Unmap>;

  // Throws Error.
  static Pointer create();

  [[nodiscard]] std::span<char> space();
  void publish(std::size_t length);

  [[nodiscard]] Backlog take();

  // How far the recorder has read. It is kept here so that it outlives the recorder.
  std::uint64_t cursor = 0;

 private:
  std::atomic<std::uint64_t> written_ = 0;
  std::array<char, kSize> bytes_;
};

}  // namespace jobmedic
