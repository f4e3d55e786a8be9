#pragma once

// A second attempt must get the same input as the first, or it could finish with a wrong result.

#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/text.h"

namespace jobmedic {

// A pipe or a socket that cannot be shown to be unread.
struct SpentInput {
  int descriptor = -1;  // or -1 for a named pipe on the command line
  std::string path{};
};

// Watches what the job inherits for reading, and the named pipes that its command names. It takes nothing
// from them and stands between nobody: the kernel notes what happens, and is asked afterwards.
class InputWatch {
 public:
  explicit InputWatch(const Words& command);

  [[nodiscard]] std::optional<SpentInput> find_spent();

  // Puts files back to where the first attempt began to read them.
  void rewind() const;

 private:
  struct Stream {
    SpentInput name;
    bool is_socket = false;
    Fd events{};  // empty if the kernel will not tell
    int waiting_at_start = 0;
    bool closed_at_start = false;
    bool was_read = false;
    bool was_written = false;

    void catch_up();
    [[nodiscard]] bool is_unread() const;
  };

  void watch(int descriptor);

  std::vector<Stream> streams_;
  std::vector<std::pair<int, off_t>> places_;
};

}  // namespace jobmedic
