#include "probe/process/memory_meter.h"

#include <fmt/core.h>

#include "base/fd.h"
#include "probe/host/volumes.h"
#include "probe/process/proc_files.h"
#include "stacks/memory.h"

namespace jobmedic {
namespace {

std::string read_of(int pid, const char* name) {
  return read_file(fmt::format("/proc/{}/{}", pid, name), 4 * kLargestMaps).value_or("");
}

Bytes kibibytes(std::string_view text, std::string_view key) {
  return keyed_kibibytes(text, key).value_or(0);
}

// A batch on its way from a worker is a file there, which nobody has mapped.
Bytes in_shm() {
  const auto volume = read_volume(std::string(kSharedMemoryMount));
  return volume ? volume->size - volume->free : 0;
}

}  // namespace

Sharing parse_sharing(std::string_view smaps) {
  if (keyed_number(smaps, "Pss_Anon"))
    return {kibibytes(smaps, "Anonymous") - kibibytes(smaps, "Pss_Anon"), kibibytes(smaps, "Pss_Shmem")};
  Sharing sharing;
  Bytes resident = 0;
  Bytes proportional = 0;
  for (const auto line : split(smaps, '\n')) {
    if (line.starts_with("Rss:")) resident = kibibytes(line, "Rss");
    if (line.starts_with("Pss:")) proportional = kibibytes(line, "Pss");
    if (line.starts_with("Anonymous:"))
      sharing.counted_twice += std::min(kibibytes(line, "Anonymous"), resident - proportional);
  }
  return sharing;
}

MemoryMeter::MemoryMeter() : in_shm_at_start_(in_shm()) {}

void MemoryMeter::follow(const std::vector<int>& pids) {
  std::map<int, Known> processes;
  sharing_ = {};
  for (const int pid : pids) {
    processes[pid] = processes_[pid];
    std::string smaps = read_of(pid, "smaps_rollup");
    if (!keyed_number(smaps, "Pss_Anon")) smaps = read_of(pid, "smaps");
    const Sharing own = parse_sharing(smaps);
    sharing_.counted_twice += own.counted_twice;
    sharing_.shared_memory += own.shared_memory;
  }
  processes_ = std::move(processes);
}

MemoryMeter::Reading MemoryMeter::read() {
  Bytes held = 0;
  Bytes missed = 0;
  for (auto& [pid, known] : processes_) {
    const std::string status = read_of(pid, "status");
    const Known now{kibibytes(status, "VmHWM"), kibibytes(status, "RssFile")};
    held += parse_held_memory(status, now.from_files > 0 ? "" : read_of(pid, "statm")).value_or(0) -
            kibibytes(status, "RssShmem") + kibibytes(status, "VmPTE");
    // The kernel remembers a peak that came and went between two readings.
    if (known.high_water >= 0 && now.high_water > known.high_water)
      missed = std::max(missed, now.high_water - kibibytes(status, "VmRSS") -
                                    std::max<Bytes>(known.from_files - now.from_files, 0));
    known = now;
  }
  held += std::max(sharing_.shared_memory, in_shm() - in_shm_at_start_) - sharing_.counted_twice;
  return {std::max<Bytes>(held, 0), std::max<Bytes>(held + missed, 0)};
}

}  // namespace jobmedic
