#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace jobmedic {

using Address = std::uint64_t;

// Another process's memory, live or in a core file. What it holds may be torn or hostile.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  // Returns how many bytes could be read from the start.
  [[nodiscard]] virtual std::size_t read(Address address, std::span<char> into) const = 0;

  // Whether a later read may find something else.
  [[nodiscard]] virtual bool is_live() const { return false; }

  // As many of these bytes as can be read.
  [[nodiscard]] std::string bytes(Address address, std::size_t count) const;

  // A string that ends with a zero byte.
  [[nodiscard]] std::string text(Address address) const;

  template <class T>
  [[nodiscard]] std::optional<T> value(Address address) const {
    T found{};
    return read(address, {reinterpret_cast<char*>(&found), sizeof found}) == sizeof found
               ? std::optional(found)
               : std::nullopt;
  }
};

// Reading neither stops nor wakes the process.
class LiveMemory : public Memory {
 public:
  explicit LiveMemory(int pid) : pid_(pid) {}
  [[nodiscard]] std::size_t read(Address address, std::span<char> into) const override;
  [[nodiscard]] bool is_live() const override { return true; }

  [[nodiscard]] bool is_denied() const;

 private:
  int pid_;
};

// Through /proc/PID/mem, which keeps the rights of whoever opened it. Under Yama a helper has none of its
// own.
class OpenedMemory : public Memory {
 public:
  explicit OpenedMemory(int pid);
  [[nodiscard]] std::size_t read(Address address, std::span<char> into) const override;
  [[nodiscard]] bool is_live() const override { return true; }

  [[nodiscard]] int descriptor() const { return file_.get(); }  // -1 if it was refused

 private:
  Fd file_;
};

struct Mapping {
  Address start = 0;
  Address end = 0;
  std::uint64_t offset = 0;
  bool executable = false;
  bool shared = false;
  std::string file_id{};  // device and inode; empty without a file
  std::string path{};
  bool deleted = false;
  bool writable = false;
};

// In order of address.
using Mappings = std::vector<Mapping>;

inline constexpr std::size_t kLargestMaps = 16 * kMiB;

Mappings parse_mappings(std::string_view text);
Mappings read_mappings(int pid, std::size_t most_text = kLargestMaps);
const Mapping* mapping_at(const Mappings& mappings, Address address);

}  // namespace jobmedic
