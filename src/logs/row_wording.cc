#include "logs/row_wording.h"

#include <charconv>

#include "base/text.h"
#include "record/losses.h"

namespace jobmedic {
namespace {

constexpr std::size_t kLongestCell = 60;
constexpr std::size_t kLongestWording = 4096;

// Empty if the cell holds none. Spreadsheets write a decimal comma, and careless scripts a tensor.
std::string number_in(std::string_view cell) {
  cell = trim(cell);
  if (const auto open = cell.find_first_of("(["); open != std::string_view::npos) {
    cell.remove_prefix(open + 1);
    cell = cell.substr(0, cell.find_first_of(",)]"));
  }
  if (cell.starts_with('+') || cell.starts_with('\'')) cell.remove_prefix(1);
  std::string number(cell.substr(0, kLongestCell));
  if (number.starts_with("−")) number.replace(0, 3, "-");
  // Of a point and a comma, the later one starts the decimals.
  if (contains(number, ".") && contains(number, ","))
    std::erase(number, number.rfind('.') > number.rfind(',') ? ',' : '.');
  std::ranges::replace(number, ',', '.');
  double value = 0;
  const char* end = number.data() + number.size();
  const auto [stop, failure] = std::from_chars(number.data(), end, value);
  return failure != std::errc::invalid_argument && stop == end ? number : "";
}

// pandas writes a column with gaps as "5.0", and a spreadsheet may group the thousands.
std::string count_in(const Cell& cell) {
  std::string digits(trim(cell.value));
  const bool grouped = cell.column == Column::step && digits.size() > 4 && digits[0] != '0' &&
                       is_one_of(digits[digits.size() - 4], {',', '.', ' '}) && is_digit(digits.back());
  if (grouped) std::erase_if(digits, [](char c) { return is_one_of(c, {',', '.', ' '}); });
  std::string number = number_in(digits.substr(0, digits.find('/')));
  const auto point = number.find('.');
  if (point != std::string::npos && number.find_first_not_of('0', point + 1) == std::string::npos)
    number.resize(point);
  return !number.empty() && is_digit(number[0]) ? number : "";
}

std::string as_one_word(std::string_view name) {
  std::string word(trim(name).substr(0, kLongestCell));
  std::ranges::replace_if(word, [](char c) { return !is_letter(c) && !is_digit(c) && c != '/'; }, '_');
  return word;
}

// The scanner knows a loss by that word.
std::string name_of_measure(const Cell& cell) {
  std::string name = as_one_word(cell.name);
  if (cell.column != Column::loss || contains(lower_case(name), "loss")) return name;
  if (!contains(cell.name, "损失")) return name + "_loss";
  return contains(cell.name, "验证") ? "val_loss" : "loss";
}

bool is_plain_loss(const Cell& cell) {
  if (cell.column != Column::loss) return false;
  const std::string words = spaced_words(trim(cell.name));
  return trim(words) == "loss" || contains(words, "train") || contains(words, " val") ||
         contains(words, " total ");
}

// A table has NaN where nothing was measured, as in the validation's column of a row of training.
bool is_left_blank(const Cell& cell, std::span<const Cell> row) {
  const auto validates = [](const Cell& one) {
    const std::string words = spaced_words(one.name);
    return contains(words, " val") || contains(words, " eval") || contains(words, " test ") ||
           contains(words, " dev ");
  };
  return lower_case(trim(cell.value)) == "nan" && std::ranges::any_of(row, [&](const Cell& other) {
           const std::string number = other.column == Column::loss ? number_in(other.value) : "";
           return !number.empty() && is_digit(number.back()) && validates(other) != validates(cell);
         });
}

void add_words(std::string& line, std::string_view name, std::string_view joint, std::string_view value) {
  if (value.empty() || line.size() > kLongestWording) return;
  line.append(line.empty() ? "" : " ").append(name).append(joint).append(value);
}

// Of several, the job's own step says most.
std::string counter_of(std::span<const Cell> cells) {
  const Cell* best = nullptr;
  const auto is_step = [](const Cell* cell) { return contains(lower_case(cell->name), "step"); };
  for (const Cell& cell : cells) {
    if (cell.column == Column::step && !trim(cell.value).empty() &&
        (best == nullptr || (is_step(&cell) && !is_step(best))))
      best = &cell;
  }
  std::string words;
  if (best != nullptr)
    add_words(words, lower_case(best->name) == "episode" ? "episode" : "step", " ", count_in(*best));
  return words;
}

std::string place_of(std::span<const Cell> cells) {
  std::string line;
  for (const Cell& cell : cells) {
    if (cell.column == Column::part)
      add_words(line, lower_case(trim(cell.name)), " ", as_one_word(cell.value));
  }
  if (const auto epoch = std::ranges::find(cells, Column::epoch, &Cell::column); epoch != cells.end())
    add_words(line, "epoch", " ", count_in(*epoch));
  add_words(line, "", "", counter_of(cells));
  return line;
}

}  // namespace

bool are_columns_of_progress(std::span<const Cell> cells, std::string_view path) {
  const auto has = [&](Column column) { return std::ranges::count(cells, column, &Cell::column) > 0; };
  if (has(Column::sample) || is_named_for_data(path)) return false;
  const bool counted = has(Column::step) || has(Column::epoch);
  const bool named = is_named_for_progress(path);
  const bool of_training =
      has(Column::epoch) || has(Column::rate) || has(Column::score) || has(Column::gauge);
  if (!has(Column::loss)) return counted && has(Column::value) && has(Column::tag);
  const bool plain = std::ranges::any_of(cells, is_plain_loss);
  const bool only_losses = std::ranges::none_of(cells, [](const Cell& cell) {
    return cell.column == Column::other && !cell.name.empty() && !contains(lower_case(cell.name), "time");
  });
  return counted ? named || of_training || plain || only_losses : has(Column::rate) || (named && plain);
}

std::string RowWording::word(std::span<const Cell> cells) {
  std::string measures;
  std::string rate;
  const auto tag = std::ranges::find(cells, Column::tag, &Cell::column);
  for (const Cell& given : cells) {
    const bool tagged = given.column == Column::value && tag != cells.end();
    const Cell renamed = tagged ? Cell{tag->value, column_named(tag->value), given.value} : Cell{};
    const Cell& cell = tagged ? renamed : given;
    if (cell.value.empty() || is_left_blank(cell, cells)) continue;
    if (cell.column == Column::loss || cell.column == Column::gauge)
      add_words(measures, name_of_measure(cell), ": ", number_in(cell.value));
    if (cell.column == Column::rate && rate.empty()) rate = number_in(cell.value);
    if (cell.column == Column::reward) reward_ = number_in(cell.value);
  }
  if (measures.empty()) return {};
  std::string line = place_of(cells);
  add_words(line, "", "", measures);
  add_words(line, "lr", ": ", rate);
  add_words(line, "reward", ": ", reward_);
  return line;
}

}  // namespace jobmedic
