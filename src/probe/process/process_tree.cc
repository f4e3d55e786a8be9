#include "probe/process/process_tree.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "probe/process/roles.h"
#include "probe/threads/thread_files.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostMembers = 4096;
constexpr std::size_t kMostInSample = 32;
constexpr std::size_t kLongestCommand = 4096;
constexpr Millis kYouth = 500ms;
constexpr Millis kLongestReview = 30s;

Words bounded(Words command) {
  std::size_t left = kLongestCommand;
  for (std::size_t i = 0; i < command.size(); ++i) {
    command[i] = shorten(command[i], std::max<std::size_t>(left / 2, 8));
    if (command[i].size() >= left) {
      command.resize(i + 1);
    } else {
      left -= command[i].size() + 1;
    }
  }
  return command;
}

void note_address_space(const Rlimits& limits, const Usage& usage, Sample& sample) {
  if (!limits.address_space) return;
  MemoryPool pool{.name = std::string(kAddressSpacePool),
                  .limit = limits.address_space,
                  .used = usage.address_space,
                  .swap_left = 0};
  if (sample.memory.empty() || headroom(sample, pool) < headroom(sample, sample.memory.front()))
    sample.memory = {std::move(pool)};
}

bool has_worked(const Usage& before, const Usage& now) {
  return now.cpu > before.cpu || now.read > before.read;
}

bool is_worker_by_fork_alone(const ProcessSeen& seen, std::string_view name) {
  return seen.role == Role::worker && role_of(seen, name, true, nullptr) != Role::worker;
}

}  // namespace

ProcessEnded end_of(ProcessId id, int wait_status, Millis time, Millis last_seen) {
  ProcessEnded end{.time = time, .id = id, .last_seen = last_seen};
  if (wait_status == kStatusUnknown) return end;
  if (WIFSIGNALED(wait_status)) end.signal = WTERMSIG(wait_status);
  if (WIFEXITED(wait_status)) end.exit_code = WEXITSTATUS(wait_status);
  return end;
}

ProcessTree::ProcessTree(const Cgroups& cgroups, SecretMask& mask)
    : cgroups_(&cgroups), mask_(&mask), root_cgroups_(read_file("/proc/self/cgroup").value_or("")) {}

void ProcessTree::add_root(int pid, const Words& command, Millis now, Events& events) {
  // The job starts with our cgroup and limits.
  ProcessSeen seen{.time = now,
                   .id = last_id_ = kRootProcess,
                   .pid = pid,
                   .command = bounded(command),
                   .cgroup = cgroups_->memory_group(root_cgroups_),
                   .limits = parse_limits(read_file("/proc/self/limits").value_or(""))};
  seen.role = role_of(seen, "", true, nullptr);
  events.emplace_back(seen);
  auto handle = can_see_ ? ProcessHandle::open(pid) : std::nullopt;
  members_.emplace(pid, Member{.handle = std::move(handle), .seen = std::move(seen), .last_seen = now});
}

void ProcessTree::discover(Millis now, Events& events) {
  if (!can_see_) return;
  // A new process may be gone before we can open it, and its children are ours all the same.
  std::set<int> ours{::getpid()};
  for (const auto& [pid, parent_pid] : new_processes_.search()) {
    const auto parent = members_.find(parent_pid);
    if ((parent == members_.end() && !ours.contains(parent_pid)) || members_.contains(pid)) continue;
    if (parent_pid == ::getpid() && own_children_.contains(pid)) continue;
    ours.insert(pid);
    if (members_.size() >= kMostMembers) {
      events.emplace_back(Gap{"gap.too-many-processes", std::to_string(kMostMembers)});
      return;
    }
    take_in(pid, parent_pid, now, events);
  }
}

ProcessSeen ProcessTree::newcomer(int pid, int parent_pid, Millis now) {
  ProcessSeen seen{.time = now, .id = ++last_id_, .pid = pid};
  if (const auto parent = members_.find(parent_pid); parent != members_.end()) {
    const ProcessSeen& above = parent->second.seen;
    seen.parent = is_fork_server(above) ? above.parent.value_or(above.id) : above.id;
    seen.cgroup = above.cgroup;
  }
  return seen;
}

