#include "stacks/objects/cached_memory.h"

namespace jobmedic {
namespace {

constexpr Count kHitsInAFetch = 64;  // a loop that stays within the cache must end too
constexpr Address kFirstAddress = 4 * kKiB;
constexpr Address kLastAddress = Address{1} << 48U;

}  // namespace

CachedMemory::CachedMemory(const Memory& source, std::size_t blocks, Count allowance,
                           const Mappings* mappings)
    : source_(&source),
      mappings_(mappings),
      slots_(blocks),
      bytes_(blocks * kBlock, '\0'),
      allowance_(allowance * kHitsInAFetch) {}

std::string_view CachedMemory::block(Address start) const {
  const std::size_t place = ((start / kBlock * 0x9E3779B97F4A7C15U) >> 32U) % slots_.size();
  Slot& slot = slots_[place];
  const std::span<char> room(&bytes_[place * kBlock], kBlock);
  if (slot.start != start) {
    const Mapping* mapping = mappings_ != nullptr ? mapping_at(*mappings_, start) : nullptr;
    if (mapping != nullptr && (mapping->shared || mapping->path.starts_with("/dev/"))) return {};
    allowance_ -= kHitsInAFetch;
    slot = {start, source_->read(start, room)};
  }
  return {room.data(), slot.length};
}

std::size_t CachedMemory::read(Address address, std::span<char> into) const {
  std::size_t done = 0;
  while (done < into.size() && --allowance_ > 0 && address >= kFirstAddress && address < kLastAddress) {
    const std::size_t within = (address + done) % kBlock;
    const auto bytes = block(address + done - within);
    if (within >= bytes.size()) break;
    done += bytes.copy(&into[done], into.size() - done, within);
  }
  return done;
}

}  // namespace jobmedic
