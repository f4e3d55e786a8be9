#include "supervise/job/run_setup.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "diagnose/judge.h"
#include "present/json.h"
#include "present/metrics.h"
#include "probe/host/host.h"
#include "probe/process/proc_files.h"
#include "record/journal.h"
#include "record/store.h"
#include "supervise/helpers/own_process.h"
#include "supervise/recorder/scheduler.h"

namespace jobmedic {
namespace {

// Only what bears on a diagnosis is kept: the rest of an environment is private, masked or not.
bool is_worth_recording(std::string_view name) {
  static constexpr std::array kPrefixes{
      "CUDA_",  "NCCL_",      "GLOO_",       "OMP_",       "MKL_",        "OPENBLAS_", "PYTORCH_", "TORCH_",
      "TF_",    "XLA_",       "FLAGS_",      "PADDLE_",    "PYTHON",      "LD_",       "MALLOC_",  "HF_",
      "WANDB_", "SLURM_JOB_", "SLURM_STEP_", "SLURM_MEM_", "SLURM_CPUS_", "MASTER_"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return name.starts_with(prefix); }) ||
         is_one_of<std::string_view>(
             name, {"RANK", "WORLD_SIZE", "SLURM_PROCID", "TMPDIR", "VIRTUAL_ENV", "CONDA_DEFAULT_ENV"});
}

std::string job_file(const Attached& job, const char* name) {
  return "/proc/" + std::to_string(job.pid) + "/" + name;
}

std::string job_environment(const RunOptions& options) {
  if (options.attached) return read_file(job_file(*options.attached, "environ")).value_or("");
  std::string text;
  for (char* const* entry = environ; *entry != nullptr; ++entry) text.append(*entry).push_back('\0');
  return text;
}

RunStarted describe_run(const RunOptions& options, SecretMask& mask) {
  RunStarted run{.version = JOBMEDIC_VERSION,
                 .since_epoch = time_since_epoch(),
                 .stall_after = options.stall_after,
                 .traced = options.trace,
                 .inspected = options.inspect};
  run.id = make_run_id(run.since_epoch, ::getpid());
  // Several attempts may start within a second.
  if (options.attempts.size() > 1) run.id += fmt::format("{:02}", options.attempts.size());
  const auto environment = job_environment(options);
  for (const auto& [name, value] : parse_environment(environment)) {
    mask.learn_variable(name, value);
    if (is_worth_recording(name))
      run.environment[printable(name)] = names_a_secret(name) ? kMask : printable(value);
  }
  run.command = mask.mask_command(options.command);
  for (auto& [name, value] : run.environment) value = shorten(mask.mask_text(value), 1024);
  std::error_code deleted;
  run.directory = printable(std::filesystem::current_path(deleted).native());
  if (options.attached) {
    run.directory =
        printable(std::filesystem::read_symlink(job_file(*options.attached, "cwd"), deleted).native());
    run.attached_at = options.attached->silent_for;
    run.since_epoch -= options.attached->silent_for;
  }
  describe_host(run);
  run.host = node_name(run);
  return run;
}

RecordFolder claim_folder(const RunOptions& options, RunStarted& run) {
  if (options.record) return RecordFolder(expand_record_path(*options.record, run));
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

// The file is replaced, which must not happen to a device or to somebody's work.
std::optional<std::string> obstacle_to_metrics(const Path& path) {
  std::error_code missing;
  if (!std::filesystem::exists(path, missing)) return std::nullopt;
  if (!std::filesystem::is_regular_file(path, missing)) return "it is not a regular file";
  const std::string start = read_file(path, 64).value_or("");
  return start.empty() || start.starts_with("# HELP jobmedic_") ? std::nullopt
                                                                : std::optional("it holds something else");
}

// `ulimit -f` is meant for the job, and no other folder would help, so the job runs all the same.
bool is_refusal(bool written) { return !written && errno != EFBIG; }

}  // namespace

RunSetup::RunSetup(RunOptions run_options)
    : options(std::move(run_options)),
      inherited_descriptors(take_stock_of_descriptors()),
      clock(options.attached ? options.attached->silent_for : 0ms),
      header(describe_run(options, mask)),
      folder(claim_folder(options, header)) {
  header.attempts = options.attempts;
  if (may_run_again()) header.attempts.back().run = header.id;
  const auto store = Store::of_user();
  folder.belong_to(header.id, store ? store->entry(header.id).lexically_normal() : Path());
  Journal journal(folder, mask, {.run = header});
  header = journal.timeline().run;
  const Verdict verdict = judge(journal.timeline());
  if (is_refusal(journal.rewrite()) || is_refusal(folder.save_verdict(verdict_json(verdict, header)))) {
    const int reason = errno;
    folder.discard();
    throw_errno("cannot write the record folder " + printable(folder.path().native()), reason);
  }
  if (options.metrics) options.metrics = expand_record_path(*options.metrics, header);
  const auto obstacle = options.metrics ? obstacle_to_metrics(*options.metrics) : std::nullopt;
  if (obstacle || is_refusal(write_metrics(journal.timeline(), verdict))) {
    const std::string reason = obstacle.value_or(errno_text(errno));
    folder.discard();
    throw Error("cannot write the metrics to " + printable(options.metrics.value_or("").native()) + ": " +
                reason);
  }
  if (options.attached) return;
  if (options.is_kernel) gaps.push_back({"gap.notebook", ""});
  if (options.capture) {
    channels = open_channels(gaps);
  } else {
    gaps.push_back({"gap.no-capture", ""});
  }
}

bool RunSetup::write_metrics(const Timeline& timeline, const Verdict& verdict) const {
  // The exporter runs as another user.
  return !options.metrics || replace_file(*options.metrics, render_metrics(timeline, verdict), 0644);
}

void RunSetup::enter_in_store() const {
  const auto store = Store::of_user();
  if (!store) return;
  if (options.record) store->link(header.id, folder.path());
  store->prune(kMostStoredRuns);
}

void RunSetup::release_job_descriptors() {
  for (auto& channel : channels) channel.job_end.close();
  for (const int fd : std::exchange(inherited_descriptors, {})) ::close(fd);
  release_standard_descriptor(STDIN_FILENO);
}

}  // namespace jobmedic