void ProcessTree::take_in(int pid, int parent_pid, Millis now, Events& events) {
  auto handle = ProcessHandle::open(pid);
  const auto stat = handle ? handle->stat() : std::nullopt;
  if (!stat || pid == ::getpid() ||
      (parent_pid == ::getpid() && is_one_of<std::string_view>(stat->name, {kStacksHelper, kObjectsHelper})))
    return;
  ProcessSeen seen = newcomer(pid, parent_pid, now);
  seen.command = {stat->name};
  // One that is dying has no command line left, but a forked one had its parent's.
  if (const auto parent = members_.find(parent_pid); parent != members_.end() && !stat->exec_since_fork) {
    seen.command = parent->second.seen.command;
    seen.rank = parent->second.seen.rank;
    seen.role = role_of(seen, stat->name, false, &parent->second.seen);
  }
  Member member{.handle = std::move(handle), .seen = seen, .last_seen = now};
  review(member, *stat, now, events);
  if (member.seen == seen) events.emplace_back(std::move(seen));
  members_.emplace(pid, std::move(member));
}

void ProcessTree::add_running(int pid, Millis now, Events& events) {
  if (!can_see_) throw Error("/proc is missing, or belongs to another pid namespace");
  const auto status = read_file(fmt::format("/proc/{}/status", pid), kLongestStatus);
  if (status && keyed_number(*status, "Tgid") != pid)
    throw Error(
        fmt::format("{} is a thread; its process is {}", pid, keyed_number(*status, "Tgid").value_or(0)));
  take_in(pid, 0, now, events);
  if (members_.empty()) throw Error(fmt::format("there is no process {}", pid));
  new_processes_.forget_all();
  discover(now, events);
}

ProcessId ProcessTree::add_traced(int pid, int parent_pid, const Words& command, Millis now, Events& events) {
  Words masked = bounded(mask_->mask_command(command));
  if (const auto known = members_.find(pid); known != members_.end()) {
    Member& member = known->second;
    if (!masked.empty() && !member.settled && is_worker_by_fork_alone(member.seen, member.name)) {
      member.settled = masked == member.seen.command;
      if (!member.settled) recast(member, std::move(masked), events);
    }
    return member.seen.id;
  }
  ProcessSeen seen = newcomer(pid, parent_pid, now);
  seen.command = std::move(masked);
  const auto parent = members_.find(parent_pid);
  const ProcessSeen* above = parent != members_.end() ? &parent->second.seen : nullptr;
  seen.role = role_of(seen, "", above == nullptr || above->command != seen.command, above);
  events.emplace_back(seen);
  return members_.emplace(pid, Member{.seen = std::move(seen), .last_seen = now}).first->second.seen.id;
}

// Reads what seldom changes: often at first, when a process sets itself up, then rarely.
void ProcessTree::review(Member& member, const ProcStat& stat, Millis now, Events& events) {
  member.settled = member.settled || has_settled(stat, member.usage, now - member.seen.time);
  const bool replaced = stat.image != member.image || stat.name != member.name;
  if (!member.handle || stat.address_space == 0 || (!replaced && now < member.next_review)) return;
  member.image = stat.image;
  member.name = stat.name;
  member.next_review = now + std::clamp((now - member.seen.time) / 2, 20ms, kLongestReview);

  ProcessSeen seen = member.seen;
  if (replaced) identify(seen, *member.handle, stat);
  if (const auto limits = member.handle->read("limits"); limits && !limits->empty())
    seen.limits = parse_limits(*limits);
  if (const auto groups = member.handle->read("cgroup")) {
    seen.cgroup = cgroups_->memory_group(*groups);
    if (seen.id == kRootProcess) root_cgroups_ = *groups;
  }
  // An exiting process shows the root cgroup.
  const auto after = member.handle->stat();
  if (!after || after->address_space == 0 || seen == member.seen) return;
  member.seen = seen;
  events.emplace_back(std::move(seen));
}

