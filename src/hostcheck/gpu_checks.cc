// The state of each GPU that a job would be offered, and which are free.

#include <fmt/core.h>

#include "diagnose/job/job_gpus.h"
#include "hostcheck/host_checks.h"

namespace jobmedic {
namespace {

constexpr Count kBusyPercent = 30;
constexpr Count kHotCelsius = 88;
constexpr std::size_t kMostHolders = 3;

bool is_broken(const Gpu& gpu) { return gpu.lost || gpu.ecc_errors > 0; }
bool is_hot(const Gpu& gpu) { return gpu.celsius >= kHotCelsius; }
bool is_measured(const Gpu& gpu) { return gpu.used && gpu.total; }
bool holds_percent(const Gpu& gpu, Count percent) {
  return gpu.used && gpu.total > 0 && *gpu.used * 100 >= gpu.total.value_or(0) * percent;
}
bool is_nearly_full(const Gpu& gpu) { return holds_percent(gpu, 90); }

// A desktop takes some memory and some time, but is not among the computing processes.
bool is_taken(const Gpu& gpu) {
  return holds_percent(gpu, gpu.processes.empty() ? 25 : 10) ||
         (gpu.busy_percent >= kBusyPercent && !gpu.processes.empty());
}

bool is_free(const Gpu& gpu) {
  return is_measured(gpu) && !is_broken(gpu) && !is_taken(gpu) && !is_hot(gpu) && !gpu.throttled;
}

void add(Check& check, CheckStatus status, Message finding) {
  check.status = std::max(check.status, status);
  check.finding = joined(std::move(check.finding), std::move(finding));
}

Message holder(const GpuProcess& process) {
  const Message who{process.program.empty() ? "who.pid" : "who.program",
                    {{"program", process.program}, {"pid", Count{process.pid}}}};
  const Message holds{process.memory ? "check.holder" : "check.holder-unmeasured",
                      {{"who", nested(who)}, {"memory", Size{process.memory.value_or(0)}}}};
  return process.tenant == Tenant::leftover ? Message{"check.leftover", {{"holder", nested(holds)}}} : holds;
}

void add_tenants(const Gpu& gpu, Check& check) {
  const bool taken = is_taken(gpu);
  if (is_nearly_full(gpu)) add(check, CheckStatus::warning, {"check.gpu-full"});
  if (taken && gpu.busy_percent >= kBusyPercent)
    add(check, CheckStatus::warning, {"check.gpu-busy", {{"percent", gpu.busy_percent.value_or(0)}}});
  if (taken && gpu.processes.empty()) add(check, CheckStatus::warning, {"check.holder-unseen"});
  std::string leftovers;
  for (std::size_t place = 0; const auto& process : gpu.processes) {
    const bool leftover = process.tenant == Tenant::leftover;
    if ((place++ < kMostHolders && taken) || leftover) add(check, CheckStatus::warning, holder(process));
    if (leftover) leftovers += fmt::format("{}{}", leftovers.empty() ? "" : " ", process.pid);
  }
  // A job under nohup has no parent either, so the user must look first.
  if (!leftovers.empty()) check.fixes.push_back({{"check-fix.leftovers", {{"pids", leftovers}}}});
}

// By UUID, as CUDA may number the devices differently from nvidia-smi.
Note another_gpu(const HostFacts& facts, const Gpu* free) {
  constexpr PlatformFix kWait{"check-fix.wait-for-gpu", "check-fix.wait-for-gpu",
                              "check-fix.other-node-kubernetes", "check-fix.other-node-slurm"};
  if (free != nullptr) return {{"check-fix.free-gpu", {{"index", free->index}, {"uuid", free->uuid}}}};
  return {{kWait.on(facts.run.platform), {{"host", facts.run.host}}}};
}

Check check_gpu(std::string id, const Gpu& gpu, const Note& another) {
  const auto saying = [&](const char* message) {
    return Message{message,
                   {{"index", gpu.index},
                    {"name", gpu.name},
                    {"used", Size{gpu.used.value_or(0)}},
                    {"total", Size{gpu.total.value_or(0)}}}};
  };
  if (gpu.lost)
    return {std::move(id), CheckStatus::problem, saying("check.gpu-lost"), {{{"check-fix.lost"}}, another}};
  Check check{std::move(id), is_measured(gpu) ? CheckStatus::ok : CheckStatus::unknown,
              saying(is_measured(gpu) ? "check.gpu" : "check.gpu-unmeasured")};
  if (gpu.ecc_errors > 0) {
    add(check, CheckStatus::problem, {"check.gpu-ecc", {{"count", gpu.ecc_errors.value_or(0)}}});
    check.fixes.push_back({saying("check-fix.reset")});
  }
  if (is_hot(gpu))
    add(check, CheckStatus::warning, {"check.gpu-hot", {{"celsius", gpu.celsius.value_or(0)}}});
  if (gpu.throttled) add(check, CheckStatus::warning, {"check.gpu-throttled"});
  if (is_hot(gpu) || gpu.throttled) check.fixes.push_back({saying("check-fix.cooling")});
  add_tenants(gpu, check);
  if (is_broken(gpu) || is_taken(gpu)) check.fixes.push_back(another);
  return check;
}

Check check_driver(const Gap& gap) {
  if (gap.what == "gap.gpu-no-driver") return {"gpus", CheckStatus::ok, {"check.no-driver"}};
  if (gap.what == "gap.gpu-driver-halves")
    return {"gpus", CheckStatus::problem, {"check.driver-halves"}, {{{"check-fix.reboot"}}}};
  return {"gpus", CheckStatus::unknown, {gap.what, {{"detail", gap.detail}}}};
}

Check summarise(const GpuSample& sample, const std::vector<const Gpu*>& offered, const Note& another) {
  std::string free;
  for (const Gpu* gpu : offered) {
    if (is_free(*gpu)) free += fmt::format("{}{}", free.empty() ? "" : ", ", gpu->index);
  }
  const auto saying = [&](const char* id) {
    return Message{id, {{"driver", sample.driver}, {"free", free}}};
  };
  const auto all = [&](auto test) {
    return std::ranges::all_of(offered, [&](const Gpu* gpu) { return test(*gpu); });
  };
  if (sample.devices.empty()) return {"gpus", CheckStatus::ok, saying("check.gpus-none")};
  if (offered.empty())
    return {"gpus", CheckStatus::warning, saying("check.gpus-hidden"), {{{"check-fix.unhide"}}}};
  if (!free.empty()) return {"gpus", CheckStatus::ok, saying("check.gpus-free")};
  if (all([](const Gpu& gpu) { return is_broken(gpu) || is_nearly_full(gpu); }))
    return {"gpus", CheckStatus::problem, saying("check.gpus-unusable"), {another}};
  if (all([](const Gpu& gpu) { return is_measured(gpu) || is_broken(gpu); }))
    return {"gpus", CheckStatus::warning, saying("check.gpus-taken"), {another}};
  return {"gpus", CheckStatus::unknown, saying("check.gpus-unknown")};
}

}  // namespace

Checks check_gpus(const HostFacts& facts) {
  if (const Gap* gap = std::get_if<Gap>(&facts.gpus)) return {check_driver(*gap)};
  const auto& sample = std::get<GpuSample>(facts.gpus);
  std::vector<const Gpu*> offered;
  for (const auto& gpu : sample.devices) {
    if (is_offered(facts.run, sample, gpu)) offered.push_back(&gpu);
  }
  const auto free = std::ranges::find_if(offered, [](const Gpu* gpu) { return is_free(*gpu); });
  const Note another = another_gpu(facts, free != offered.end() ? *free : nullptr);
  Checks checks{summarise(sample, offered, another)};
  // The MIG instances of a device share its index.
  std::map<Count, int> instances;
  for (const Gpu* gpu : offered) {
    auto id = fmt::format("gpu-{}", gpu->index);
    if (std::ranges::count(sample.devices, gpu->index, &Gpu::index) > 1)
      id += fmt::format("-{}", instances[gpu->index]++);
    checks.push_back(check_gpu(std::move(id), *gpu, another));
  }
  return checks;
}

}  // namespace jobmedic
