#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "record/events.h"
#include "record/folder.h"
#include "record/hindsight.h"

namespace jobmedic {

bool is_output_log(std::string_view file_name);

// The job's output as clean lines in output.log, output.2.log and so on. The first file stays, since it holds
// the settings that a job prints, and so do the newest two. Every line is masked as it is added.
class OutputLog final : public RecordWriter {
 public:
  // The mask must outlive it.
  OutputLog(RecordFolder& record, SecretMask& mask);

  // Makes the first file now. A job that prints a line and then clears the folder would race with that.
  void create_early();

  // Where the next line will go; its text is left empty.
  [[nodiscard]] Quote next_position() const;

  // Returns the line as it is stored.
  std::string append(std::string_view line);

  void flush(bool at_end);

  void write_again() override;

 private:
  // Its file stays open, and so can be read even when it has been deleted.
  struct Part {
    Count number = 1;
    std::string name;
    Fd file{};
    std::string unwritten{};
    Count lines = 0;
    Bytes size = 0;
  };

  void write_newest();
  void begin_next_part();
  void create_newest();
  void rewrite(Part& part, bool only_if_changed);

  SecretMask* mask_;
  Hindsight hindsight_;
  std::vector<Part> parts_;
};

}  // namespace jobmedic
