#pragma once

#include <optional>
#include <string>
#include <vector>

#include "logs/origin.h"
#include "logs/row_wording.h"

namespace jobmedic {

// Turns the lines of a CSV or JSON-lines file into those that a job would print.
class RowReader {
 public:
  // A file of text may turn out to be either.
  RowReader(std::string path, LogForm form, Origin origin)
      : path_(std::move(path)), form_(form), origin_(origin) {}

  // Empty text for a heading, a sample or a row without a loss. Nothing for a line that is to be read as it
  // is.
  std::optional<std::string> translate(std::string_view line);

  // It is a table of something else than progress.
  [[nodiscard]] bool holds_data() const { return holds_data_; }

 private:
  std::optional<std::string> read_object(std::string_view line);
  std::optional<std::string> read_table(std::string_view line);
  bool read_heading(std::string_view line);

  std::string path_;
  LogForm form_;
  Origin origin_;
  RowWording wording_;
  std::vector<Cell> cells_;  // one for each column
  char separator_ = ',';
  int lines_ = 0;  // that were not blank, until a heading is no longer expected
  bool holds_data_ = false;
};

}  // namespace jobmedic
