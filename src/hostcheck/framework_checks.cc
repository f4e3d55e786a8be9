// The NVIDIA driver against the CUDA build of each framework.

#include <fmt/core.h>

#include "hostcheck/host_checks.h"

namespace jobmedic {
namespace {

constexpr PlatformFix kGetGpu{"check-fix.gpu", "check-fix.gpu-docker", "check-fix.gpu-kubernetes",
                              "check-fix.gpu-slurm"};

// `cuda` is as the driver gives it: 12040 for 12.4.
Note install_for(const std::string& framework, std::optional<Count> cuda) {
  if (!cuda) return {{"check-fix.cuda-build", {{"name", framework}}}};
  const Count major = *cuda / 1000;
  // The versions that wheels are published for. Any minor version runs on a driver of the same major.
  const std::map<Count, std::string> tags{{11, "cu118"}, {12, "cu126"}, {13, "cu130"}};
  const auto tag = tags.find(major);
  std::string command;
  if (framework == "torch" && tag != tags.end())
    command =
        "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/" + tag->second;
  if (framework == "paddle" && tag != tags.end()) {
    command =
        "pip install --force-reinstall paddlepaddle-gpu -i https://www.paddlepaddle.org.cn/packages/stable/" +
        tag->second + "/";
  }
  if (framework == "tensorflow" && major == 11) command = "pip install 'tensorflow[and-cuda]==2.14.*'";
  if (framework == "tensorflow" && major > 11) command = "pip install -U 'tensorflow[and-cuda]'";
  if (framework == "jax" && major > 11) command = fmt::format("pip install -U 'jax[cuda{}]'", major);
  if (command.empty()) return {{"check-fix.cuda-build", {{"name", framework}}}};
  return {{"check-fix.install", {{"command", command}}}};
}

Check check_framework(const HostFacts& facts, const Framework& framework) {
  const GpuSample* gpus = std::get_if<GpuSample>(&facts.gpus);
  const bool has_gpu = gpus != nullptr && !gpus->devices.empty();
  const bool unreadable = gpus == nullptr && std::get<Gap>(facts.gpus).what != "gap.gpu-no-driver";
  const auto supported = gpus != nullptr ? gpus->cuda_version : std::nullopt;
  const auto answer = [&](CheckStatus status, const char* id, std::vector<Note> fixes = {}) {
    const auto driver = supported ? fmt::format("{}.{}", *supported / 1000, *supported % 1000 / 10) : "";
    const auto title = framework.version == "?" ? framework.name : framework.name + " " + framework.version;
    return Check{"framework-" + framework.name,
                 status,
                 {id, {{"name", title}, {"cuda", framework.cuda}, {"supported", driver}}},
                 std::move(fixes)};
  };

  if (framework.build == Build::other_accelerator) return answer(CheckStatus::ok, "check.other-build");
  if (framework.build == Build::cpu) {
    return has_gpu ? answer(CheckStatus::warning, "check.cpu-build-on-gpu",
                            {install_for(framework.name, supported)})
                   : answer(CheckStatus::ok, "check.cpu-build");
  }
  const auto major = parse_int(framework.cuda.substr(0, framework.cuda.find('.')));
  if (!major) return answer(CheckStatus::unknown, "check.build-unknown");
  if (!has_gpu && !unreadable)
    return answer(CheckStatus::warning, "check.cuda-build-no-gpu", {{{kGetGpu.on(facts.run.platform)}}});
  if (!supported) return answer(CheckStatus::unknown, "check.cuda-build-driver-unknown");
  if (*major <= *supported / 1000) return answer(CheckStatus::ok, "check.cuda-build");
  return answer(CheckStatus::problem, "check.cuda-build-too-new",
                {install_for(framework.name, supported), {{"check-fix.newer-driver", {{"major", *major}}}}});
}

}  // namespace

Checks check_frameworks(const HostFacts& facts) {
  const auto* python = std::get_if<PythonInstall>(&facts.python);
  if (python == nullptr) {
    const bool late = std::get<NoPython>(facts.python) == NoPython::late;
    return {{"python", CheckStatus::unknown, {late ? "check.python-late" : "check.python-absent"}}};
  }
  Checks checks{
      {"python",
       CheckStatus::ok,
       {python->frameworks.empty() ? "check.python-bare" : "check.python", {{"path", python->path}}}}};
  for (const auto& framework : python->frameworks) checks.push_back(check_framework(facts, framework));
  return checks;
}

}  // namespace jobmedic
