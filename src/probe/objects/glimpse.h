#pragma once

#include "stacks/objects/cached_memory.h"
#include "stacks/objects/object_reader.h"
#include "stacks/python/python_reader.h"

namespace jobmedic {

// A short look at some objects of a live process, light enough for the recorder itself.
struct Glimpse {
  static constexpr std::size_t kBlocks = 64;
  static constexpr Count kFetches = 8000;

  Glimpse(int pid, const PythonReader& python)
      : live(pid), cached(live, kBlocks, kFetches), objects(python.interpreter(), cached) {}

  LiveMemory live;
  CachedMemory cached;
  ObjectReader objects;
};

inline bool has_objects(const PythonReader* python) {
  return python != nullptr && python->interpreter().layout.value_or(PythonLayout{}).has_objects();
}

}  // namespace jobmedic