void ProcessTree::identify(ProcessSeen& seen, const ProcessHandle& handle, const ProcStat& stat) {
  // A script may export a secret of its own, so learn these before masking the command.
  const auto environment = handle.read("environ").value_or("");
  const Environment variables = parse_environment(environment);
  for (const auto& [name, value] : variables) mask_->learn_variable(name, value);
  const bool promoted = seen.role == Role::rank && !seen.world_size && !rank_in_environment(variables);
  if (!environment.empty() && !promoted) {
    seen.rank = rank_in_environment(variables);
    seen.world_size = seen.rank ? world_size_in_environment(variables) : std::nullopt;
  }
  const auto raw = handle.read("cmdline").value_or("");
  if (const auto words = split(raw, '\0'); !words.empty()) {
    seen.command = bounded(mask_->mask_command({words.begin(), words.end()}));
  }
  seen.buffers_output = buffers_output(seen.command, variables, descriptor_target(seen.pid, STDOUT_FILENO));
  const auto parent = members_.find(stat.parent_pid);
  const ProcessSeen* above = parent == members_.end() ? nullptr : &parent->second.seen;
  if (!promoted) seen.role = role_of(seen, stat.name, stat.exec_since_fork, above);
  if (!seen.rank && seen.role == Role::worker && above != nullptr) seen.rank = above->rank;
}

// Every subprocess begins as a fork, and may end before we have seen it call exec.
void ProcessTree::review_dead_worker(Member& member, const ProcessEnded& end, Events& events) const {
  if (!member.handle || !is_worker_by_fork_alone(member.seen, member.name)) return;
  const auto zombie = member.handle->stat();
  // One that was killed did not fail by itself, and a worker may run out of memory in its first moments.
  // Its pool then ends the others.
  const bool in_doubt = !zombie && !member.settled && end.signal != SIGKILL && end.signal != SIGTERM;
  if (zombie && zombie->exec_since_fork) {
    recast(member, {zombie->name}, events);
  } else if (failed_to_exec(end, end.time - member.seen.time) || in_doubt) {
    recast(member, {}, events);
  }
}

// For a child that was taken for a worker. Without a command, nothing is known of what it was to run.
void ProcessTree::recast(Member& member, Words command, Events& events) const {
  ProcessSeen& seen = member.seen;
  seen.command = std::move(command);
  seen.role =
      seen.command.empty() ? Role::helper : role_of(seen, "", true, seen_with_id(seen.parent.value_or(0)));
  events.emplace_back(seen);
}

const ProcessSeen* ProcessTree::seen_with_id(ProcessId id) const {
  const auto found = std::ranges::find(members_, id, [](const auto& entry) { return entry.second.seen.id; });
  return found != members_.end() ? &found->second.seen : nullptr;
}

void ProcessTree::promote_to_rank(int pid, int rank, Events& events) {
  const auto member = members_.find(pid);
  if (member == members_.end()) return;
  ProcessSeen& seen = member->second.seen;
  seen.role = Role::rank;
  seen.rank = rank;
  seen.world_size.reset();
  events.emplace_back(seen);
}

void ProcessTree::revisit_young(Millis now, Events& events) {
  for (auto& [pid, member] : members_) {
    const bool young = now - member.seen.time < kYouth ||
                       (!member.settled && is_worker_by_fork_alone(member.seen, member.name));
    const auto stat = member.handle && young ? member.handle->stat() : std::nullopt;
    if (stat) review(member, *stat, now, events);
  }
}

std::vector<Reaped> ProcessTree::find_dead(const std::vector<int>& suspects) {
  std::vector<Reaped> dead;
  for (const auto& [pid, member] : members_) {
    if (!member.handle) continue;
    const int descriptor = member.handle->end_descriptor();
    if (descriptor >= 0 ? std::ranges::find(suspects, descriptor) == suspects.end()
                        : member.handle->resident() > 0)
      continue;
    const auto stat = member.handle->stat();
    if (stat && !stat->is_dead() && descriptor < 0) continue;
    const auto status = stat ? stat->wait_status : member.handle->wait_status_after_reaping();
    dead.push_back({.pid = pid, .wait_status = status.value_or(kStatusUnknown)});
  }
  return dead;
}

