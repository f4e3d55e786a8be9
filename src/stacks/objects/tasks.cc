#include "stacks/objects/tasks.h"

#include <deque>
#include <ranges>
#include <unordered_set>

#include "stacks/python/python_fields.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostSearched = 4000;
constexpr std::size_t kMostItemsSearched = 64;
constexpr std::size_t kMostTasksOfAKind = 4;
constexpr std::size_t kMostTaskFrames = 24;
constexpr std::size_t kLongestError = 120;

template <class Test>
std::optional<Object> part_of(ObjectReader& reader, const Object& whole, Test test) {
  for (const Reference& part : reader.attributes(whole)) {
    if (auto object = reader.at(part.target); object && test(*object)) return object;
  }
  return std::nullopt;
}

bool is_coroutine(const Object& object) { return object.kind() == ObjectKind::generator; }
bool is_traceback_object(const Object& object) { return object.is("traceback"); }

// What a coroutine awaits is on top of its operands.
Stack awaited_chain(ObjectReader& reader, PythonReader& python, Object coroutine) {
  Stack stack;
  while (stack.size() < kMostTaskFrames) {
    const Address address = reader.frame_of(coroutine);
    auto frame = python.frame_at(reader.memory(), address);
    if (!frame) break;
    stack.push_back(std::move(*frame));
    const auto operands = reader.operands(address);
    const auto inner = std::ranges::find_if(operands, [&](const Object& operand) {
      return operand.is("coroutine") && reader.frame_of(operand) != 0;
    });
    if (inner == operands.end()) break;
    coroutine = *inner;
  }
  return stack;
}

// Each entry is the next one, a frame, and the instruction that the frame was at.
Stack frames_of_traceback(ObjectReader& reader, PythonReader& python, Address entry) {
  const Memory& memory = reader.memory();
  const int start = reader.layout().object_size;
  Stack stack;
  for (; entry != 0 && stack.size() < kMostTaskFrames; entry = pointer_at(memory, entry, start)) {
    const auto object = reader.at(pointer_at(memory, entry, start + 8));
    auto frame = python.frame_at(memory, object ? reader.frame_of(*object) : 0,
                                 field_at<std::int32_t>(memory, entry, start + 16));
    if (!frame) break;
    stack.push_back(std::move(*frame));
  }
  return stack;
}

// As a traceback's last line would have it.
std::string error_line(ObjectReader& reader, const Object& error) {
  const auto arguments =
      part_of(reader, error, [](const Object& part) { return part.kind() == ObjectKind::tuple; });
  for (const Reference& item : arguments ? reader.items(*arguments, 2).items : References{}) {
    const auto argument = reader.at(item.target);
    if (argument && argument->kind() == ObjectKind::text)
      return shorten(error.type->name + ": " + reader.text(*argument), kLongestError);
  }
  return error.type->name;
}

std::optional<Task> read_task(ObjectReader& reader, PythonReader& python, const Object& task) {
  const auto coroutine = part_of(reader, task, is_coroutine);
  if (!coroutine) return std::nullopt;
  if (reader.frame_of(*coroutine) != 0) return Task{awaited_chain(reader, python, *coroutine)};
  const auto error = part_of(reader, task, [](const Object& part) { return part.type->is_exception(); });
  if (!error || error->type->name == "CancelledError") return std::nullopt;
  const auto traceback = part_of(reader, *error, is_traceback_object);
  Stack stack = frames_of_traceback(reader, python, traceback ? traceback->address : 0);
  // Whoever awaits the task adds a frame of its own above the coroutine's.
  const std::string name =
      read_text(reader.memory(), reader.layout(),
                pointer_at(reader.memory(), coroutine->address, reader.layout().generator_name));
  if (stack.empty() || stack.front().function != name) return std::nullopt;
  return Task{std::move(stack), error_line(reader, *error)};
}

// The pool's own frame is the first, until someone asks for the result.
std::optional<Task> read_future(ObjectReader& reader, PythonReader& python, const Object& future) {
  const auto error = reader.attribute(future, "_exception");
  const auto traceback =
      error && error->type->is_exception() ? part_of(reader, *error, is_traceback_object) : std::nullopt;
  if (!error || !traceback) return std::nullopt;
  Stack stack = frames_of_traceback(reader, python, traceback->address);
  if (stack.empty() || !stack.front().file.ends_with("/futures/thread.py")) return std::nullopt;
  return Task{std::move(stack), error_line(reader, *error)};
}

std::optional<Task> read_any_task(ObjectReader& reader, PythonReader& python, const Object& object) {
  if (object.is("_asyncio.Task") || object.type->name == "Task") return read_task(reader, python, object);
  return object.type->name == "Future" ? read_future(reader, python, object) : std::nullopt;
}

// Classes, modules and functions lead everywhere.
References ways_on(ObjectReader& reader, const Object& object) {
  if (const Address frame = is_coroutine(object) ? reader.frame_of(object) : 0) {
    References found = reader.locals(frame);
    for (const Object& operand : reader.operands(frame)) found.push_back({.target = operand.address});
    return found;
  }
  if (object.is_container()) return reader.items(object, kMostItemsSearched).items;
  return is_one_of(object.kind(), {ObjectKind::instance, ObjectKind::cell}) ? reader.attributes(object)
                                                                            : References{};
}

}  // namespace

std::vector<Task> read_tasks(ObjectReader& reader, PythonReader& python, std::span<const Address> frames) {
  std::deque<Address> waiting;
  std::unordered_set<Address> seen;
  const auto follow = [&](const References& references) {
    for (const Reference& reference : references) {
      if (seen.size() < kMostSearched && seen.insert(reference.target).second)
        waiting.push_back(reference.target);
    }
  };
  for (const Address frame : frames | std::views::reverse) follow(reader.locals(frame));
  // A script may keep its tasks in a global.
  if (!frames.empty()) follow(reader.names_in(reader.globals(frames.front())));

  std::vector<Task> tasks;
  std::unordered_set<Address> gathered;
  for (; !waiting.empty(); waiting.pop_front()) {
    const auto object = reader.at(waiting.front());
    if (!object) continue;
    const auto children =
        object->type->name == "_GatheringFuture" ? reader.attribute(*object, "_children") : std::nullopt;
    for (const Reference& child : children ? reader.items(*children, kMostSearched).items : References{})
      gathered.insert(child.target);
    auto task = read_any_task(reader, python, *object);
    if (task) task->is_gathered = gathered.contains(object->address);
    const auto is_alike = [&](const Task& other) { return other.error.empty() == task->error.empty(); };
    if (task && !task->stack.empty() && std::ranges::count(tasks, task->stack, &Task::stack) == 0 &&
        std::cmp_less(std::ranges::count_if(tasks, is_alike), kMostTasksOfAKind))
      tasks.push_back(std::move(*task));
    follow(ways_on(reader, *object));
  }
  return tasks;
}

}  // namespace jobmedic
