#include "supervise/helpers/heap_walker.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/clock.h"
#include "base/raw_bytes.h"
#include "probe/process/process_tree.h"
#include "record/codec.h"

namespace jobmedic {
namespace {

// The answer is an event's line, what the walk cost, and the landmarks as they lie in memory.
int answer_with(const Census& census, int pipe) {
  const std::chrono::nanoseconds cost = thread_cpu_time();
  std::string answer = encode(HeapGrowth{
      .traced = census.change.traced, .everywhere = census.is_whole, .hoards = census.change.hoards});
  answer.append(reinterpret_cast<const char*>(&cost), sizeof cost);
  answer.append(reinterpret_cast<const char*>(census.landmarks.data()),
                std::span(census.landmarks).size_bytes());
  return write_all(pipe, answer) ? 0 : 1;
}

HeapWalker::Answer parse_answer(std::string_view answer) {
  const std::size_t line = answer.find('\n') + 1;
  auto event = decode(answer.substr(0, line));
  auto* growth = event ? std::get_if<HeapGrowth>(&*event) : nullptr;
  if (growth == nullptr) return {};
  HeapWalker::Answer found{
      {.change = {growth->traced, std::move(growth->hoards)}, .is_whole = growth->everywhere},
      read_as<std::chrono::nanoseconds>(answer, line)};
  for (auto at = line + sizeof found.cost; at + sizeof(Landmark) <= answer.size(); at += sizeof(Landmark))
    found.census.landmarks.push_back(read_as<Landmark>(answer, at));
  return found;
}

}  // namespace

HeapWalker::HeapWalker(const CensusOrder& order, PythonReader& python, const Landmarks* earlier)
    : child_(start_apart(
          kObjectsHelper, [&](int pipe) { return answer_with(take_census(order, python, earlier), pipe); },
          order.descriptors())) {
  if (child_.pid < 0) child_.answer.close();
  if (child_.answer) ::fcntl(child_.answer.get(), F_SETFL, O_NONBLOCK);
}

HeapWalker::~HeapWalker() {
  if (child_.answer) ::kill(child_.pid, SIGKILL);
  if (child_.pid > 0) ::waitpid(child_.pid, nullptr, WNOHANG);
}

std::optional<HeapWalker::Answer> HeapWalker::collect() {
  std::array<char, 16 * kKiB> block;  // NOLINT(*-member-init): filled by read
  while (child_.answer) {
    const auto got = ::read(child_.answer.get(), block.data(), block.size());
    if (got < 0) return std::nullopt;
    unread_.append(block.data(), static_cast<std::size_t>(got));
    if (got == 0) child_.answer.close();
  }
  return parse_answer(unread_);
}

}  // namespace jobmedic
