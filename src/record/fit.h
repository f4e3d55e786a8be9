#pragma once

// What `fit` measures, and what it concludes.

#include <array>
#include <optional>
#include <vector>

#include "record/verdict.h"

namespace jobmedic {

// A setting that the job lacks is empty.
struct Load {
  std::optional<Count> batch;
  std::optional<Count> workers;
  bool tight_heap = false;  // malloc is told to give back each large block at once
  bool operator==(const Load&) const = default;
};

enum class ProbeEnd : std::uint8_t { enough_steps, finished, timed_out, too_big };

constexpr auto names_of(ProbeEnd /*tag*/) {
  return std::array{"enough-steps", "finished", "timed-out", "too-big"};
}

struct Probe {
  Load load;
  ProbeEnd end = ProbeEnd::enough_steps;
  Bytes host = 0;
  std::optional<Bytes> trough{};    // the least host memory during its last whole step
  std::optional<Bytes> gpu{};       // on the job's fullest device
  std::optional<Bytes> gpu_room{};  // what that device has, less what others hold
  Bytes batch_bytes = 0;            // of a data loader's largest batch; 0 without one
  Count steps = 0;
  Millis took{};
  bool still_rising = false;
  bool is_check = false;  // of a batch that the others had shown to be safe
  double spread = 1;      // its largest batch, or step, over its usual one
};

struct Range {
  Bytes low = 0;
  Bytes expected = 0;
  Bytes high = 0;
};

enum class Fits : std::uint8_t { yes, perhaps, no };

constexpr auto names_of(Fits /*tag*/) { return std::array{"yes", "perhaps", "no"}; }

// Of host memory, or of a GPU's.
struct Outlook {
  Bytes limit = 0;
  Range peak;                                   // at the wanted load
  std::vector<std::pair<Count, Bytes>> line{};  // expected, by batch size, at the wanted number of workers
};

struct Fit {
  Load wanted;
  std::vector<Probe> probes;
  Fits fits = Fits::no;
  std::optional<Outlook> host{};  // empty if not even the smallest probe had room
  std::optional<Outlook> gpu{};
  std::optional<Load> largest_batch{};    // that is safe; with fewer workers if need be
  std::optional<Load> largest_workers{};  // at the wanted batch
  bool is_checked = false;                // a probe ran at the largest safe batch, or above
  std::optional<ShownSetting> batch_setting{};
  std::optional<Note> change{};  // of that setting, to the safe batch
  std::vector<Note> warnings{};
  std::vector<Note> gaps{};
};

}  // namespace jobmedic
