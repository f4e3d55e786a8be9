// Shared memory, disks, descriptors and threads.

#include <algorithm>
#include <csignal>

#include "diagnose/advice/accounts.h"
#include "diagnose/advice/phrases.h"
#include "diagnose/job/settings_in_force.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr Count kRaisedBy = 4;  // times the limit that was reached
constexpr Count kUsualOpenFiles = 1024;

Note describe_volume(const Volume& volume) {
  return {{volume.free_inodes == 0 ? "volume.no-inodes" : "volume.free",
           {{"mount", volume.mount}, {"free", Size{volume.free}}, {"size", Size{volume.size}}}}};
}

Verdict shared_memory_full(const Job& job, const Death& death, const Volume* volume) {
  const Timeline& timeline = job.timeline;
  Verdict verdict{.summary = {"summary.shm-full", {{"who", who(death.process)}}}};
  if (volume != nullptr) {
    verdict.evidence.push_back(
        is_full(*volume)
            ? describe_volume(*volume)
            : Note{{"volume.too-small", {{"size", Size{volume->size}}, {"free", Size{volume->free}}}}});
  }
  const Count gibibytes = std::max<Count>(1, volume != nullptr ? volume->size * 2 / kGiB : 1);
  const char* id = timeline.run.platform == Platform::kubernetes ? "fix.shm-kubernetes" : "fix.shm";
  verdict.fixes.push_back(
      {{timeline.run.platform == Platform::container ? "fix.shm-docker" : id, {{"gib", gibibytes}}}});
  const auto workers = SettingsInForce(job, death.process).find(Knob::workers);
  verdict.fixes.push_back(workers && workers->value > 0 ? change_advice(*workers, 0)
                                                        : advice("fix.no-workers"));
  return verdict;
}

Verdict disk_full(const Death& death, const Volume* volume) {
  Verdict verdict{.summary = {"summary.some-disk-full", {{"who", who(death.process)}}}};
  if (volume == nullptr) {
    verdict.fixes.push_back(advice("fix.find-full-disk"));
    return verdict;
  }
  verdict.summary = {"summary.disk-full", {{"who", who(death.process)}, {"mount", volume->mount}}};
  verdict.evidence.push_back(describe_volume(*volume));
  verdict.fixes.push_back(
      {{volume->free_inodes == 0 ? "fix.free-inodes" : "fix.free-space", {{"mount", volume->mount}}}});
  return verdict;
}

Verdict with_its_sign(const Finding& finding, Verdict verdict) {
  const Death& death = death_of(finding);
  if (finding.match != nullptr) {
    add_error(*finding.match, death, verdict);
    return verdict;
  }
  verdict.evidence.insert(verdict.evidence.begin(), how_it_ended(death));
  if (death.end.signal == SIGBUS) {
    const auto* full = finding.as<FullVolume>();
    std::string file = death.crash != nullptr ? death.crash->mapping : "";
    for (const Trait& trait : finding.job->timeline.traits) {
      if (file.empty() && trait.kind == TraitKind::maps && full != nullptr && full->volume != nullptr &&
          is_within(trait.name, full->volume->mount))
        file = trait.name;
    }
    verdict.evidence.push_back({{file.empty() ? "evidence.sigbus" : "evidence.sigbus-in", {{"file", file}}}});
  }
  add_command(death, verdict);
  return verdict;
}

}  // namespace

Verdict account_of(const Finding& finding, const FullVolume& facts) {
  const Death& death = death_of(finding);
  return with_its_sign(finding, facts.is_shared_memory ? shared_memory_full(*finding.job, death, facts.volume)
                                                       : disk_full(death, facts.volume));
}

Verdict account_of(const Finding& /*finding*/, const FailedVolume& facts) {
  const VolumeFailure& failure = *facts.failure;
  const auto about_it = [&](const char* id) {
    return Message{id, {{"mount", failure.mount}, {"error", failure.error}}};
  };
  return {
      .summary = about_it("storage.failed"),
      .evidence = {{about_it(failure.error.empty() ? "storage.unmounted" : "storage.refuses"), failure.time}},
      .fixes = {{about_it("fix.mount-again")}, advice("fix.local-copy")},
      .identity = {failure.mount}};
}

Verdict account_of(const Finding& finding, const DescriptorShortage& facts) {
  Verdict verdict{.summary = {"summary.fd-limit", {{"who", who(death_of(finding).process)}}}};
  const Count soft = facts.limits.open_files.value_or(kUsualOpenFiles);
  if (facts.process != nullptr) {
    verdict.evidence.push_back(
        {{"descriptors.open", {{"who", who(facts.process->seen)}, {"open", facts.open}, {"limit", soft}}}});
  } else if (facts.limits.open_files) {
    verdict.evidence.push_back({{"descriptors.limit", {{"limit", soft}}}});
  }
  const Count wanted = std::max(soft * kRaisedBy, kAmpleUlimit);
  const Count allowed = std::min(wanted, facts.limits.open_files_hard.value_or(wanted));
  verdict.fixes.push_back(allowed > soft ? Note{{"fix.ulimit-n", {{"count", allowed}}}}
                                         : Note{{"fix.hard-fd-limit", {{"limit", soft}, {"count", wanted}}}});
  verdict.fixes.push_back(advice("fix.close-files"));
  return with_its_sign(finding, std::move(verdict));
}

Verdict account_of(const Finding& finding, const ThreadShortage& facts) {
  const Death& death = death_of(finding);
  Verdict verdict{.summary = {"summary.thread-limit", {{"who", who(death.process)}}}};
  const Rlimits& limits = death.process.limits;
  if (const TaskPool* pool = facts.pool) {
    verdict.evidence.push_back({{"threads.cgroup", {{"cgroup", pool->name}, {"limit", pool->limit}}}});
    verdict.fixes.push_back({{"fix.pids-limit", {{"count", pool->limit * kRaisedBy}}}});
  } else if (limits.processes) {
    verdict.evidence.push_back(
        {{"threads.rlimit", {{"limit", *limits.processes}, {"threads", facts.threads}}}});
    verdict.fixes.push_back({{"fix.ulimit-u", {{"count", *limits.processes * kRaisedBy}}}});
  }
  if (limits.address_space) {
    verdict.evidence.push_back({{"threads.stacks", {{"limit", Size{*limits.address_space}}}}});
    verdict.fixes.push_back({{"fix.or-lift-ulimit", {{"flag", std::string("-v")}}}});
  }
  if (const auto threads = SettingsInForce(*finding.job, death.process).find(Knob::threads);
      threads && threads->value > 1)
    verdict.fixes.push_back(change_advice(*threads, 1));
  verdict.fixes.push_back(advice("fix.fewer-threads"));
  return with_its_sign(finding, std::move(verdict));
}

}  // namespace jobmedic
