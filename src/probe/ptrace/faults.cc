#include "probe/ptrace/faults.h"

namespace jobmedic {

Crash describe_signal(const siginfo_t& signal, int pid, int tid) {
  Crash crash{.tid = tid, .signal = signal.si_signo, .code = signal.si_code};
  if (signal.si_code <= 0) {
    if (signal.si_pid != pid && signal.si_pid > 0) crash.sender_pid = signal.si_pid;
  } else if (signal.si_code != SI_KERNEL) {
    crash.address = reinterpret_cast<Address>(signal.si_addr);
  }
  return crash;
}

Crash describe_signal(const siginfo_t& signal, int pid, int tid, const Registers& registers,
                      const Memory& memory, const Mappings& mappings) {
  constexpr Address kBelowPointer = 64 * kKiB;  // a push, or a probe of the pages that a function will need
  constexpr Address kAbovePointer =
      64 * kMiB;  // a large frame, with the pointer already past the stack's end
  Crash crash = describe_signal(signal, pid, tid);
  if (!crash.address) return crash;
  const Address address = *crash.address;
  crash.on_purpose = signal.si_signo == SIGILL && memory.bytes(address, 2) == "\x0F\x0B";  // UD2
  if (const Mapping* mapping = mapping_at(mappings, address); mapping != nullptr && !mapping->file_id.empty())
    crash.mapping = printable(mapping->path);
  const Mapping* stack = mapping_at(mappings, registers.sp);
  const bool off_the_stack = stack == nullptr || stack == mapping_at(mappings, address);
  crash.near_stack =
      signal.si_signo == SIGSEGV && address != registers.pc &&
      (registers.sp - address <= kBelowPointer || (off_the_stack && address - registers.sp <= kAbovePointer));
  return crash;
}

}  // namespace jobmedic
