#pragma once

// What holds the memory that a job gains, going by the walks of its heap.

#include "record/timeline.h"

namespace jobmedic {

struct Leak {
  enum class Kind : std::uint8_t {
    held,       // by a hoard, whose weight says how
    native,     // no object of Python's holds it
    elsewhere,  // none that the job's own names lead to
    unreadable,
  };

  struct Share {
    const Hoard* hoard = nullptr;  // as last seen
    Count gained = 0;
    Count gained_items = 0;
    Bytes of = 0;  // the whole growth meanwhile
    Millis period{};
    Count steps = 0;
    Count walks = 0;

    [[nodiscard]] Count percent() const {
      return of > 0 ? static_cast<Count>(
                          std::clamp(100 * static_cast<double>(gained) / static_cast<double>(of), 0.0, 100.0))
                    : 0;
    }
  };

  Kind kind = Kind::held;
  std::vector<Share> shares{};  // the largest first
  Bytes growth = 0;
  Bytes traced = 0;
  const Gap* gap = nullptr;

  // Until its holders are full. Empty unless all of them have a bound.
  [[nodiscard]] std::optional<Bytes> still_to_come() const;
};

// From the last walks between these times. Empty if they say nothing sure.
std::optional<Leak> find_leak(const Timeline& timeline, Millis from, Millis to, bool on_device = false);

// What forked workers have copied, if together that is much of `used`.
std::optional<Leak> find_copying(const Timeline& timeline, Millis time, Bytes used);

}  // namespace jobmedic
