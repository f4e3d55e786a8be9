#include "record/frames.h"

#include <algorithm>
#include <array>
#include <functional>
#include <ranges>

namespace jobmedic {
namespace {

bool is_installed(std::string_view path) {
  return contains(path, "/lib/python") || contains(path, "/lib64/python") || contains(path, "-packages/") ||
         contains(path, "-packages\\") || contains(path, "\\lib\\") || contains(path, "\\Lib\\") ||
         path.starts_with("<frozen") || (path.ends_with(".pyx") && !path.starts_with('/'));
}

bool is_system_module(std::string_view path) {
  const auto name = base_name(path);
  return is_installed(path) || name.starts_with("python") || name.starts_with('[') ||
         (contains(name, ".so") && (contains(path, "/lib/") || contains(path, "/lib64/")));
}

template <class Test>
const Frame* innermost(std::span<const Frame> stack, Test test) {
  const auto inwards = stack | std::views::reverse;
  const auto found = std::ranges::find_if(inwards, test);
  return found == inwards.end() ? nullptr : &*found;
}

}  // namespace

bool Frame::is_in_library() const {
  if (!module) return is_installed(file);
  return function.empty() || is_system_module(*module) || is_plumbing(*this);
}

bool is_plumbing(const Frame& frame) {
  static constexpr std::array kModules{"libc.so",  "libc-2.", "libpthread", "libstdc++", "libgcc_s",
                                       "ld-linux", "ld-musl", "libffi",     "[vdso]"};
  if (!frame.module) return false;
  const auto name = base_name(*frame.module);
  const std::string_view function = frame.function;
  return function.starts_with("std::") || function.starts_with("__") || function == "_start" ||
         is_one_of<std::string_view>(
             function, {"raise", "gsignal", "abort", "pthread_kill", "malloc_printerr", "start_thread",
                        "clone", "clone3", "execute_native_thread_routine"}) ||
         function.starts_with("google::LogMessage") || frame.file.starts_with("/usr/include/") ||
         std::ranges::any_of(kModules, [&](const char* start) { return name.starts_with(start); });
}

std::span<const Frame> since_fork(std::span<const Frame> stack) {
  const Frame* start = innermost(stack, [](const Frame& frame) {
    return frame.function == "_bootstrap" && frame.file.ends_with("/process.py");
  });
  return start != nullptr ? stack.subspan(static_cast<std::size_t>(start - stack.data())) : stack;
}

const Frame* deciding_frame(std::span<const Frame> stack) {
  stack = since_fork(stack);
  if (const Frame* own = innermost(stack, std::not_fn(&Frame::is_in_library))) return own;
  if (const Frame* python = innermost_python_frame(stack)) return python;
  const Frame* named =
      innermost(stack, [](const Frame& frame) { return !frame.function.empty() && !is_plumbing(frame); });
  return named != nullptr || stack.empty() ? named : &stack.back();
}

const Frame* innermost_python_frame(std::span<const Frame> stack) {
  return innermost(stack, std::not_fn(&Frame::is_native));
}

bool is_importing(std::span<const Frame> stack) {
  return std::ranges::any_of(stack, [](const Frame& frame) { return frame.function == "_find_and_load"; });
}

void shorten_stack(Stack& stack, std::size_t most) {
  const auto outer = static_cast<std::ptrdiff_t>(most * 2 / 7);
  const auto inner = static_cast<std::ptrdiff_t>(most / 4);
  while (stack.size() > most) {
    const auto middle = stack.begin() + outer;
    const auto library = std::find_if(middle, stack.end() - inner, std::mem_fn(&Frame::is_in_library));
    stack.erase(library != stack.end() - inner ? library : middle);
  }
}

}  // namespace jobmedic
