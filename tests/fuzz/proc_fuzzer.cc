// The parsers of what the kernel, Slurm and a Python say. Each is given the same text.

#include "hostcheck/frameworks.h"
#include "invariants.h"
#include "probe/host/mounts.h"
#include "probe/host/slurm.h"
#include "probe/process/memory_meter.h"
#include "probe/process/roles.h"
#include "probe/threads/sockets.h"
#include "probe/threads/thread_files.h"

namespace jobmedic {
namespace {

void read_process(std::string_view text) {
  if (const auto stat = parse_stat(text)) require(is_printable(stat->name) && stat->cpu >= 0ms, text);
  require(parse_held_memory(text, text).value_or(0) >= 0, text);
  require(parse_sharing(text).shared_memory >= 0, text);
  require(!parse_limits(text).stack || contains(text, "Max stack size"), text);
  require(!parse_blocked_call(text) || split(trim(text), ' ').size() >= 3, text);

  const Environment environment = parse_environment(text);
  for (const auto& [name, value] : environment) require(!contains(name, "="), name);
  require(rank_in_environment(environment).value_or(0) >= 0, text);
  require(world_size_in_environment(environment).value_or(1) > 0, text);

  const auto words = split(text, '\0');
  const ProcessSeen process{.command = {words.begin(), words.end()}};
  require(role_of(process, "", true, nullptr) != Role::rank, text);
  require(buffers_output(process.command, environment, "pipe:[1]") || contains(text, "py"), text);
}

void read_tables(std::string_view text) {
  const std::size_t lines = split(text, '\n').size();
  const Mappings mappings = parse_mappings(text);
  require(mappings.size() <= lines && modules_of(mappings, 0).size() <= mappings.size(), text);
  for (const auto& mapping : mappings) {
    const Mapping* found = mapping_at(mappings, mapping.start);
    require(found == nullptr || (found->start <= mapping.start && mapping.start < found->end), text);
  }
  for (const auto& mount : parse_mountinfo(text)) require(!mount.point.empty() && !mount.root.empty(), text);
  for (const auto& socket : parse_tcp_sockets(text))
    require(socket.inode != 0 && is_printable(socket.name), socket.name);
  require(is_printable(format_socket_address(text)), text);
}

}  // namespace

void fuzz(std::string_view input) {
  read_process(input);
  read_tables(input);
  if (const auto python = parse_frameworks(input)) require(!python->path.empty(), input);
  // Slurm's parser compiles its patterns each time, which would be most of the run.
  if (!contains(input, "State=")) return;
  if (const auto dismissal = parse_dismissal(input, input, 0))
    require(contains(input, dismissal->limit) && !contains(dismissal->limit, " "), input);
}

}  // namespace jobmedic
