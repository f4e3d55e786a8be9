#include "probe/files/open_files.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ranges>

#include "base/clock.h"
#include "probe/threads/holdings.h"
#include "record/command_line.h"

namespace jobmedic {
namespace {

constexpr Millis kLongestSearch = 200ms;
constexpr int kCompareFiles = 0;  // KCMP_FILE
constexpr int kMostDescriptorsRead = 512;
constexpr std::size_t kMostHeirs = 16;
constexpr std::size_t kMostDataFiles = 8;
constexpr std::size_t kLongestProgram = 60;

std::vector<int> numbers_in(const std::string& folder) {
  std::vector<int> numbers;
  for (const auto& name : list_folder(folder).value_or(Words{})) {
    if (const auto number = parse_int(name)) numbers.push_back(static_cast<int>(*number));
  }
  return numbers;
}

std::vector<int> descriptors_of(int pid) {
  auto numbers = numbers_in(fmt::format("/proc/{}/fd", pid));
  numbers.resize(std::min<std::size_t>(numbers.size(), kMostDescriptorsRead));
  return numbers;
}

std::string descriptor_facts(int pid, int descriptor) {
  return read_file(fmt::format("/proc/{}/fdinfo/{}", pid, descriptor), 4 * kKiB).value_or("");
}

// Only its name is taken: the rest of somebody else's command is none of our business.
std::string program_with(int pid) {
  const auto line = read_file(fmt::format("/proc/{}/cmdline", pid), 4 * kKiB).value_or("");
  const auto words = split(line, '\0');
  if (words.empty()) return {};
  const Words command(words.begin(), words.end());
  const std::string program(program_of(command));
  return shorten(printable(program.starts_with('-') ? base_name(words[0]) : program), kLongestProgram);
}

}  // namespace

std::optional<Locker> find_locker(const std::string& path, int waiter) {
  const Stopwatch searched;
  std::optional<Locker> locker;
  for (const int pid : path.starts_with('/') ? numbers_in("/proc") : std::vector<int>{}) {
    if (searched.elapsed() > kLongestSearch || (locker && locker->heirs.size() == kMostHeirs)) break;
    const auto has_lock = [&](int descriptor) {
      return descriptor_target(pid, descriptor) == path &&
             contains(descriptor_facts(pid, descriptor), "\nlock:");
    };
    if (pid == waiter || std::ranges::none_of(descriptors_of(pid), has_lock)) continue;
    if (locker) {
      locker->heirs.push_back(pid);
    } else {
      locker = {pid, program_with(pid)};
    }
  }
  return locker;
}

std::vector<OpenFile> data_files_being_read(int pid) {
  std::vector<OpenFile> files;
  for (const int descriptor : descriptors_of(pid)) {
    std::string path = descriptor > STDERR_FILENO ? descriptor_target(pid, descriptor) : "";
    const bool is_systems = std::ranges::any_of(std::array{"/dev", "/proc", "/sys", "/usr/share", "/etc"},
                                                [&](const char* top) { return is_within(path, top); });
    if (!path.starts_with('/') || (is_systems && !is_within(path, kSharedMemoryMount)) ||
        path.ends_with(" (deleted)") || Frame{.file = path}.is_in_library() ||
        !is_open_for(pid, descriptor, false) || files.size() == kMostDataFiles)
      continue;
    files.push_back(
        {descriptor, std::move(path), keyed_number(descriptor_facts(pid, descriptor), "pos").value_or(0)});
  }
  return files;
}

Count bytes_being_saved(int pid) {
  const Words streams{descriptor_target(pid, STDOUT_FILENO), descriptor_target(pid, STDERR_FILENO)};
  Count total = 0;
  for (const int descriptor : descriptors_of(pid)) {
    const std::string path = descriptor_target(pid, descriptor);
    if (path.starts_with('/') && !path.starts_with("/dev/") && std::ranges::count(streams, path) == 0 &&
        !contains(lower_case(base_name(path)), "log") && is_open_for(pid, descriptor, true))
      total += keyed_number(descriptor_facts(pid, descriptor), "pos").value_or(0) % (kGiB * kMiB);
  }
  return total;
}

std::optional<bool> shares_offset(int parent, int child, const OpenFile& file) {
  if (descriptor_target(child, file.descriptor) != file.path)
    return descriptors_of(child).empty() ? std::nullopt : std::optional(false);
  if (const long order = ::syscall(SYS_kcmp, parent, child, kCompareFiles, file.descriptor, file.descriptor);
      order >= 0)
    return order == 0;
  // Docker refuses that call. Two offsets that are equal, and not at the start, are all but surely one.
  const auto offset = keyed_number(descriptor_facts(child, file.descriptor), "pos");
  if (offset > 0 &&
      (offset == file.offset || offset == keyed_number(descriptor_facts(parent, file.descriptor), "pos")))
    return true;
  return std::nullopt;
}

Words files_mapped_for_writing(int pid) {
  Words files;
  for (const Mapping& mapping : read_mappings(pid)) {
    if (mapping.shared && mapping.writable && !mapping.deleted && mapping.path.starts_with('/') &&
        !mapping.path.starts_with("/dev/") && std::ranges::count(files, mapping.path) == 0)
      files.push_back(mapping.path);
  }
  return files;
}

}  // namespace jobmedic
