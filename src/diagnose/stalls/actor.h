#pragma once

// What one thread's wait and stack say about it.

#include <span>

#include "record/events.h"

namespace jobmedic {

struct Actor {
  const ProcessSeen* process = nullptr;
  const ProcessView* view = nullptr;
  const ThreadView* thread = nullptr;
  bool beside_python = false;  // it runs no Python code, in a process that does

  [[nodiscard]] const Wait& wait() const { return thread->wait; }
  [[nodiscard]] bool waits_for(std::initializer_list<WaitKind> kinds) const {
    return is_one_of(wait().kind, kinds);
  }
  [[nodiscard]] std::span<const Frame> stack() const { return since_fork(thread->stack); }
  [[nodiscard]] CallSample calls() const { return thread->calls.value_or(CallSample{}); }
  [[nodiscard]] bool is_main() const { return thread->tid == view->pid; }

  // The main thread of a program or a rank, and so not of a shell, a launcher or a worker.
  [[nodiscard]] bool leads() const { return is_main() && is_one_of(process->role, {Role::main, Role::rank}); }

  [[nodiscard]] bool is_working() const { return thread->watched > 0ms && thread->calm == 0ms; }

  // It keeps waking, and going back to the same line.
  [[nodiscard]] bool polls() const { return wait().timed && thread->wakes >= 2; }

  // Its deciding frame; while it is busy, the function that it never leaves. Null without frames.
  [[nodiscard]] const Frame* place() const;

  [[nodiscard]] bool runs_own_code() const;

  // A library's loop that wakes only to check on something, or to serve the job's other processes.
  [[nodiscard]] bool is_routine() const;

  // An installed package's own thread between two of its rounds, as of an experiment tracker.
  [[nodiscard]] bool is_in_background() const;

  // A thread that belongs to a native library or an installed package, whatever it is doing.
  [[nodiscard]] bool is_bystander() const;

  // Its wait is one that the job's code asked for, and not one deep inside a pool, a loader or a client.
  [[nodiscard]] bool waits_directly() const;

  // The main thread of a rank that waits for the other ranks. NCCL and MPI spin while they wait.
  [[nodiscard]] bool is_in_collective() const;

  [[nodiscard]] bool is_in_debugger() const;
  [[nodiscard]] bool is_exiting() const;

  [[nodiscard]] bool takes_from_queue() const;

  // For a thread or a process to end, and so not for data.
  [[nodiscard]] bool is_joining() const;
};

}  // namespace jobmedic
