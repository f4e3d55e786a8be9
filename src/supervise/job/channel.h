#pragma once

#include <vector>

#include "base/fd.h"
#include "record/events.h"
#include "supervise/job/ring.h"

namespace jobmedic {

// One destination of the job's output. The job must see the same kind of thing as without us:
// a terminal becomes a pty, a pipe a pipe, and a regular file is left alone and read back.
struct Channel {
  std::vector<int> streams;  // 1, 2, or both when they share a destination, which keeps their order
  Fd job_end;
  Fd relay_end;
  Fd file;
  bool is_terminal = false;
  Ring::Pointer ring;
  Fd bell{};  // the relay rings it at a traceback, when the job may be about to end

  [[nodiscard]] int destination() const { return streams.front(); }

  // Returns whether the size changed.
  bool copy_window_size() const;  // NOLINT(*-nodiscard)

  // What the job has written since the last call.
  [[nodiscard]] Backlog take_output() const;
};

using Channels = std::vector<Channel>;

// A stream that cannot be captured is left to the job as it is, and a gap says so.
Channels open_channels(std::vector<Gap>& gaps);

}  // namespace jobmedic
