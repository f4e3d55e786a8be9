#pragma once

// A census in a process of its own, since it is heavy, and the recorder must go on meanwhile.

#include "probe/objects/census.h"
#include "supervise/helpers/apart.h"

namespace jobmedic {

class HeapWalker {
 public:
  struct Answer {
    Census census;
    std::chrono::nanoseconds cost{};
  };

  HeapWalker(const CensusOrder& order, PythonReader& python, const Landmarks* earlier);
  HeapWalker(const HeapWalker&) = delete;
  HeapWalker& operator=(const HeapWalker&) = delete;
  ~HeapWalker();

  [[nodiscard]] int pid() const { return child_.pid; }
  [[nodiscard]] int descriptor() const { return child_.answer.get(); }

  // Never waits. Empty while it is at work; a census without landmarks if it has failed.
  std::optional<Answer> collect();

 private:
  Apart child_;
  std::string unread_;
};

}  // namespace jobmedic
