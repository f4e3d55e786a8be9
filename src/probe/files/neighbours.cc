#include "probe/files/neighbours.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <limits>

#include "base/fd.h"
#include "probe/process/process_list.h"
#include "probe/threads/holdings.h"

namespace jobmedic {
namespace {

constexpr int kLongestAncestry = 64;
constexpr std::size_t kMostNeighbours = 64;

bool descends_from(int pid, int ancestor) {
  for (int generation = 0; generation < kLongestAncestry && pid > 1 && pid != ancestor; ++generation)
    pid = stat_of(pid).value_or(ProcStat{}).parent_pid;
  return pid == ancestor;
}

std::optional<Bytes> bytes_written_by(int pid) {
  constexpr std::string_view kKey = "wchar:";
  const std::string text = read_file(fmt::format("/proc/{}/io", pid)).value_or("");
  for (const auto line : split(text, '\n')) {
    if (line.starts_with(kKey)) return parse_int(trim(line.substr(kKey.size())));
  }
  return std::nullopt;
}

}  // namespace

Neighbours find_neighbours(const Words& folders, int front, const Words& outputs) {
  Neighbours found;
  std::vector<Subject> subjects;
  for (const std::string& name : list_folder("/proc").value_or(Words{})) {
    const auto pid = static_cast<int>(parse_int(name).value_or(0));
    std::error_code hidden;
    const std::string place = pid > 0 ? std::filesystem::read_symlink("/proc/" + name + "/cwd", hidden) : "";
    const bool is_near = !place.empty() && std::ranges::any_of(folders, [&](const std::string& folder) {
      return is_within(place, folder);
    });
    if (!is_near || descends_from(pid, front)) continue;
    if (subjects.size() < kMostNeighbours) subjects.push_back({.pid = pid});
    const std::string input = descriptor_target(pid, STDIN_FILENO);
    if (!input.starts_with("pipe:") || std::ranges::count(outputs, input) == 0)
      found.written[pid] = bytes_written_by(pid);
  }
  found.open_files = files_being_written(subjects);
  return found;
}

Bytes most_written_between(const Neighbours& before, const Neighbours& after) {
  constexpr Bytes kAnyAmount = std::numeric_limits<Bytes>::max();
  for (const auto& [pid, written] : before.written) {
    if (!after.written.contains(pid)) return kAnyAmount;
  }
  Bytes most = 0;
  for (const auto& [pid, written] : after.written) {
    const auto earlier = before.written.find(pid);
    const Bytes had = earlier != before.written.end() ? earlier->second.value_or(0) : 0;
    most = std::max(most, written ? *written - had : kAnyAmount);
  }
  return most;
}

}  // namespace jobmedic
