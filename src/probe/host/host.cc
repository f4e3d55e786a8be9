#include "probe/host/host.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>

#include "base/fd.h"
#include "probe/process/proc_files.h"

namespace jobmedic {
namespace {

std::optional<double> stalled_percent(const std::string& path) {
  constexpr std::string_view kStart = "some avg10=";
  const auto text = read_file(path);
  double percent = 0;
  if (!text || !text->starts_with(kStart)) return std::nullopt;
  const auto parsed = std::from_chars(text->data() + kStart.size(), text->data() + text->size(), percent);
  return parsed.ec == std::errc{} ? std::optional(percent) : std::nullopt;
}

Platform detect_platform() {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  if (is_set("SLURM_JOB_ID")) return Platform::slurm;
  if (is_set("KUBERNETES_SERVICE_HOST")) return Platform::kubernetes;
  const bool contained = ::access("/.dockerenv", F_OK) == 0 || ::access("/run/.containerenv", F_OK) == 0;
  return contained ? Platform::container : Platform::plain;
}

// With a comma after it, if it is known.
std::string distribution() {
  constexpr std::string_view kKey = "PRETTY_NAME=";
  const std::string text = read_file("/etc/os-release", 4 * kKiB).value_or("");
  for (const auto line : split(text, '\n')) {
    const auto name =
        line.starts_with(kKey) ? split(line.substr(kKey.size()), '"') : std::vector<std::string_view>{};
    if (!name.empty()) return std::string(name.front()) + ", ";
  }
  return {};
}

}  // namespace

std::optional<MemoryPool> read_host_memory(const std::string& root) {
  const auto meminfo = read_file(root + "/proc/meminfo").value_or("");
  const auto bytes = [&](std::string_view key) { return keyed_kibibytes(meminfo, key); };
  const auto total = bytes("MemTotal");
  const auto free = bytes("MemFree");
  if (!total || !free) return std::nullopt;
  const Bytes cache = bytes("Active(file)").value_or(0) + bytes("Inactive(file)").value_or(0);
  // MemAvailable came with Linux 3.14.
  const Bytes available = bytes("MemAvailable").value_or(*free + cache);
  return MemoryPool{.name = std::string(kHostPool),
                    .limit = total,
                    .used = std::max<Bytes>(0, *total - available),
                    .cache = cache,
                    .shared = bytes("Shmem"),
                    .swap_left = bytes("SwapFree"),
                    .oom_kills = keyed_number(read_file(root + "/proc/vmstat").value_or(""), "oom_kill")};
}

std::optional<Pressure> read_pressure(const std::string& root) {
  const auto memory = stalled_percent(root + "/proc/pressure/memory");
  if (!memory) return std::nullopt;
  const auto io = stalled_percent(root + "/proc/pressure/io");
  const auto cpu = stalled_percent(root + "/proc/pressure/cpu");
  if (!io || !cpu) return std::nullopt;
  return Pressure{.memory = *memory, .io = *io, .cpu = *cpu};
}

void describe_host(RunStarted& run) {
  utsname names{};
  if (::uname(&names) == 0) {
    run.host = printable(names.nodename);
    run.kernel = printable(names.release);
    run.system = printable(distribution() + names.machine);
  }
  run.platform = detect_platform();
}

}  // namespace jobmedic
