// Memory, locked memory, descriptors and threads.

#include "hostcheck/host_checks.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr Bytes kLeastMemory = 256 * kMiB;  // importing a framework takes more
constexpr Bytes kLittleMemory = 2 * kGiB;
constexpr Bytes kLeastLocked = kGiB;
constexpr Count kFewestFiles = 256;
constexpr Count kUsualFiles = 1024;
constexpr Count kFilesPerWorker = 128;
constexpr Count kAmpleFiles = 65536;
constexpr Count kFewThreads = 256;

CheckStatus grade(Count have, Count problem_below, Count warning_below) {
  if (have < problem_below) return CheckStatus::problem;
  return have < warning_below ? CheckStatus::warning : CheckStatus::ok;
}

Note more_memory(const HostFacts& facts, Bytes limit) {
  constexpr PlatformFix kRaise{"check-fix.memory", "check-fix.memory-docker", "check-fix.memory-kubernetes",
                               "check-fix.memory-slurm"};
  return {{kRaise.on(facts.run.platform), {{"gib", std::max<Count>(4, 2 * limit / kGiB)}}}};
}

Check check_memory(const HostFacts& facts) {
  const MemoryPool* host = find_pool(facts.usage, kHostPool);
  const MemoryPool* tightest = tightest_pool(facts.usage);
  if (host == nullptr || !host->limit || tightest == nullptr)
    return {"memory", CheckStatus::unknown, {"check.memory-unknown"}};
  Bytes limit = *host->limit;
  for (const auto& pool : facts.usage.memory) limit = std::min(limit, pool.limit.value_or(limit));
  const Bytes room = headroom(facts.usage, *tightest).value_or(0);
  const Bytes free = std::clamp<Bytes>(tightest->limit.value_or(limit) - tightest->used, 0, limit);

  const Message amount{limit < *host->limit ? "check.memory-cgroup" : "check.memory-host",
                       {{"free", Size{free}}, {"limit", Size{limit}}, {"machine", Size{*host->limit}}}};
  const Message swap{room > free ? "check.swap" : "check.no-swap", {{"swap", Size{room - free}}}};
  // Swap saves a job from being killed, but not from crawling.
  Check check{"memory", room < kLeastMemory ? CheckStatus::problem : grade(free, 0, kLittleMemory),
              joined(amount, swap)};
  if (check.status == CheckStatus::ok) return check;
  check.finding = joined(check.finding, {"check.memory-little"});
  check.fixes.push_back(tightest == host ? Note{{"check-fix.free-memory"}} : more_memory(facts, limit));
  return check;
}

Check check_locked_memory(const HostFacts& facts) {
  constexpr const char* kId = "locked-memory";
  if (!facts.limits) return {kId, CheckStatus::unknown, {"check.locked-unknown"}};
  const auto limit = facts.limits->locked_memory;
  if (!limit || facts.unbound_locking) return {kId, CheckStatus::ok, {"check.locked-unlimited"}};
  const auto saying = [&](const char* id) { return Message{id, {{"limit", Size{*limit}}}}; };
  if (!facts.infiniband) return {kId, CheckStatus::ok, saying("check.locked-unneeded")};
  if (*limit >= kLeastLocked) return {kId, CheckStatus::ok, saying("check.locked")};
  constexpr PlatformFix kLift{"check-fix.locked", "check-fix.locked-docker", "check-fix.locked-kubernetes",
                              "check-fix.locked-slurm"};
  return {kId, CheckStatus::problem, saying("check.locked-little"), {{{kLift.on(facts.run.platform)}}}};
}

Check check_descriptors(const HostFacts& facts) {
  constexpr const char* kId = "descriptors";
  if (!facts.limits || !facts.limits->open_files) return {kId, CheckStatus::unknown, {"check.files-unknown"}};
  const Count limit = *facts.limits->open_files;
  const Count wanted = std::max(kUsualFiles, kFilesPerWorker * facts.workers);
  const CheckStatus status = grade(limit, kFewestFiles, wanted);
  if (status == CheckStatus::ok) return {kId, status, {"check.files", {{"limit", limit}}}};

  constexpr PlatformFix kRaiseHard{"check-fix.files-hard", "check-fix.files-docker",
                                   "check-fix.files-kubernetes", "check-fix.files-slurm"};
  const Count ample = std::max(kAmpleFiles, wanted);
  const Count hard = facts.limits->open_files_hard.value_or(ample);
  const Message fix = hard >= wanted ? Message{"check-fix.files", {{"count", std::min(hard, ample)}}}
                                     : Message{kRaiseHard.on(facts.run.platform), {{"count", ample}}};
  return {kId, status, {"check.files-few", {{"limit", limit}, {"wanted", wanted}}}, {{fix}}};
}

Check check_threads(const HostFacts& facts) {
  constexpr const char* kId = "threads";
  if (!facts.limits || !facts.user_threads) return {kId, CheckStatus::unknown, {"check.threads-unknown"}};
  std::optional<TaskPool> pool = facts.usage.tasks;
  const auto own = facts.unbound_threads ? std::nullopt : facts.limits->processes;
  const bool by_user = own && (!pool || *own - *facts.user_threads < pool->limit - pool->used);
  if (by_user) pool = TaskPool{.limit = *own, .used = *facts.user_threads};
  if (!pool) return {kId, CheckStatus::ok, {"check.threads-unlimited"}};

  const Count room = std::max<Count>(0, pool->limit - pool->used);
  // OpenMP and BLAS start a thread for each core, in every process.
  const Count fewest = 16 + 4 * facts.workers;
  const Count wanted = std::max({kFewThreads, fewest, (facts.workers + 1) * facts.cores});
  Check check{
      kId,
      grade(room, fewest, wanted),
      {by_user ? "check.threads-user" : "check.threads-cgroup", {{"room", room}, {"limit", pool->limit}}}};
  if (check.status == CheckStatus::ok) return check;

  constexpr PlatformFix kUser{"check-fix.nproc", "check-fix.nproc-docker", "check-fix.nproc",
                              "check-fix.nproc-slurm"};
  constexpr PlatformFix kGroup{"check-fix.pids", "check-fix.pids-docker", "check-fix.pids-kubernetes",
                               "check-fix.pids-slurm"};
  const Count ample = std::max<Count>(4096, 2 * (pool->used + wanted));
  check.finding = joined(check.finding, {"check.threads-few", {{"wanted", wanted}}});
  check.fixes = {{{(by_user ? kUser : kGroup).on(facts.run.platform), {{"count", ample}}}},
                 {{"check-fix.fewer-threads"}}};
  return check;
}

}  // namespace

Checks check_limits(const HostFacts& facts) {
  return {check_memory(facts), check_locked_memory(facts), check_descriptors(facts), check_threads(facts)};
}

}  // namespace jobmedic
