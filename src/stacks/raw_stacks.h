#pragma once

// What is copied from a process so that its native stacks can be worked out later, and elsewhere.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stacks/modules.h"
#include "stacks/python/python_reader.h"

namespace jobmedic {

struct Registers {
  Address pc = 0;
  Address sp = 0;
  std::vector<Address> by_dwarf_number{};  // empty if only those two are known, as for a blocked thread
};

// From the kernel's NT_PRSTATUS register set.
std::optional<Registers> parse_registers(std::span<const Address> set);

struct RawThread {
  int tid = 0;
  Registers registers;
  std::map<Address, std::string> copies{};  // by where each starts
  PythonStack python{};
  bool crashed = false;

  [[nodiscard]] Bytes size() const;
  [[nodiscard]] std::optional<Address> word_at(Address address) const;
};

struct RawProcess {
  int pid = 0;
  Modules modules;
  std::string python_module;
  std::vector<RawThread> threads;
};

inline constexpr Bytes kLongestStackCopy = 512 * kKiB;

RawThread copy_stack(int tid, const Registers& registers, const Memory& memory, const Mappings& mappings,
                     Bytes longest = kLongestStackCopy);

// For a thread in a signal handler, which may have a stack of its own: copies the one that it left, too.
void copy_interrupted_stack(RawThread& thread, const Memory& memory, const Mappings& mappings);

}  // namespace jobmedic
