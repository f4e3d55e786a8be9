#pragma once

#include <string>
#include <string_view>

#include "record/events.h"
#include "record/folder.h"

namespace jobmedic {

bool is_output_log(std::string_view file_name);

// The job's output as clean lines in output.log, output.2.log and so on. The first file stays, since it holds
// the settings that a job prints, and so do the newest two.
class OutputLog {
 public:
  explicit OutputLog(Path folder);

  // Where the next line will go; its text is left empty.
  [[nodiscard]] Quote next_position() const;

  void append(std::string_view line);
  void flush();

 private:
  Path folder_;
  Count part_ = 1;
  std::string name_;
  Count lines_ = 0;
  Bytes size_ = 0;
  Fd file_;
  std::string unwritten_;
};

}  // namespace jobmedic
