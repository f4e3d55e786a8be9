#include "stacks/native/symbolise.h"

#include <algorithm>
#include <ranges>

#include "stacks/native/native_names.h"
#include "stacks/native/unwinder.h"

namespace jobmedic {
namespace {

// Forked workers and ranks share their libraries, so a name is looked up once for a place in a file.
using Place = std::pair<std::string, Address>;
using Names = std::map<Place, Stack>;

Place place_of(const RawProcess& process, Address address) {
  const auto module = std::ranges::upper_bound(process.modules, address, {}, &Module::end);
  if (module == process.modules.end() || address < module->start) return {};
  return {module->file_id, address - module->start};
}

bool is_evaluation_loop(const Frame& frame) { return frame.function.starts_with("_PyEval_EvalFrameDefault"); }

// A crash handler's frames only hide where the signal struck.
void drop_handler(std::vector<NativeFrame>& frames) {
  const auto struck = std::ranges::find_if(frames | std::views::reverse, &NativeFrame::interrupted);
  if (struck.base() != frames.begin()) frames.erase(frames.begin(), struck.base() - 1);
}

ProcessView symbolise_process(const RawProcess& process, Names& names) {
  Unwinder unwinder(process);
  std::vector<std::vector<NativeFrame>> walks;
  std::map<Dwfl_Module*, std::set<Address>> unnamed;
  for (const auto& thread : process.threads) {
    walks.push_back(unwinder.unwind(thread));
    if (thread.crashed) drop_handler(walks.back());
    for (const auto& frame : walks.back()) {
      // NOLINTNEXTLINE(*-const-correctness): libdw needs it so
      Dwfl_Module* module = unwinder.module_at(frame.address);
      if (module != nullptr && !names.contains(place_of(process, frame.address)))
        unnamed[module].insert(frame.address);
    }
  }
  for (const auto& [module, addresses] : unnamed) {
    for (auto& [address, frames] : name_addresses(module, addresses))
      names[place_of(process, address)] = std::move(frames);
  }
  ProcessView view{.pid = process.pid};
  for (std::size_t i = 0; i < walks.size(); ++i) {
    Stack native;
    for (const auto& frame : walks[i] | std::views::reverse)
      std::ranges::copy(names[place_of(process, frame.address)], std::back_inserter(native));
    const RawThread& thread = process.threads[i];
    view.threads.push_back(
        {.tid = thread.tid, .stack = interleave(native, thread.python, process.python_module)});
  }
  return view;
}

}  // namespace

Stack interleave(const Stack& native, const PythonStack& python, const std::string& python_module) {
  if (python.runs.empty()) return native;
  const auto in_interpreter = [&](const Frame& frame) { return frame.module == python_module; };
  // Runs are matched from the inside, since a walk that was cut short lacks the outer frames.
  auto run = python.runs.rbegin();
  Stack inwards;
  const auto add_run = [&] { std::ranges::reverse_copy(*run++, std::back_inserter(inwards)); };
  const bool has_loop = std::ranges::any_of(native, is_evaluation_loop);
  bool reached_interpreter = false;
  for (const auto& frame : native | std::views::reverse) {
    if (run == python.runs.rend() || (!has_loop && reached_interpreter)) break;
    if (is_evaluation_loop(frame)) {
      add_run();
    } else if (!in_interpreter(frame) || (!reached_interpreter && !frame.function.empty())) {
      // The innermost of the interpreter's functions says what the line was doing: time_sleep, take_gil.
      inwards.push_back(frame);
    }
    reached_interpreter = reached_interpreter || in_interpreter(frame);
  }
  while (run != python.runs.rend()) add_run();
  return {inwards.rbegin(), inwards.rend()};
}

std::vector<ProcessView> symbolise(std::span<const RawProcess> processes) {
  Names names{{Place{}, {Frame{.module = "[unknown]"}}}};
  std::vector<ProcessView> views;
  for (const auto& process : processes) views.push_back(symbolise_process(process, names));
  return views;
}

}  // namespace jobmedic
