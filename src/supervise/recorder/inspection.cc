#include "supervise/recorder/inspection.h"

#include <sys/stat.h>

#include "probe/process/process_tree.h"
#include "probe/ptrace/faults.h"
#include "probe/threads/stack_copier.h"
#include "probe/threads/surveyor.h"
#include "record/event_mask.h"
#include "stacks/core_file.h"
#include "supervise/helpers/native_stacks.h"

namespace jobmedic {
namespace {

constexpr Bytes kMostCopied = 256 * kMiB;

ProcessView read_threads(const CoreFile& core, RawProcess& raw) {
  std::vector<int> tids;
  tids.reserve(core.threads.size());
  for (const auto& [tid, registers] : core.threads) tids.push_back(tid);
  PythonStacks python;
  if (auto interpreter = PythonFinder().find(core.modules, core)) {
    raw.python_module = interpreter->module;
    python = PythonReader(std::move(*interpreter), core).read(core, tids);
  }
  ProcessView view{.id = kRootProcess, .pid = core.pid};
  Bytes allowance = kMostCopied;
  for (const auto& [tid, registers] : core.threads) {
    view.threads.push_back({.tid = tid, .stack = python[tid].frames()});
    RawThread& thread = raw.threads.emplace_back(
        copy_stack(tid, registers, core, core.mappings, std::min(allowance, kLongestStackCopy)));
    allowance -= thread.size();
    thread.python = std::move(python[tid]);
  }
  // The core was written after any handler had run.
  raw.threads.front().crashed = true;
  copy_interrupted_stack(raw.threads.front(), core, core.mappings);
  return view;
}

Timeline read_core(const std::string& path) {
  const CoreFile core(path);
  struct stat file{};
  ::stat(path.c_str(), &file);
  Timeline timeline{.run = {.id = printable(base_name(path)),
                            .since_epoch = std::chrono::seconds(file.st_mtime),
                            .command = core.command}};
  timeline.apply(ProcessSeen{.id = kRootProcess, .pid = core.pid, .command = timeline.run.command});
  if (core.truncated) timeline.apply(Gap{"gap.core-truncated", ""});
  if (!core.lost_modules.empty()) timeline.apply(Gap{"gap.core-file-changed", core.lost_modules.front()});

  RawProcess raw{.pid = core.pid, .modules = core.modules};
  ProcessView view = read_threads(core, raw);
  if (!add_native_stacks({&raw, 1}, {&view, 1})) timeline.apply(Gap{"gap.native-failed", ""});
  if (is_one_of(core.signal.si_signo, {0, SIGSTOP})) {
    timeline.apply(Survey{.processes = {std::move(view)}});
    return timeline;
  }
  const auto& [tid, registers] = core.threads.front();
  Crash crash = describe_signal(core.signal, core.pid, tid, registers, core, core.mappings);
  crash.process = std::move(view);
  timeline.apply(ProcessEnded{.id = kRootProcess, .signal = crash.signal});
  timeline.apply(std::move(crash));
  return timeline;
}

}  // namespace

int parent_of(int pid) {
  return parse_stat(read_thread_file({pid, pid}, "stat").value_or("")).value_or(ProcStat{}).parent_pid;
}

Timeline inspect_tree(int pid, bool native) {
  const Cgroups cgroups;
  SecretMask mask;
  ProcessTree tree(cgroups, mask);
  Events events;
  tree.add_running(pid, 0ms, events);
  tree.bury_zombies(0ms, events);
  Pythons pythons;
  Survey survey = Surveyor(pythons, {parent_of(pid)}).look(tree.subjects(), 0ms);
  if (native) {
    std::vector<RawProcess> raw;
    Bytes allowance = kMostCopied;
    for (const auto& subject : tree.subjects())
      raw.push_back(copy_stacks(subject.pid, pythons.reader(subject, 0ms), {}, allowance));
    if (!add_native_stacks(raw, survey.processes)) survey.gaps.push_back({"gap.native-failed", ""});
  }
  events.emplace_back(std::move(survey));
  Timeline timeline;
  for (auto& event : events) timeline.apply(std::move(event));
  mask_timeline(timeline, mask);
  return timeline;
}

Timeline inspect_core(const std::string& path) {
  Timeline timeline = read_core(path);
  SecretMask mask;
  mask_timeline(timeline, mask);
  return timeline;
}

}  // namespace jobmedic
