// The kernel knows only a futex's address. What kind of thing lies there shows in glibc's memory around it.

#include <fmt/core.h>
#include <linux/futex.h>

#include <algorithm>

#include "probe/threads/waits.h"

namespace jobmedic {
namespace {

constexpr int kLargestTid = 4 * 1024 * 1024;
constexpr int kContended = 2;

// The start of a pthread_mutex_t.
struct Mutex {
  int word;
  int recursions;
  int owner;
  int users;
};

// The start of a sem_t, which CPython builds its locks from.
struct Semaphore {
  int value;
  int waiters;
};

std::optional<int> mutex_owner(const Memory& memory, Address futex) {
  const auto mutex = memory.value<Mutex>(futex);
  const bool plausible = mutex && mutex->word == kContended && mutex->owner > 0 &&
                         mutex->owner <= kLargestTid && mutex->users > 0 && mutex->users < 4096;
  return plausible ? std::optional(mutex->owner) : std::nullopt;
}

// A robust mutex keeps its owner in the futex word too, beside a bit for the waiters.
std::optional<int> shared_mutex_owner(const Memory& memory, Address futex, int expected) {
  if (expected == kContended) return mutex_owner(memory, futex);
  const auto mutex =
      (static_cast<unsigned>(expected) & FUTEX_WAITERS) != 0 ? memory.value<Mutex>(futex) : std::nullopt;
  return mutex && mutex->owner > 0 && mutex->owner == (expected & FUTEX_TID_MASK)
             ? std::optional(mutex->owner)
             : std::nullopt;
}

// Only its owner may unlock it. In a container, the owner's id means nothing to us.
void name_shared_owner(const Waiter& waiter, int owner, Wait& wait) {
  if (waiter.threads->is_in_container()) return;
  const auto status = read_thread_file({owner, owner}, "status").value_or("");
  const bool is_alive = !status.empty() && !contains(status, "(zombie)");
  wait.kind = WaitKind::mutex;
  wait.shared = true;
  wait.owner = owner;
  wait.peers.clear();
  Wait of_owner;
  if (is_alive)
    waiter.holdings->add_process(static_cast<int>(keyed_number(status, "Tgid").value_or(owner)), of_owner);
  // What anyone can map may be held from another container.
  wait.outside = is_alive ? of_owner.outside : wait.outside;
}

bool is_semaphore(const Memory& memory, Address futex) {
  const auto semaphore = futex % 8 == 0 ? memory.value<Semaphore>(futex) : std::nullopt;
  return semaphore && semaphore->value == 0 && semaphore->waiters > 0 && semaphore->waiters < 4096;
}

// The start of a Python lock object, up to 3.12.
struct LockObject {
  Address references;
  Address type;
  Address semaphore;
};

// The waiting call keeps a pointer to the lock's object on its stack. If the process made that lock after the
// fork, the parent has something else there.
std::optional<bool> is_in_parent(const Waiter& waiter, const BlockedCall& call) {
  constexpr Address kStackWords = 128;
  constexpr Address kMostReferences = 1U << 20U;
  if (!waiter.forked_from) return std::nullopt;
  const LiveMemory own(waiter.key.pid);
  const LiveMemory parent(*waiter.forked_from);
  if (parent.is_denied()) return std::nullopt;
  const Address futex = call.arguments[0];
  for (Address word = 0; word < kStackWords; ++word) {
    const Address object = own.value<Address>(call.registers.sp + word * sizeof(Address)).value_or(0);
    const auto ours = object - call.registers.sp > 64 * kKiB ? own.value<LockObject>(object) : std::nullopt;
    if (!ours || ours->semaphore != futex || ours->references > kMostReferences) continue;
    const auto theirs = parent.value<LockObject>(object);
    return theirs && theirs->type == ours->type && theirs->semaphore == futex && !is_semaphore(parent, futex);
  }
  return std::nullopt;
}

// Python's joins, events and queues are all locks underneath, so the calling function tells them apart.
WaitKind kind_of_python_wait(const Frame& frame) {
  const auto file = base_name(frame.file);
  const std::string_view function = frame.function;
  if (!frame.is_in_library()) return WaitKind::lock;
  if (file == "threading.py" &&
      is_one_of<std::string_view>(function, {"join", "_wait_for_tstate_lock", "_shutdown"}))
    return WaitKind::thread;
  const bool for_work =
      is_one_of<std::string_view>(function, {"wait", "get", "_worker", "_handle_tasks", "worker"});
  return for_work ? WaitKind::condition : WaitKind::lock;
}

}  // namespace

Wait decode_futex(const Waiter& waiter, const BlockedCall& call) {
  const int pid = waiter.key.pid;
  const Address futex = call.arguments[0];
  const auto operation = static_cast<int>(call.arguments[1]);
  const auto expected = static_cast<int>(call.arguments[2]);
  const bool is_private = (operation & FUTEX_PRIVATE_FLAG) != 0;
  Wait wait{.kind = WaitKind::condition, .object = fmt::format("{}@{:x}", pid, futex)};

  const Mapping* shared = is_private ? nullptr : mapping_at(waiter.holdings->shared_mappings(pid), futex);
  // The kernel clears a thread's id when it ends, and pthread_join waits for that.
  if (const auto joined = waiter.threads->from_own_id(expected);
      joined && !is_private && shared == nullptr && joined != waiter.key.tid) {
    wait.kind = WaitKind::thread;
    wait.owner = joined;
    return wait;
  }
  if (shared != nullptr) {
    wait = {.kind = WaitKind::semaphore,
            .object = fmt::format("{}@{:x}", shared->file_id, futex - shared->start + shared->offset)};
    waiter.holdings->add_sharers(*shared, wait);
    const bool is_plain_wait = (operation & FUTEX_CMD_MASK) == FUTEX_WAIT;
    if (const auto owner =
            is_plain_wait ? shared_mutex_owner(LiveMemory(pid), futex, expected) : std::nullopt)
      name_shared_owner(waiter, *owner, wait);
    return wait;
  }

  const LiveMemory memory(pid);
  const auto stack = waiter.stacks->find(waiter.key.tid);
  if (waiter.python != nullptr && waiter.python->is_gil(futex)) {
    const auto holder =
        std::ranges::find_if(*waiter.stacks, [](const auto& entry) { return entry.second.had_gil_last; });
    wait.kind = WaitKind::gil;
    if (holder != waiter.stacks->end() && holder != stack) wait.owner = holder->first;
    wait.outside = !wait.owner;
  } else if ((operation & FUTEX_CMD_MASK) == FUTEX_WAIT && expected == kContended) {
    // The locks inside malloc and stdio name no owner.
    if (const auto owner = mutex_owner(memory, futex))
      wait.owner = waiter.threads->from_own_id(*owner).value_or(*owner);
    wait.kind = wait.owner ? WaitKind::mutex : WaitKind::lock;
  } else if (stack != waiter.stacks->end() && is_semaphore(memory, futex)) {
    wait.kind = kind_of_python_wait(stack->second.runs.back().back());
    if (wait.kind == WaitKind::lock) wait.in_parent = is_in_parent(waiter, call);
  } else {
    wait.native = true;
  }
  if (!wait.owner) wait.peers = {pid};
  return wait;
}

}  // namespace jobmedic
