#include "record/output_log.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

namespace jobmedic {
namespace {

constexpr Bytes kPartSize = 2 * kMiB;
constexpr Bytes kMostUnwritten = 64 * kKiB;
constexpr Count kNewestParts = 2;

std::string part_name(Count part) { return part == 1 ? "output.log" : fmt::format("output.{}.log", part); }

std::optional<Count> part_number(std::string_view name) {
  const auto pieces = split(name, '.');
  const auto number = pieces.size() == 3 ? parse_int(pieces[1]) : 1;
  return number && part_name(*number) == name ? number : std::nullopt;
}

}  // namespace

bool is_output_log(std::string_view file_name) { return part_number(file_name).has_value(); }

OutputLog::OutputLog(RecordFolder& record, SecretMask& mask)
    : RecordWriter(&record), mask_(&mask), hindsight_(mask) {
  Count number = 1;
  for (const auto& name : list_folder(record.place()).value_or(Words{})) {
    if (const auto taken = part_number(name)) number = std::max(number, *taken + 1);
  }
  parts_.push_back({number, part_name(number)});
}

void OutputLog::create_early() {
  if (parts_.back().number == 1) create_newest();
}

Quote OutputLog::next_position() const {
  return {.source = parts_.back().name, .line = parts_.back().lines + 1, .text = {}};
}

std::string OutputLog::append(std::string_view line) {
  std::string masked = mask_->mask_line(std::string(line));
  Part& part = parts_.back();
  part.unwritten.append(masked).push_back('\n');
  ++part.lines;
  const Bytes before = std::exchange(part.size, part.size + std::ssize(masked) + 1);
  if (before / kMostUnwritten != part.size / kMostUnwritten) write_newest();
  return masked;
}

void OutputLog::flush(bool at_end) {
  // First, so that a value printed just before its name never reaches the disk.
  if (hindsight_.is_due(at_end) && folder()->is_whole()) {
    for (Part& part : parts_) rewrite(part, true);
  }
  write_newest();
}

void OutputLog::write_newest() {
  if (parts_.back().unwritten.empty()) return;
  if (!parts_.back().file) create_newest();
  Part& part = parts_.back();
  bool lost = false;
  if (part.file || folder()->is_whole()) {
    lost = !write_all(part.file.get(), part.unwritten);
    part.unwritten = std::string();
  }
  // After lost lines only a new file can keep line numbers true.
  if (lost || part.size >= kPartSize) begin_next_part();
}

void OutputLog::begin_next_part() {
  const Count number = parts_.back().number + 1;
  parts_.push_back({number, part_name(number)});
}

// While the record is deleted it gets no new file, and the part's lines wait in memory.
void OutputLog::create_newest() {
  const bool whole = folder()->is_whole();
  if (const Count outdated = parts_.back().number - kNewestParts; outdated > 1) {
    folder()->expect(part_name(outdated), false);
    if (whole) ::unlink((folder()->place() / part_name(outdated)).c_str());
    std::erase_if(parts_, [&](const Part& part) { return part.number == outdated; });
  }
  if (!whole) return;
  Part& part = parts_.back();
  part.file = create_file(folder()->place() / part.name);
  folder()->expect(part.name, static_cast<bool>(part.file));
}

void OutputLog::write_again() {
  for (Part& part : parts_) rewrite(part, false);
}

void OutputLog::rewrite(Part& part, bool only_if_changed) {
  part.unwritten = mask_->mask_known(std::move(part.unwritten));
  if (!part.file && (only_if_changed || part.unwritten.empty())) return;
  const std::string stored = part.file ? read_from_start(part.file, 2 * kPartSize).value_or("") : "";
  std::string content = mask_->mask_known(stored);
  if (only_if_changed && content == stored) return;
  const Path path = folder()->place() / part.name;
  if (!replace_file(path, content.append(part.unwritten))) return;
  part.unwritten = std::string();
  part.file = open_file(path, O_RDWR | O_APPEND | O_NOFOLLOW);
  folder()->expect(part.name, true);
}

}  // namespace jobmedic
