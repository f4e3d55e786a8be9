#include "probe/threads/stack_copier.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "probe/threads/thread_files.h"

namespace jobmedic {
namespace {

constexpr int kAttempts = 3;

std::optional<RawThread> copy_blocked(ThreadKey key, const Memory& memory, const Mappings& mappings,
                                      Bytes longest) {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const auto before = read_thread_file(key, "syscall");
    const auto call = parse_blocked_call(before.value_or(""));
    if (!call || call->registers.sp == 0) continue;
    RawThread thread = copy_stack(key.tid, call->registers, memory, mappings, longest);
    // If it has moved meanwhile, the copy is torn.
    if (read_thread_file(key, "syscall") == before) return thread;
  }
  return std::nullopt;
}

}  // namespace

RawProcess copy_stacks(int pid, PythonReader* python, std::map<int, RawThread> stopped, Bytes& allowance) {
  const LiveMemory memory(pid);
  const Mappings mappings = read_mappings(pid);
  const ThreadList threads(pid);
  RawProcess process{.pid = pid,
                     .modules = modules_of(mappings, pid),
                     .python_module = python != nullptr ? python->module() : ""};
  allowance -= std::ssize(process.modules) * 512;
  for (const int tid : threads.tids()) {
    auto held = stopped.extract(tid);
    std::optional<RawThread> thread;
    if (held) {
      thread = std::move(held.mapped());
    } else if (allowance > 0) {
      thread = copy_blocked({pid, tid}, memory, mappings, std::min(allowance, kLongestStackCopy));
    }
    if (!thread) continue;
    allowance -= thread->size();
    process.threads.push_back(std::move(*thread));
  }
  PythonStacks stacks = threads.read_python(python);
  for (auto& thread : process.threads) thread.python = std::move(stacks[thread.tid]);
  return process;
}

std::vector<Address> read_register_set(int tid) {
  std::vector<Address> set(64);
  iovec space{set.data(), set.size() * sizeof(Address)};
  set.resize(::ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &space) == 0 ? space.iov_len / sizeof(Address) : 0);
  return set;
}

}  // namespace jobmedic
