#pragma once

#include "stacks/memory.h"

namespace jobmedic {

// Objects are small and lie side by side, so they are fetched in blocks. Once its allowance of fetches is
// used up, nothing more can be read, which is what bounds every walk.
class CachedMemory : public Memory {
 public:
  static constexpr std::size_t kBlock = 1 * kKiB;

  // With `mappings`, a stray pointer cannot lead into a device or a mapped data set.
  CachedMemory(const Memory& source, std::size_t blocks, Count allowance, const Mappings* mappings = nullptr);

  [[nodiscard]] std::size_t read(Address address, std::span<char> into) const override;
  [[nodiscard]] bool is_exhausted() const { return allowance_ <= 0; }

 private:
  struct Slot {
    Address start = 1;  // of no block
    std::size_t length = 0;
  };

  [[nodiscard]] std::string_view block(Address start) const;

  const Memory* source_;
  const Mappings* mappings_;
  mutable std::vector<Slot> slots_;
  mutable std::string bytes_;
  mutable Count allowance_;
};

}  // namespace jobmedic
