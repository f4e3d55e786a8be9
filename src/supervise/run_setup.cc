#include "supervise/run_setup.h"

#include <unistd.h>

#include "base/error.h"
#include "diagnose/judge.h"
#include "present/json.h"
#include "probe/host.h"
#include "record/journal.h"
#include "record/store.h"
#include "supervise/own_process.h"

namespace jobmedic {
namespace {

// Only what bears on a diagnosis is kept: the rest of an environment is private, masked or not.
bool is_worth_recording(std::string_view name) {
  static constexpr std::array kPrefixes{
      "CUDA_",   "NCCL_", "GLOO_",  "OMP_",       "MKL_",       "OPENBLAS_",   "PYTORCH_",
      "TORCH_",  "TF_",   "XLA_",   "FLAGS_",     "PADDLE_",    "PYTHON",      "LD_",
      "MALLOC_", "HF_",   "WANDB_", "SLURM_JOB_", "SLURM_MEM_", "SLURM_CPUS_", "MASTER_"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return name.starts_with(prefix); }) ||
         is_one_of<std::string_view>(name,
                                     {"RANK", "WORLD_SIZE", "TMPDIR", "VIRTUAL_ENV", "CONDA_DEFAULT_ENV"});
}

RunStarted describe_run(const RunOptions& options, SecretMask& mask) {
  RunStarted run{
      .version = JOBMEDIC_VERSION, .since_epoch = time_since_epoch(), .stall_after = options.stall_after};
  run.id = make_run_id(run.since_epoch, ::getpid());
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto name = text.substr(0, text.find('='));
    const auto value = text.substr(std::min(name.size() + 1, text.size()));
    mask.learn_variable(name, value);
    if (is_worth_recording(name))
      run.environment[printable(name)] = names_a_secret(name) ? kMask : printable(value);
  }
  run.command = mask.mask_command(options.command);
  for (auto& [name, value] : run.environment) value = shorten(mask.mask_text(value), 1024);
  std::error_code deleted;
  run.directory = printable(std::filesystem::current_path(deleted).native());
  describe_host(run);
  return run;
}

RecordFolder claim_folder(const RunOptions& options, RunStarted& run) {
  if (options.record) return RecordFolder(*options.record);
  const auto store = Store::of_user();
  if (!store) throw Error("no home folder to keep the record in; name a folder with --record DIR");
  try {
    const Path place = store->create_entry(run.id);
    run.id = place.filename();
    return RecordFolder(place, true);
  } catch (const Error& error) {
    throw Error(std::string(error.what()) + "; name another with --record DIR");
  }
}

}  // namespace

RunSetup::RunSetup(RunOptions run_options)
    : options(std::move(run_options)),
      inherited_descriptors(take_stock_of_descriptors()),
      header(describe_run(options, mask)),
      folder(claim_folder(options, header)) {
  Journal journal(folder.path(), {.run = header});
  if (!journal.rewrite() ||
      !replace_file(folder.path() / kVerdictFile, verdict_json(judge(journal.timeline()), header))) {
    const int reason = errno;
    folder.discard();
    throw_errno("cannot write the record folder " + printable(folder.path().native()), reason);
  }
  if (options.capture) {
    channels = open_channels(gaps);
  } else {
    gaps.push_back({"gap.no-capture", ""});
  }
}

void RunSetup::release_job_descriptors() {
  for (auto& channel : channels) channel.job_end.close();
  for (const int fd : std::exchange(inherited_descriptors, {})) ::close(fd);
  release_standard_descriptor(STDIN_FILENO);
}

}  // namespace jobmedic
