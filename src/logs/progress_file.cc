#include "logs/progress_file.h"

#include <utility>

namespace jobmedic {
namespace {

constexpr Count kLinesOfHeading = 24;
constexpr Bytes kLongestPreamble = 2 * kMiB;
constexpr Bytes kLongestWithoutRow = 256 * kKiB;
constexpr Millis kClockSlack = 2s;

}  // namespace

ProgressFile::ProgressFile(const std::string& path, LogForm form, SignatureMatcher& matcher, SecretMask& mask,
                           Millis began)
    : path_(path),
      shown_(mask.mask_text(printable(path))),
      form_(form),
      mask_(&mask),
      began_(began),
      scanner_(matcher, mask, Origin::live),
      rows_(path, form, Origin::live),
      events_(path) {}

void ProgressFile::read(std::string_view bytes, Millis now, Events& found) {
  bytes_read_ += std::ssize(bytes);
  if (form_ != LogForm::events) {
    splitter_.feed(bytes, [&](const Line& line) { take(line, now, found); });
    return;
  }
  // A writer may hold its events back for minutes, so each is dated by its own clock.
  events_.feed(bytes, [&](const EventRow& row) {
    const Millis time = row.since_epoch - began_;
    if (time < -kClockSlack || row.record <= read_before_) return;
    line_ = row.record + 1;
    scan({shown_, row.record, row.text}, std::clamp(time, 0ms, now), found);
  });
}

void ProgressFile::pass_over(std::string_view bytes) {
  if (form_ == LogForm::events) {
    events_.feed(bytes, nullptr);
    return;
  }
  const auto count_line = [&](const Line& line) {
    if (line.redrawn) return;
    is_repeated(rows_.translate(line.text).value_or(""));
    ++line_;
  };
  while (line_ <= kLinesOfHeading && !bytes.empty()) {
    const auto piece = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
    splitter_.feed(piece, count_line);
    starts_within_line_ = !piece.ends_with('\n');
    bytes.remove_prefix(piece.size());
  }
  if (bytes.empty()) return;
  line_ += std::ranges::count(bytes, '\n');
  splitter_ = {};
  starts_within_line_ = !bytes.ends_with('\n');
}

void ProgressFile::start_over() {
  read_before_ = first_row_.empty() && form_ != LogForm::events ? 0 : std::max(read_before_, line_ - 1);
  line_ = 1;
  awaits_first_row_ = true;
  starts_within_line_ = false;
  splitter_ = {};
  rows_ = RowReader(path_, form_, Origin::live);
  events_ = EventFile(path_);
}

// Lightning writes all its rows again when it adds a column, and pandas does so every time.
bool ProgressFile::is_repeated(const std::string& row) {
  if (!row.empty() && std::exchange(awaits_first_row_, false) && std::exchange(first_row_, row) != row)
    read_before_ = 0;
  return line_ <= read_before_;
}

void ProgressFile::take(const Line& line, Millis now, Events& found) {
  // Half a row has its values under the wrong columns, and half a secret could not be masked.
  if (!std::exchange(starts_within_line_, false)) {
    const auto row = line.redrawn ? std::nullopt : rows_.translate(line.text);
    if (row && !is_repeated(*row) && !row->empty()) scan({shown_, line_, *row}, now, found);
    if (!row && form_ == LogForm::text) scan({shown_, line_, line.text, line.redrawn}, now, found);
  }
  if (!line.redrawn) ++line_;
}

void ProgressFile::scan(const SourceLine& line, Millis time, Events& found) {
  const bool has_stepped = scanner_.progress().steps() > 0;
  if (line.redrawn) {
    scanner_.scan_redrawn(line, time);
  } else if (!scanner_.scan_familiar(line, time)) {
    Events errors;
    mask_->learn_line(line.text);
    scanner_.scan_line(line, time, errors);
  }
  scanned_at_ = time;
  // With the first step on record, one flush is enough to give a speed.
  if (form_ == LogForm::events && !has_stepped) collect(time, false, found);
}

void ProgressFile::collect(Millis time, bool at_end, Events& found) {
  Events news;
  scanner_.report(time, at_end, news);
  for (auto& event : news) {
    const auto* progress = std::get_if<Progress>(&event);
    if (!std::holds_alternative<LossCurve>(event) && (progress == nullptr || !progress->training)) continue;
    has_progress_ = true;
    found.push_back(std::move(event));
  }
}

void ProgressFile::report(Millis now, bool at_end, Events& found) {
  // A last row that a kill has cut short would read as another number.
  if (at_end && form_ == LogForm::json_lines)
    splitter_.finish([&](const Line& line) { take(line, now, found); });
  collect(std::exchange(scanned_at_, std::nullopt).value_or(now), at_end, found);
}

bool ProgressFile::is_hopeless() const {
  if (form_ == LogForm::events) return events_.is_broken();
  return rows_.holds_data() ||
         (!has_progress_ && bytes_read_ > (form_ == LogForm::text ? kLongestPreamble : kLongestWithoutRow));
}

}  // namespace jobmedic
