#include "probe/process/traits.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/fd.h"
#include "probe/process/proc_files.h"

namespace jobmedic {
namespace {

struct Library {
  std::string_view mark;  // part of its path
  const char* name;
};

constexpr std::array kFrameworks{Library{"/torch/_C.", "torch"},
                                 Library{"/paddle/base/libpaddle", "paddle"},
                                 Library{"/paddle/fluid/libpaddle", "paddle"},
                                 Library{"/paddle/fluid/core", "paddle"},
                                 Library{"/tensorflow/python/", "tensorflow"},
                                 Library{"/tensorflow_core/python/", "tensorflow"},
                                 Library{"/jaxlib/", "jax"},
                                 Library{"/onnxruntime/capi/", "onnxruntime"}};

// Their versions follow the mark.
constexpr std::array kVersioned{Library{"/libcudart.so.", "cuda-runtime"}, Library{"/libcudnn.so.", "cudnn"},
                                Library{"/libnccl.so.", "nccl"}, Library{"/libpython", "python"},
                                Library{"/bin/python", "python"}};

// From a name such as paddlepaddle_gpu-3.0.0.dist-info.
std::string installed_version(const std::string& packages, std::string_view name) {
  constexpr std::string_view kEnd = ".dist-info";
  for (const auto& entry : list_folder(packages).value_or(Words{})) {
    const auto dash = entry.find('-');
    const std::string package = entry.substr(0, dash);
    const bool fits =
        std::ranges::any_of(std::array{"", "_gpu", "_cpu", "paddle", "paddle_gpu"},
                            [&](const char* rest) { return package == std::string(name) + rest; });
    if (fits && entry.ends_with(kEnd) && dash < entry.size() - kEnd.size())
      return printable(entry.substr(dash + 1, entry.size() - kEnd.size() - dash - 1));
  }
  return {};
}

std::string leading_version(std::string_view text) {
  text = text.substr(0, text.find_first_not_of("0123456789."));
  return std::string(text.substr(0, text.find_last_not_of('.') + 1));
}

// Libraries listen for the job's own processes. The CUDA driver always does, at an abstract address.
bool is_internal(std::string_view address) {
  return address.starts_with("\\x00") ||
         std::ranges::any_of(std::array{"listener-", "pymp-", "torch-shm", "nccl-socket"},
                             [&](const char* part) { return contains(address, part); });
}

std::optional<std::string> listening_address(int pid, const Words& sockets) {
  const auto table = [&](const char* name) {
    return read_file(fmt::format("/proc/{}/net/{}", pid, name), 4 * kMiB).value_or("");
  };
  const auto tcp = parse_tcp_sockets(table("tcp") + table("tcp6"));
  for (const auto& target : sockets) {
    const Count inode = parse_int(target.substr(8, target.size() - 9)).value_or(0);
    const auto found = std::ranges::find(tcp, inode, &Socket::inode);
    const auto socket = found != tcp.end() ? *found : find_unix_socket(inode);
    if (socket && socket->serves && !is_internal(socket->name)) return socket->name;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Trait> software_in(const Mappings& mappings, ProcessId id) {
  std::vector<Trait> found;
  const auto place = [&](const Mapping& mapping, const Library& library) {
    return std::ranges::count(found, library.name, &Trait::name) > 0 ? std::string::npos
                                                                     : mapping.path.rfind(library.mark);
  };
  for (const auto& mapping : mappings) {
    if (!mapping.executable) continue;
    for (const auto& library : kFrameworks) {
      if (const auto at = place(mapping, library); at != std::string::npos)
        found.push_back({id, TraitKind::software, library.name,
                         installed_version(mapping.path.substr(0, at), library.name)});
    }
    for (const auto& library : kVersioned) {
      const auto at = place(mapping, library);
      auto version =
          at != std::string::npos ? leading_version(mapping.path.substr(at + library.mark.size())) : "";
      if (!version.empty()) found.push_back({id, TraitKind::software, library.name, std::move(version)});
    }
  }
  return found;
}

bool looks_like_checkpoint(std::string_view path) {
  const std::string lower = lower_case(path);
  std::string_view name = base_name(lower);
  for (const std::string_view draft : {".tmp", ".part", ".tar", ".gz"}) {
    if (name.ends_with(draft)) name.remove_suffix(draft.size());
  }
  const auto dot = name.rfind('.');
  const std::string_view extension = dot == std::string_view::npos ? "" : name.substr(dot + 1);
  const auto has = [](std::string_view text, std::initializer_list<const char*> parts) {
    return std::ranges::any_of(parts, [&](const char* part) { return contains(text, part); });
  };
  if (contains(lower, "/.cache/") || contains(lower, "__pycache__")) return false;
  if (is_one_of<std::string_view>(
          extension, {"pt", "pth", "ckpt", "safetensors", "pdparams", "pdopt", "pdiparams", "pdema", "keras",
                      "distcp", "caffemodel", "solverstate", "params", "nemo"}) ||
      extension.starts_with("data-0"))
    return true;
  if (is_one_of<std::string_view>(
          extension, {"log", "txt", "py", "sh", "png", "jpg", "csv", "yaml", "yml", "out", "lock"}) ||
      contains(name, "tfevents"))
    return false;
  const auto folder = base_name(std::string_view(lower).substr(
      0, lower.size() - base_name(lower).size() - (contains(lower, "/") ? 1 : 0)));
  const bool holds_arrays =
      is_one_of<std::string_view>(extension, {"h5", "hdf5", "bin", "pkl", "npz", "npy", "msgpack", ""});
  return has(name, {"checkpoint", "ckpt"}) ||
         (holds_arrays && (has(name, {"model", "weights", "epoch", "snapshot", "best", "last", "state"}) ||
                           has(folder, {"checkpoint", "ckpt", "step_", "epoch_", "pass_"})));
}

bool is_sealed_off(int pid) {
  const std::string our_text = read_file("/proc/self/environ").value_or("");
  const std::string its_text = read_file(fmt::format("/proc/{}/environ", pid)).value_or("");
  const Environment ours = parse_environment(our_text);
  const Environment its = parse_environment(its_text);
  const auto value_in = [](const Environment& environment, std::string_view name) {
    const auto found = std::ranges::find(environment, name, &Environment::value_type::first);
    return found != environment.end() ? found->second : "";
  };
  const auto inherits = [&](std::string_view name) { return value_in(ours, name) == value_in(its, name); };
  const auto inherited = std::ranges::count_if(ours, inherits, &Environment::value_type::first);
  return inherited * 2 < std::ssize(ours) || (!inherits("LD_PRELOAD") && !inherits("PYTHONPATH"));
}

std::vector<Trait> DescriptorWatch::look(const Subject& subject, bool for_listeners) {
  constexpr std::size_t kMostRemembered = 256;
  if (known_sockets_.size() > kMostRemembered) known_sockets_.clear();
  std::vector<Trait> found;
  Words sockets;
  for (const auto& name : list_folder(fmt::format("/proc/{}/fd", subject.pid)).value_or(Words{})) {
    const auto descriptor = static_cast<int>(parse_int(name).value_or(-1));
    const auto target = descriptor_target(subject.pid, descriptor);
    if (target.starts_with("socket:[")) sockets.push_back(target);
    const bool is_file =
        target.starts_with('/') && !target.starts_with("/dev/") && !target.ends_with(" (deleted)");
    if (is_file && is_open_for(subject.pid, descriptor, true))
      found.push_back({subject.id, looks_like_checkpoint(target) ? TraitKind::checkpoint : TraitKind::writes,
                       printable(target)});
  }
  if (for_listeners && !sockets.empty()) {
    Seen& seen = known_sockets_[subject.id];
    if (seen.sockets != sockets) seen = {sockets};
    // A socket may be seen between socket() and listen(), so each set gets a few looks.
    if (auto address = seen.looks++ < 4 ? listening_address(subject.pid, sockets) : std::nullopt)
      found.push_back({subject.id, TraitKind::listens, std::move(*address)});
  }
  return found;
}

}  // namespace jobmedic
