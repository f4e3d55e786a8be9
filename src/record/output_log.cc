#include "record/output_log.h"

#include <fmt/core.h>
#include <unistd.h>

namespace jobmedic {
namespace {

constexpr Bytes kPartSize = 2 * kMiB;
constexpr std::size_t kMostUnwritten = 64 * kKiB;

std::string part_name(Count part) { return part == 1 ? "output.log" : fmt::format("output.{}.log", part); }

std::optional<Count> part_number(std::string_view name) {
  const auto pieces = split(name, '.');
  const auto number = pieces.size() == 3 ? parse_int(pieces[1]) : 1;
  return number && part_name(*number) == name ? number : std::nullopt;
}

}  // namespace

bool is_output_log(std::string_view file_name) { return part_number(file_name).has_value(); }

OutputLog::OutputLog(Path folder) : folder_(std::move(folder)) {
  for (const auto& name : list_folder(folder_).value_or(Words{})) {
    if (const auto part = part_number(name)) part_ = std::max(part_, *part + 1);
  }
  name_ = part_name(part_);
}

Quote OutputLog::next_position() const { return {.source = name_, .line = lines_ + 1, .text = {}}; }

void OutputLog::append(std::string_view line) {
  unwritten_.append(line).push_back('\n');
  ++lines_;
  size_ += std::ssize(line) + 1;
  if (unwritten_.size() >= kMostUnwritten || size_ >= kPartSize) flush();
}

void OutputLog::flush() {
  if (unwritten_.empty()) return;
  if (!file_) {
    if (part_ > 3) ::unlink((folder_ / part_name(part_ - 2)).c_str());
    file_ = create_file(folder_ / name_);
  }
  const bool written = file_ && write_all(file_.get(), unwritten_);
  unwritten_.clear();
  // After lost lines only a new file can keep line numbers true.
  if (written && size_ < kPartSize) return;
  file_.close();
  name_ = part_name(++part_);
  lines_ = 0;
  size_ = 0;
}

}  // namespace jobmedic
