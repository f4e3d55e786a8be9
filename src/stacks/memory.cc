#include "stacks/memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "base/fd.h"
#include "base/text.h"

namespace jobmedic {
namespace {

std::string_view take_column(std::string_view& line) {
  const auto column = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(line.find_first_not_of(' ', column.size()), line.size()));
  return column;
}

}  // namespace

std::string Memory::bytes(Address address, std::size_t count) const {
  std::string found(count, '\0');
  found.resize(read(address, found));
  return found;
}

std::string Memory::text(Address address) const {
  constexpr std::size_t kUsual = 256;
  std::string found = bytes(address, kUsual);
  if (found.find('\0') == std::string::npos) found = bytes(address, PATH_MAX);
  return found.substr(0, found.find('\0'));
}

std::size_t LiveMemory::read(Address address, std::span<char> into) const {
  const iovec ours{into.data(), into.size()};
  const iovec theirs{reinterpret_cast<void*>(address), into.size()};  // NOLINT(*-no-int-to-ptr): not ours
  const auto got = ::process_vm_readv(pid_, &ours, 1, &theirs, 1, 0);
  // Docker's older seccomp profiles refuse that call, and yet allow this file.
  if (got < 0 && (errno == ENOSYS || errno == EPERM)) return OpenedMemory(pid_).read(address, into);
  return got > 0 ? static_cast<std::size_t>(got) : 0;
}

OpenedMemory::OpenedMemory(int pid) : file_(open_file(fmt::format("/proc/{}/mem", pid), O_RDONLY)) {}

std::size_t OpenedMemory::read(Address address, std::span<char> into) const {
  const auto got = file_ ? ::pread(file_.get(), into.data(), into.size(), static_cast<off_t>(address)) : 0;
  return got > 0 ? static_cast<std::size_t>(got) : 0;
}

bool LiveMemory::is_denied() const {
  std::array<char, 1> byte{};
  errno = 0;
  return read(0, byte) == 0 && (errno == EPERM || errno == EACCES);
}

Mappings parse_mappings(std::string_view text) {
  constexpr std::string_view kDeleted = " (deleted)";
  Mappings mappings;
  for (auto line : split(text, '\n')) {
    const auto range = take_column(line);
    const auto access = take_column(line);
    const auto offset = parse_hex(take_column(line));
    const auto device = take_column(line);
    const auto inode = take_column(line);
    const auto start = parse_hex(range.substr(0, range.find('-')));
    const auto end = parse_hex(range.substr(range.find('-') + 1));
    if (!start || !end || !offset || access.size() < 4) continue;
    const bool deleted = line.ends_with(kDeleted);
    if (deleted) line.remove_suffix(kDeleted.size());
    mappings.push_back({.start = *start,
                        .end = *end,
                        .offset = *offset,
                        .executable = access[2] == 'x',
                        .shared = access[3] == 's',
                        .file_id = inode == "0" ? std::string() : fmt::format("{}:{}", device, inode),
                        .path = std::string(line),
                        .deleted = deleted,
                        .writable = access[1] == 'w'});
  }
  return mappings;
}

Mappings read_mappings(int pid, std::size_t most_text) {
  const auto text = read_file(fmt::format("/proc/{}/maps", pid), most_text).value_or("");
  return parse_mappings(std::string_view(text).substr(0, text.rfind('\n') + 1));
}

const Mapping* mapping_at(const Mappings& mappings, Address address) {
  const auto found = std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
  return found != mappings.end() && found->start <= address ? &*found : nullptr;
}

}  // namespace jobmedic