void ProcessTree::bury(const Reaped& dead, Millis now, Events& events) {
  const auto found = members_.find(dead.pid);
  if (found == members_.end()) return;
  Member& member = found->second;
  ProcessEnded end = end_of(member.seen.id, dead.wait_status, now, member.last_seen);
  end.last_usage = member.usage;
  review_dead_worker(member, end, events);
  events.emplace_back(end);
  members_.erase(found);
}

void ProcessTree::bury_zombies(Millis now, Events& events) {
  std::vector<int> suspects;
  for (const auto& [pid, member] : members_) {
    const auto stat = member.handle ? member.handle->stat() : std::nullopt;
    if (member.handle && (!stat || stat->is_dead())) suspects.push_back(member.handle->end_descriptor());
  }
  for (const auto& dead : find_dead(suspects)) bury(dead, now, events);
}

void ProcessTree::distrust_limits() {
  for (auto& [pid, member] : members_) member.next_review = {};
}

void ProcessTree::measure(Sample& sample, Events& events) {
  // A script's shell goes on waiting while its program is suspended.
  std::set<bool> programs_stopped;
  bool suspended = false;
  for (auto& [pid, member] : members_) {
    const auto stat = member.handle ? member.handle->stat() : std::nullopt;
    auto usage = stat ? member.handle->usage(*stat) : std::nullopt;
    if (!usage) continue;
    review(member, *stat, sample.time, events);
    usage->id = member.seen.id;
    job_cpu_ += usage->cpu - (member.usage ? member.usage->cpu : 0ms);
    if (!member.usage || has_worked(*member.usage, *usage)) last_working_ = sample.time;
    const bool stopped = stat->is_stopped() && !is_held_by_us({pid, pid}, *stat);
    suspended = suspended || (stopped && member.seen.id == kRootProcess);
    if (is_one_of(member.seen.role, {Role::main, Role::rank})) programs_stopped.insert(stopped);
    member.usage = usage;
    member.last_seen = sample.time;
    sample.job_memory += usage->memory;
    sample.thread_count += usage->threads;
    sample.processes.push_back(*usage);
    note_address_space(member.seen.limits, *usage, sample);
  }
  suspended = suspended || programs_stopped == std::set{true};
  // It may have been resumed only a moment ago.
  if (std::exchange(was_suspended_, suspended) || suspended) last_suspended_ = sample.time;
  sample.process_count = std::ssize(sample.processes);
  std::ranges::stable_sort(sample.processes, std::greater{}, &Usage::memory);
  sample.processes.resize(std::min(sample.processes.size(), kMostInSample));
  sample.processes.shrink_to_fit();
  sample.job_cpu = job_cpu_;
  sample.last_working = last_working_;
  sample.last_suspended = last_suspended_;
}

std::vector<Subject> ProcessTree::subjects() const {
  std::vector<Subject> all;
  for (const auto& [pid, member] : members_) {
    if (member.handle) all.push_back({member.seen.id, pid});
  }
  std::ranges::sort(all, {}, &Subject::id);
  return all;
}

bool ProcessTree::has_one_exiting() const {
  return std::ranges::any_of(members_, [](const auto& entry) {
    return entry.second.handle && entry.second.handle->resident().value_or(0) == 0;
  });
}

Bytes ProcessTree::resident() const {
  Bytes total = 0;
  for (const auto& [pid, member] : members_) {
    if (member.handle) total += member.handle->resident().value_or(0);
  }
  return total;
}

std::set<std::string> ProcessTree::memory_groups() const {
  std::set<std::string> groups{cgroups_->memory_group(root_cgroups_)};
  for (const auto& [pid, member] : members_) groups.insert(member.seen.cgroup);
  groups.erase("");
  return groups;
}

std::vector<int> ProcessTree::end_descriptors() const {
  std::vector<int> descriptors;
  for (const auto& [pid, member] : members_) {
    if (member.handle && member.handle->end_descriptor() >= 0)
      descriptors.push_back(member.handle->end_descriptor());
  }
  return descriptors;
}

void ProcessTree::signal_all(int signal) const {
  for (const auto& [pid, member] : members_) {
    if (member.handle) {
      member.handle->send_signal(signal);
    } else {
      ::kill(pid, signal);
    }
  }
}

}  // namespace jobmedic
