#include "diagnose/cures.h"

#include <algorithm>
#include <csignal>
#include <ranges>

#include "diagnose/death.h"
#include "record/command_line.h"

namespace jobmedic {
namespace {

constexpr Millis kLetItPass = 5s;

// src/remedy/inside/sitecustomize.py has the same marks.
constexpr std::array kCountingTrainers{
    CountingTrainer{"/transformers/trainer", "Hugging Face's Trainer", "per_device_train_batch_size",
                    "per_device_eval_batch_size", "gradient_accumulation_steps"},
    CountingTrainer{"/paddlenlp/trainer/", "PaddleNLP's Trainer", "per_device_train_batch_size",
                    "per_device_eval_batch_size", "gradient_accumulation_steps"},
    CountingTrainer{"/deepspeed/runtime/", "DeepSpeed", "train_micro_batch_size_per_gpu",
                    "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"},
    CountingTrainer{"/megatron/training", "Megatron", "micro_batch_size", "micro_batch_size",
                    "global_batch_size / micro_batch_size"}};

bool mentions(std::string_view text, std::initializer_list<const char*> parts) {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(parts, [&](const char* part) { return contains(lower, part); });
}

bool advises(const Verdict& verdict, std::initializer_list<std::string_view> ids) {
  return std::ranges::any_of(
      verdict.fixes, [&](const Note& fix) { return is_one_of<std::string_view>(fix.message.id, ids); });
}

bool uses(const Timeline& timeline, std::string_view software) {
  return timeline.find(TraitKind::software, software) != nullptr;
}

// Without a culprit, or with only a wrapper for one, the program that was ever largest stands for the job.
const Process* largest_process(const Timeline& timeline) {
  Usage largest{.id = kRootProcess};
  for (const auto& sample : timeline.samples) {
    if (!sample.processes.empty() && sample.processes.front().memory > largest.memory)
      largest = sample.processes.front();
  }
  return timeline.find(largest.id);
}

const Process* program_behind(const Timeline& timeline, const Verdict& verdict) {
  const Process* process = timeline.find(verdict.culprit);
  if (process == nullptr || is_one_of(process->seen.role, {Role::shell, Role::launcher, Role::helper}))
    process = largest_process(timeline);
  if (process == nullptr || process->seen.role != Role::worker) return process;
  const auto above = ancestors(timeline, process->seen);
  const auto owner =
      std::ranges::find_if(above, [](const Process* other) { return other->seen.role != Role::worker; });
  return owner != above.end() ? *owner : process;
}

// A pool's workers start together, and a job may have one pool for training and another for evaluation.
Count largest_pool(const Timeline& timeline, const ProcessSeen& program) {
  constexpr Millis kLongestGap = 700ms;
  Count largest = 0;
  std::vector<const Process*> pool;
  for (const Process& process : timeline.processes | std::views::values) {
    if (process.seen.role != Role::worker || process.seen.parent != program.id) continue;
    if (!pool.empty() && process.seen.time - pool.back()->seen.time > kLongestGap) pool.clear();
    std::erase_if(pool, [&](const Process* other) {
      return other->end && other->end->exit_code == 0 && other->end->time <= process.seen.time;
    });
    pool.push_back(&process);
    largest = std::max(largest, std::ssize(pool));
  }
  return largest;
}

// Trainers listen too, for their ranks and dashboards.
bool is_server(const Timeline& timeline, const ProcessSeen& program) {
  if (!timeline.losses.empty() || program.role == Role::rank ||
      timeline.find(TraitKind::checkpoint) != nullptr)
    return false;
  const Progress progress = timeline.progress_at(Millis::max());
  if (progress.step && (progress.step->total || mentions(progress.step->text, {"step", "iter", "epoch"})))
    return false;
  return timeline.find(TraitKind::listens) != nullptr ||
         (progress.step && mentions(progress.step->text, {"req"}));
}

std::span<const Frame> last_stack(const Timeline& timeline, const Process& program) {
  const auto exceptions = collect_exceptions(timeline);
  const bool killed = program.end && program.end->signal == SIGKILL && program.end->last_place;
  if (!exceptions.empty() && !killed) return exceptions.back().decisive->frames;
  if (program.end && program.end->last_place) return program.end->last_place->stack;
  return {};
}

bool is_evaluation(const Frame& frame) {
  return mentions(frame.function, {"evaluat", "validat", "predict", "eval_", "val_step", "test_step"}) &&
         !mentions(frame.function, {"train", "maybe"});
}

const CountingTrainer* trainer_on(std::span<const Frame> stack) {
  for (const Frame& frame : stack) {
    if (const CountingTrainer* trainer = counting_trainer_in(frame.file)) return trainer;
  }
  return nullptr;
}

Cure setting(Remedy remedy, Words variables) { return {.remedy = remedy, .variables = std::move(variables)}; }

std::vector<Cure> for_host_memory(const Verdict& verdict, const Patient& patient) {
  if (verdict.hog == MemoryHog::others) return {{.wait = kLetItPass}};
  if (patient.is_server) return {{}};
  if (verdict.hog == MemoryHog::leak) return {};
  if (is_one_of(verdict.hog, {MemoryHog::workers, MemoryHog::files}))
    return {{Remedy::workers}, {Remedy::batch}};
  return {{Remedy::batch}, {Remedy::workers}};
}

std::vector<Cure> for_device_memory(const Timeline& timeline, const Verdict& verdict,
                                    const Patient& patient) {
  std::vector<Cure> cures;
  if (verdict.cause == cause::kGpuFragmented) {
    cures.push_back(setting(Remedy::allocator, {"PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"}));
    // For a PyTorch older than 2.1, or a device, that has no expandable segments.
    cures.push_back(setting(Remedy::allocator, {"PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128"}));
  }
  // What fails there is a library that finds the card taken by the framework's own pool.
  const bool starved_library = std::ranges::any_of(timeline.matches, [](const SignatureMatch& match) {
    return match.cause == cause::kGpuOom &&
           mentions(match.quote.text, {"cudnn", "cublas", "cuda_error_out_of_memory"});
  });
  if (starved_library && advises(verdict, {"fix.tensorflow-growth"})) {
    cures.push_back(setting(Remedy::allocator, {uses(timeline, "jax") ? "XLA_PYTHON_CLIENT_PREALLOCATE=false"
                                                                      : "TF_FORCE_GPU_ALLOW_GROWTH=true"}));
  }
  cures.push_back({patient.is_server ? Remedy::restart : Remedy::batch});
  if (advises(verdict, {"fix.paddle-auto-growth"}))
    cures.push_back(setting(Remedy::allocator, {"FLAGS_allocator_strategy=auto_growth"}));
  return cures;
}

std::vector<Cure> for_pinned_memory(const Timeline& timeline) {
  const Cure no_workers{.remedy = Remedy::workers, .no_workers = true};
  // PyTorch pins in the main process, with or without workers.
  if (uses(timeline, "torch")) return {{Remedy::pinning}, no_workers};
  return {no_workers, {Remedy::pinning}};
}

// A name that does not resolve, or a refusal, is more often a mistake or a node without a network.
bool is_passing_network_error(const Timeline& timeline) {
  const auto exceptions = collect_exceptions(timeline);
  if (exceptions.empty()) return false;
  const Traceback& error = *exceptions.back().decisive;
  const bool over_network = std::ranges::any_of(error.frames, [](const Frame& frame) {
    return mentions(frame.file, {"/http/", "/urllib", "/requests/", "/httpx/", "/aiohttp/", "/botocore/",
                                 "/ssl.py", "/socket.py"});
  });
  return over_network &&
         mentions(error.quote.text, {"connection reset", "connectionreset", "timed out", "timeout",
                                     "remotedisconnected", "incompleteread", "connection aborted", "502 ",
                                     "503 ", "504 ", "error 502", "error 503", "error 504", "429 "});
}

bool is_stuck_in_worker(const Timeline& timeline, const Verdict& verdict) {
  const Process* culprit = timeline.find(verdict.culprit);
  return culprit != nullptr && culprit->seen.role == Role::worker;
}

}  // namespace

const CountingTrainer* counting_trainer_in(std::string_view file) {
  const auto* found = std::ranges::find_if(
      kCountingTrainers, [&](const CountingTrainer& trainer) { return contains(file, trainer.mark); });
  return found != kCountingTrainers.end() ? found : nullptr;
}

BatchFlags batch_flags(const Timeline& timeline, const Patient& patient) {
  const ProcessSeen* bearer = find_bearer(timeline, *patient.program, Knob::batch_size);
  if (bearer == nullptr) return {};
  auto training = likeliest_batches(bearer->command, false);
  auto evaluation = likeliest_batches(bearer->command, true);
  const bool only_evaluates =
      training.empty() && mentions(program_of(bearer->command), {"eval", "test", "infer", "predict"});
  const bool can_shrink = !evaluation.empty() && evaluation.front().value > 1;
  if ((patient.was_evaluating || only_evaluates) && can_shrink) return {bearer, std::move(evaluation)};
  // Its evaluation has a batch of its own, which the flag for training does not reach.
  if (patient.was_evaluating && patient.trainer != nullptr &&
      std::string_view(patient.trainer->batch) != patient.trainer->evaluation_batch && !training.empty() &&
      contains(training.front().prefix, "train"))
    return {};
  return {bearer, std::move(training)};
}

Patient patient_of(const Timeline& timeline, const Verdict& verdict) {
  const Process* program = program_behind(timeline, verdict);
  if (program == nullptr) return {};
  const auto stack = last_stack(timeline, *program);
  return {.program = &program->seen,
          .workers = largest_pool(timeline, program->seen),
          .has_loaders = uses(timeline, "torch") || uses(timeline, "paddle"),
          .is_server = is_server(timeline, program->seen),
          .was_evaluating = std::ranges::any_of(stack, is_evaluation),
          .stack = stack,
          .trainer = trainer_on(stack)};
}

std::vector<Cure> cures_for(const Timeline& timeline, const Verdict& verdict) {
  const Patient patient = patient_of(timeline, verdict);
  const auto is = [&](std::initializer_list<std::string_view> ids) {
    return is_one_of<std::string_view>(verdict.cause, ids);
  };
  if (patient.program == nullptr) return {};
  if (is({cause::kOom})) return for_host_memory(verdict, patient);
  if (is({cause::kGpuOom, cause::kGpuFragmented})) return for_device_memory(timeline, verdict, patient);
  if (is({cause::kPinned})) return for_pinned_memory(timeline);
  if (is({cause::kShmFull})) return {{Remedy::workers}};
  if (is({cause::kFdLimit})) return {{Remedy::descriptors}, {Remedy::workers}};
  if (is({cause::kThreadLimit}))
    return {setting(Remedy::threads, {"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1"}),
            {Remedy::workers}};
  if (is({cause::kWorkerDied, "gpu.fork-after-init"}) ||
      (is({cause::kDeadlock}) && is_stuck_in_worker(timeline, verdict)))
    return {{.remedy = Remedy::workers, .no_workers = true}};
  const bool passes =
      is({cause::kGpuShared, cause::kPeerDied, "dist.network"}) ||
      (is({"dist.rendezvous"}) && advises(verdict, {"fix.other-master-port"})) ||
      (is({cause::kSignal}) && advises(verdict, {"fix.slurm-requeue", "fix.survive-preemption"})) ||
      (is({cause::kIo}) && advises(verdict, {"fix.network"})) ||
      (is({cause::kException, cause::kIo}) && is_passing_network_error(timeline));
  if (passes) return {{.wait = kLetItPass}};
  const bool sporadic =
      is({cause::kSegfault, cause::kAbort, cause::kDeadlock, "gpu.illegal-access", "gpu.bad-index"});
  return sporadic && patient.is_server ? std::vector<Cure>{{}} : std::vector<Cure>{};
}

bool can_reach(const Timeline& timeline, const Patient& patient, const Cure& cure) {
  const Rlimits& limits = patient.program->limits;
  switch (cure.remedy) {
    case Remedy::workers: {
      const auto workers = find_setting(timeline, *patient.program, Knob::workers);
      return (workers && workers->value > 0) || (patient.has_loaders && patient.workers > 0);
    }
    case Remedy::batch: {
      const auto batches = batch_flags(timeline, patient).likeliest;
      if (batches.empty()) return patient.has_loaders && patient.trainer == nullptr;
      return batches.size() == 1 && batches.front().value > 1;
    }
    case Remedy::pinning: return patient.has_loaders;
    case Remedy::descriptors: return limits.open_files && limits.open_files != limits.open_files_hard;
    default: return true;
  }
}

}  // namespace jobmedic
