// A core file to its threads' stacks.

#include "invariants.h"
#include "memory_file.h"
#include "stacks/core_file.h"
#include "stacks/native/symbolise.h"

namespace jobmedic {
namespace {

void read_stacks(const CoreFile& core) {
  require(!core.threads.empty());
  require(std::ranges::all_of(core.command, is_printable) &&
          std::ranges::all_of(core.lost_modules, is_printable));
  require(std::ranges::is_sorted(core.mappings, {}, &Mapping::start));
  require(!PythonFinder().find(core.modules, core), "there is no Python in this folder");
  const auto& [tid, registers] = core.threads.front();
  RawThread thread = copy_stack(tid, registers, core, core.mappings);
  require(thread.size() <= kLongestStackCopy);
  copy_interrupted_stack(thread, core, core.mappings);
  const RawProcess process{.pid = core.pid, .modules = core.modules, .threads = {std::move(thread)}};
  for (const auto& view : symbolise({&process, 1})) {
    require(view.threads.size() == 1);
    for (const auto& frame : view.threads[0].stack)
      require(is_printable(frame.file + frame.function + frame.module.value_or("")), frame.function);
  }
}

}  // namespace

void fuzz(std::string_view input) {
  // The files that a core names are opened. Without a slash they are in the folder that run.sh has made.
  std::string content(input);
  std::ranges::replace(content, '/', '_');
  const Fd file = memory_file(content);
  const auto path = fmt::format("/proc/self/fd/{}", file.get());
  try {
    read_stacks(CoreFile(path));
  } catch (const Error& refusal) {
    require(contains(refusal.what(), path), refusal.what());
  }
}

}  // namespace jobmedic
