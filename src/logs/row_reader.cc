#include "logs/row_reader.h"

#include <boost/tokenizer.hpp>
#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/text.h"

namespace jobmedic {
namespace {

using JsonRow = nlohmann::ordered_json;

constexpr int kLatestHeading = 20;  // lines of titles and comments may stand above it
constexpr std::size_t kMostColumns = 512;
constexpr std::size_t kLongestColumnName = 80;
constexpr int kDeepestKey = 3;

Words cells_in(std::string_view line, char separator) {
  // CSV has no escape character. A doubled quote is lost, which no number minds.
  const boost::escaped_list_separator<char> rule("", std::string(1, separator), "\"");
  const boost::tokenizer<boost::escaped_list_separator<char>, std::string_view::const_iterator> cells(
      line.begin(), line.end(), rule);
  return {cells.begin(), cells.end()};
}

bool starts_as_number(std::string_view cell) {
  cell = trim(cell);
  return !cell.empty() &&
         (is_digit(cell[0]) || (cell.size() > 1 && is_one_of(cell[0], {'-', '.'}) && is_digit(cell[1])));
}

// Empty if these are no names.
std::vector<Cell> columns_in(const Words& names) {
  std::vector<Cell> columns;
  for (std::string_view name : names) {
    name = trim(name.substr(name.starts_with('#') ? 1 : 0));
    // "step 1, loss 0.5" is a line of text.
    const auto space = name.rfind(' ');
    if (space != std::string_view::npos && starts_as_number(name.substr(space)) &&
        (contains(name.substr(space), ".") ||
         is_one_of(column_named(name.substr(0, space)), {Column::step, Column::epoch})))
      return {};
    if (name.size() > kLongestColumnName ||
        (starts_as_number(name) && !std::ranges::any_of(name, is_letter)) || contains(name, ": ") ||
        contains(name, "=") || std::ranges::count(name, ' ') > 3)
      return {};
    columns.push_back({std::string(name), column_named(name)});
  }
  return columns;
}

// Python writes NaN and Infinity bare, which is no JSON.
std::string with_words_quoted(std::string_view line) {
  std::string text;
  bool in_string = false;
  for (std::size_t at = 0; at < line.size();) {
    const auto rest = line.substr(at);
    std::size_t length = in_string && rest[0] == '\\' ? 2 : 1;
    in_string = in_string != (rest[0] == '"');
    for (const std::string_view word : {"NaN", "nan", "Infinity", "-Infinity", "inf", "-inf"}) {
      if (!in_string && rest.starts_with(word)) length = word.size();
    }
    const char* quote = !in_string && length > 1 ? "\"" : "";
    text.append(quote).append(rest.substr(0, length)).append(quote);
    at += length;
  }
  return text;
}

// {"train": {"loss": 1}} has the column "train/loss".
void add_cells(const JsonRow& object, const std::string& prefix, int depth, std::vector<Cell>& cells) {
  for (const auto& [key, value] : object.items()) {
    if (cells.size() == kMostColumns) return;
    if (value.is_object()) {
      if (depth < kDeepestKey) add_cells(value, prefix + key + "/", depth + 1, cells);
      continue;
    }
    Cell cell{prefix + key, column_named(key)};
    if (cell.column == Column::other && !prefix.empty()) cell.column = column_named(cell.name);
    if (is_one_of(cell.column, {Column::step, Column::epoch, Column::part})) cell.name = key;
    if (value.is_string()) {
      cell.value = value.get<std::string>();
    } else if (value.is_number() && cell.column != Column::other) {
      cell.value = value.dump();
    }
    cells.push_back(std::move(cell));
  }
}

}  // namespace

std::optional<std::string> RowReader::translate(std::string_view line) {
  if (holds_data_) return "";
  if (form_ == LogForm::text && origin_ == Origin::pasted && lines_ > 0 && cells_.empty())
    return std::nullopt;
  if (line.starts_with(kBom)) line.remove_prefix(kBom.size());
  const auto text = trim(line);
  if (text.empty()) return std::nullopt;
  lines_ += lines_ <= kLatestHeading ? 1 : 0;
  // Someone's report may quote JSON, and its every word may matter.
  const bool may_be_json = form_ == LogForm::json_lines || origin_ == Origin::live;
  if (text.starts_with('{')) return may_be_json ? read_object(text) : std::nullopt;
  return form_ != LogForm::json_lines ? read_table(line) : std::nullopt;
}

std::optional<std::string> RowReader::read_object(std::string_view line) {
  if (line.ends_with(',')) line.remove_suffix(1);
  const bool has_words =
      contains(line, "N") || contains(line, "Inf") || contains(line, "nan") || contains(line, "inf");
  const JsonRow object =
      JsonRow::parse(has_words ? with_words_quoted(line) : std::string(line), nullptr, false);
  if (!object.is_object()) return is_named_for_data(path_) ? std::optional<std::string>("") : std::nullopt;
  std::vector<Cell> cells;
  add_cells(object, "", 1, cells);
  std::string message;
  for (const Cell& cell : cells) {
    if (cell.column == Column::message) message.append(" ").append(printable(cell.value));
  }
  // A structured log names the file and the request that each message came from.
  if (!message.empty()) std::erase_if(cells, [](const Cell& cell) { return cell.column == Column::sample; });
  const std::string worded = wording_.word(cells);
  if (!worded.empty() && are_columns_of_progress(cells, path_)) return worded + message;
  if (is_named_for_data(path_) || std::ranges::count(cells, Column::sample, &Cell::column) > 0) return "";
  return origin_ == Origin::live || !worded.empty() ? std::optional(message) : std::nullopt;
}

bool RowReader::read_heading(std::string_view line) {
  const bool is_table = form_ == LogForm::table;
  // The scanner reads a table that is laid out for the eye.
  const std::string_view separators = is_table ? ",;\t|" : ",;";
  const char separator =
      std::ranges::max(separators, {}, [&](char c) { return std::ranges::count(line, c); });
  const Words names = cells_in(line, separator);
  std::vector<Cell> columns = names.size() <= kMostColumns ? columns_in(names) : std::vector<Cell>{};
  const auto has = [&](Column column) { return std::ranges::count(columns, column, &Cell::column) > 0; };
  // What TensorBoard's page exports has the tag only in its name.
  if (columns.size() == 3 && columns[2].column == Column::value && !has(Column::tag) &&
      column_named(base_name(path_)) == Column::loss)
    columns[2] = {contains(lower_case(base_name(path_)), "val") ? "val_loss" : "loss", Column::loss};
  const auto filled = std::ranges::count_if(columns, [](const Cell& cell) { return !cell.name.empty(); });
  if (are_columns_of_progress(columns, path_) &&
      (filled > 1 || (is_table && lower_case(trim(line)) == "loss"))) {
    cells_ = std::move(columns);
    separator_ = separator;
    return true;
  }
  holds_data_ = is_table && cells_.empty() && filled > 1 && !has(Column::message) &&
                (has(Column::sample) || has(Column::loss) || is_named_for_data(path_));
  return holds_data_;
}

std::optional<std::string> RowReader::read_table(std::string_view line) {
  if (cells_.empty()) {
    const bool is_due = lines_ <= (form_ == LogForm::table ? kLatestHeading : 1);
    return is_due && read_heading(line) ? std::optional<std::string>("") : std::nullopt;
  }
  Words values = cells_in(line, separator_);
  while (values.size() > cells_.size() && trim(values.back()).empty()) values.pop_back();
  // A run that appends to the file may write its heading again, with other columns.
  if (std::ranges::none_of(values, starts_as_number) && read_heading(line)) return "";
  if (values.size() > cells_.size() || values.size() < std::min<std::size_t>(cells_.size(), 2))
    return std::nullopt;
  values.resize(cells_.size());
  for (std::size_t i = 0; i < values.size(); ++i) cells_[i].value = std::move(values[i]);
  std::string worded = wording_.word(cells_);
  return worded.empty() && form_ == LogForm::text ? std::nullopt : std::optional(std::move(worded));
}

}  // namespace jobmedic
