#pragma once

// What the names of files and columns say about where a job keeps its progress.

#include <cstdint>
#include <optional>
#include <string_view>

namespace jobmedic {

enum class LogForm : std::uint8_t { text, table, json_lines, events };

// Going by its name. Empty for a file that holds no log.
std::optional<LogForm> form_by_name(std::string_view path);

// "metrics.csv", "history.jsonl", "train_log.txt".
bool is_named_for_progress(std::string_view path);

// "predictions.jsonl", "train_data.csv".
bool is_named_for_data(std::string_view path);

// Whether a file that nothing else points to is worth following.
bool may_be_progress_log(std::string_view name);

enum class Column : std::uint8_t {
  other,
  epoch,
  step,
  part,  // a fold, a trial, a phase
  loss,
  gauge,  // a gradient norm or a loss scale
  rate,
  reward,
  score,    // an accuracy or the like, which shows that a model is being trained
  sample,   // an id, a text or a prediction, so each row is about one sample
  message,  // of a structured log
  tag,      // the name of what stands under `value`
  value,
};

// Of a table's column, a JSON key or a TensorBoard tag.
Column column_named(std::string_view name);

}  // namespace jobmedic
