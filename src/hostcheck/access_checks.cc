// What jobmedic will be allowed to see. None of it harms a job, so none of it is a problem.

#include "hostcheck/host_checks.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

Check check_ptrace(const HostFacts& facts) {
  constexpr const char* kId = "ptrace";
  const Access& access = facts.access;
  const Count scope = access.yama_scope.value_or(0);
  if (!access.traces_children) return {kId, CheckStatus::unknown, {"check.ptrace-unknown"}};
  if (*access.traces_children) {
    // Scope 1 is the default of many distributions.
    return {kId,
            CheckStatus::ok,
            {scope > 0 && !access.traces_anyone ? "check.ptrace-children" : "check.ptrace"}};
  }
  if (scope >= 3 || (scope == 2 && !access.traces_anyone)) {
    return {kId,
            CheckStatus::warning,
            {"check.ptrace-yama", {{"scope", scope}}},
            {{{scope == 2 ? "check-fix.yama" : "check-fix.yama-locked"}}}};
  }
  constexpr PlatformFix kAllow{"check-fix.ptrace", "check-fix.ptrace-docker", "check-fix.ptrace-kubernetes",
                               "check-fix.ptrace"};
  return {kId, CheckStatus::warning, {"check.ptrace-denied"}, {{{kAllow.on(facts.run.platform)}}}};
}

Check check_proc(const Access& access) {
  if (!access.has_proc) return {"proc", CheckStatus::warning, {"check.proc-absent"}, {{{"check-fix.proc"}}}};
  return {"proc",
          CheckStatus::ok,
          {access.hides_pids && !access.traces_anyone ? "check.proc-own" : "check.proc"}};
}

Check check_oom_counter(const HostFacts& facts) {
  constexpr const char* kId = "oom-counter";
  const MemoryPool* host = find_pool(facts.usage, kHostPool);
  if (std::ranges::any_of(facts.usage.memory,
                          [](const MemoryPool& pool) { return pool.name != kHostPool && pool.oom_kills; }))
    return {kId, CheckStatus::ok, {"check.oom-cgroup"}};
  if (host != nullptr && host->oom_kills) return {kId, CheckStatus::ok, {"check.oom-host"}};
  return {kId, CheckStatus::warning, {"check.oom-uncounted"}, {{{"check-fix.oom"}}}};
}

}  // namespace

Checks check_access(const HostFacts& facts) {
  return {check_ptrace(facts), check_proc(facts.access), check_oom_counter(facts)};
}

}  // namespace jobmedic
