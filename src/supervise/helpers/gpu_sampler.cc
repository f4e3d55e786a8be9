#include "supervise/helpers/gpu_sampler.h"

#include <fmt/core.h>
#include <unistd.h>

#include "probe/device/devices.h"
#include "record/codec.h"
#include "record/command_line.h"
#include "supervise/helpers/apart.h"

namespace jobmedic {
namespace {

constexpr Millis kShortestGlance = 20ms;
constexpr int kOnePartIn = 200;  // of a core, for glances and again for samples

bool has_moved(const Devices& devices, const GpuSample& last) {
  for (std::size_t place = 0; const Gpu& gpu : last.devices) {
    const auto used = gpu.used > kMiB || !gpu.processes.empty() ? devices.used(place) : gpu.used;
    ++place;
    if (used.has_value() != gpu.used.has_value() ||
        std::abs(used.value_or(0) - gpu.used.value_or(0)) * 50 > gpu.total.value_or(0))
      return true;
  }
  return false;
}

Millis paid_for(std::chrono::nanoseconds started) {
  return std::chrono::ceil<Millis>((thread_cpu_time() - started) * kOnePartIn);
}

}  // namespace

int sample_gpus(int pipe, const Stopwatch& clock) {
  const auto opened = open_devices();
  if (const Gap* gap = std::get_if<Gap>(&opened)) return write_all(pipe, encode(*gap)) ? 0 : 1;
  const Devices& devices = *std::get<0>(opened);
  for (Millis debt{};;) {
    auto started = thread_cpu_time();
    GpuSample sample = devices.read();
    sample.time = clock.elapsed();
    if (!write_all(pipe, encode(sample)) || sample.devices.empty()) return 0;
    // A burst of movement is followed at once; memory that never rests is not.
    const Millis cost = paid_for(started);
    debt = std::max(debt, sample.time - 20s) + cost;
    const Millis next = sample.time + std::clamp<Millis>(cost, kGpuSampleInterval, 3 * kGpuSampleInterval);
    for (Millis pause = kShortestGlance; clock.elapsed() < next;) {
      if (auto xid = devices.wait_for_error(pause)) {
        xid->time = clock.elapsed();
        write_all(pipe, encode(*xid));
        break;
      }
      started = thread_cpu_time();
      if (has_moved(devices, sample) && debt <= clock.elapsed()) break;
      pause = std::clamp<Millis>(paid_for(started), kShortestGlance, 10 * kShortestGlance);
    }
  }
}

std::variant<GpuSample, Gap> read_gpus_once(Millis patience) {
  const Apart child = start_apart(kGpuHelper, [](int pipe) {
    const auto opened = open_devices();
    const Gap* gap = std::get_if<Gap>(&opened);
    return write_all(pipe, gap != nullptr ? encode(*gap) : encode(std::get<0>(opened)->read())) ? 0 : 1;
  });
  auto answer = decode(await_answer(child, patience).value_or(""));
  if (auto* sample = answer ? std::get_if<GpuSample>(&*answer) : nullptr) {
    identify_tenants(*sample);
    return std::move(*sample);
  }
  const Gap* gap = answer ? std::get_if<Gap>(&*answer) : nullptr;
  return gap != nullptr ? *gap : Gap{"gap.gpu-silent", format_duration(patience)};
}

void identify_tenants(GpuSample& sample) {
  for (auto& gpu : sample.devices) {
    for (auto& process : gpu.processes) {
      const auto read = [&](const char* name) {
        return read_file(fmt::format("/proc/{}/{}", process.pid, name), 4 * kKiB).value_or("");
      };
      const auto status = process.tenant == Tenant::unknown ? read("status") : "";
      const auto line = status.empty() ? "" : read("cmdline");
      const auto words = split(line, '\0');
      // An older driver gives a container the host's pids, one of which may be a thread's here.
      if (words.empty() || keyed_number(status, "Tgid") != process.pid) continue;
      // Only its name is taken: the rest of somebody else's command is none of our business.
      process.program = shorten(printable(program_of({words.begin(), words.end()})), 60);
      const bool orphan = keyed_number(status, "PPid") == 1 && keyed_number(status, "Uid") == ::getuid();
      process.tenant = orphan ? Tenant::leftover : Tenant::other;
    }
  }
}

}  // namespace jobmedic
