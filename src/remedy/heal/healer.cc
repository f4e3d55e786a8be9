#include "remedy/heal/healer.h"

#include <poll.h>
#include <unistd.h>

#include <ranges>

#include "base/error.h"
#include "catalogue/causes.h"
#include "diagnose/judge.h"
#include "present/terminal.h"
#include "probe/process/roles.h"
#include "record/enum_names.h"
#include "record/reader.h"
#include "remedy/heal/gate.h"
#include "remedy/heal/prescription.h"
#include "remedy/heal/resuming.h"
#include "remedy/offspring.h"
#include "remedy/reach.h"
#include "supervise/helpers/notifier.h"
#include "supervise/job/front.h"

namespace jobmedic {
namespace {

constexpr Millis kGrace = 5s;
constexpr int kGaveUp = 1;              // where the job itself exits 0
constexpr Millis kWorthwhileRun = 60s;  // a restart that bought this long was not in vain

void say(const Message& headline, const Rows& rows = {}) {
  if (wait_until_ready(STDERR_FILENO, POLLOUT, 3s))
    write_all(STDERR_FILENO, render_notice(headline, rows, Style::of(STDERR_FILENO)));
}

bool spans_nodes(const Timeline& timeline, const Variables& variables) {
  const Environment environment(variables.begin(), variables.end());
  if (rank_in_environment(environment) && world_size_in_environment(environment) > 1) return true;
  std::set<int> ranks;
  int world_size = 0;
  for (const Process& process : timeline.processes | std::views::values) {
    if (process.seen.role == Role::rank && process.seen.rank) ranks.insert(*process.seen.rank);
    if (process.seen.role == Role::rank)
      world_size = std::max(world_size, process.seen.world_size.value_or(0));
  }
  return world_size > std::ssize(ranks);
}

class Healer {
 public:
  Healer(RunOptions options, const HealOptions& healing)
      : options_(std::move(options)), healing_(&healing), given_(options_.command), input_(given_) {
    options_.attempts.emplace_back();
  }

  int run() {
    saved_.begin_attempt();
    JobEnd end = supervise(options_, signals_);
    try {
      while (end.record && prepare_another(end)) end = supervise(options_, signals_);
    } catch (const Error& error) {
      give_up({"heal.own-error", {{"reason", std::string(error.what())}}});
    }
    if (unhealed_ && end.exit_status == 0) end.exit_status = kGaveUp;
    if (const Count copies = saved_.copies_kept(); copies > 0)
      say({"heal.copies-kept", {{"count", copies}, {"folder", printable(saved_.guard().copies.native())}}});
    if (reach_) reach_->apply({});
    if (options_.notify && end.record && signals_) notify_of_end(*options_.notify, *end.record, *signals_);
    if (reach_ && offspring_.has_job_processes()) reach_->keep_files();
    reach_.reset();
    return end_like(end);
  }

 private:
  [[nodiscard]] Count attempts() const { return std::ssize(options_.attempts); }

  bool prepare_another(JobEnd& end) {
    if (end.asked_to_end || end.interrupted) return false;
    const Path record = end.record.value_or("");
    const Timeline timeline = read_record(record);
    const Diagnosis diagnosis = diagnose(timeline);
    if (!reach_) reach_ = std::make_unique<Reach>(record);
    if (const auto path = reach_->read_alarm()) {
      unhealed_ = true;
      return give_up({"heal.stopped-in-time", {{"reason", nested(refuse_overwriting(*path))}}});
    }
    // A loss that went wrong in the only attempt leaves the status alone, as it does without --heal.
    unhealed_ =
        diagnosis.is_fault() && (attempts() > 1 || kind_of_cause(diagnosis.cause()) != CauseKind::loss);
    if (!diagnosis.is_fault()) {
      if (attempts() > 1) say_what_worked();
      return false;
    }
    if (diagnosis.root->self_evident) return false;
    const Case failed = take_stock(diagnosis);
    auto outcome = decide(failed);
    if (const auto* reason = std::get_if<Message>(&outcome)) return give_up(*reason);
    Plan& plan = std::get<Plan>(outcome);
    if (const auto reason = pass_the_gate(failed, plan, record)) return give_up(*reason);
    adopt(plan, diagnosis);
    const int signal = pause(plan.wait);
    if (signal != 0) end = {.exit_status = 128 + signal, .interrupted = signal == SIGINT, .record = record};
    return signal == 0;
  }

  Case take_stock(const Diagnosis& diagnosis) {
    const Timeline& timeline = diagnosis.timeline();
    const auto tried = parse_name<Remedy>(options_.attempts.back().remedy);
    restarts_in_vain_ =
        tried == Remedy::restart && timeline.latest_time() < kWorthwhileRun ? restarts_in_vain_ + 1 : 0;
    const auto before = std::exchange(footprint_, footprint_of(diagnosis));
    if (before && footprint_ && tried && is_one_of(*tried, {Remedy::batch, Remedy::workers}))
      effects_[*tried].push_back(effect_of(*tried, *before, *footprint_));
    if (!before || !footprint_ || before->cause != footprint_->cause) effects_.clear();
    return {.timeline = &timeline,
            .diagnosis = &diagnosis,
            .command = given_,
            .treatment = treatment_,
            .loaders = reach_->read_notes().settings,
            .environment = reach_->given_environment(),
            .spans_nodes = spans_nodes(timeline, reach_->given_environment()),
            .restarts_in_vain = restarts_in_vain_,
            .effects = effects_};
  }

  std::variant<Plan, Message> decide(const Case& failed) {
    auto plan = plan_next(failed, *healing_);
    // The flags may name a checkpoint that was never written.
    if (!treatment_.appended.empty() && !has_checkpoint_ && failed.diagnosis->cause() == cause::kException &&
        failed.timeline->progress_at(Millis::max()).steps == 0) {
      plan = Plan{.treatment = treatment_, .change = {"heal.nothing-to-resume"}};
      resume_failed_ = true;
    }
    if (std::holds_alternative<Plan>(plan) && attempts() >= healing_->most_attempts)
      return Message{"heal.out-of-attempts", {{"count", attempts()}}};
    return plan;
  }

  // Nothing is ended for an attempt that will not be made. But what is left of the job may read and write
  // until it is, so the gate is then asked again.
  std::optional<Message> pass_the_gate(const Case& failed, Plan& plan, const Path& record) {
    const bool has_leftovers = offspring_.has_job_processes();
    Stakes stakes = weigh_stakes(failed, record);
    if (auto reason = refuse_rerun(failed, plan, stakes)) return reason;
    if (const int survivor = clear_away(*failed.timeline))
      return Message{"heal.survivor", {{"pid", Count{survivor}}}};
    if (has_leftovers) stakes = weigh_stakes(failed, record);
    if (stakes.saved && !refuse_rerun(failed, plan, stakes))
      stakes.not_copied = saved_.keep_copies(*stakes.saved);
    guarded_ = stakes.saved.has_value();

    plan.treatment.appended = resumes() ? expand_words(healing_->resume_with.value_or("")) : Words{};
    const ProcessSeen* program = patient_of(*failed.diagnosis).program;
    if (program != nullptr && attempts() == 1)
      plan.treatment.appended_to = resume_target(*failed.timeline, *program, given_);
    return refuse_rerun(failed, plan, stakes);
  }

  [[nodiscard]] bool resumes() const { return healing_->resume_with && (has_checkpoint_ || !resume_failed_); }

  // A server goes on with its files, as a job that resumes does.
  Stakes weigh_stakes(const Case& failed, const Path& record) {
    Stakes stakes{.spent_input = input_.find_spent()};
    if (healing_->from_scratch || has_checkpoint_ || patient_of(*failed.diagnosis).is_server) return stakes;
    stakes.saved = saved_.find(*failed.timeline, record);
    has_checkpoint_ = stakes.saved->checkpoint && healing_->resume_with;
    if (resumes()) stakes.saved.reset();
    return stakes;
  }

  // Returns the pid of a process that would not die, or 0.
  int clear_away(const Timeline& timeline) {
    const int survivor = offspring_.end_all(kGrace);
    std::set<int> pids;
    for (const Process& process : timeline.processes | std::views::values) pids.insert(process.seen.pid);
    remove_shared_memory_of(pids, timeline.run.since_epoch);
    wait_for_memory_to_drain();
    return survivor;
  }

  void adopt(const Plan& plan, const Diagnosis& diagnosis) {
    treatment_ = plan.treatment;
    input_.rewind();
    saved_.begin_attempt();
    reach_->apply(treatment_, guarded_ ? &saved_.guard() : nullptr);
    options_.command = treatment_.apply_to(given_);
    options_.attempts.back().cause = diagnosis.cause();
    options_.attempts.back().run = diagnosis.timeline().run.id;
    options_.attempts.push_back({.remedy = name_of(plan.remedy), .changes = treatment_.describe()});
    if (plan.remedy == Remedy::batch && plan.caveat) batch_caveat_ = plan.caveat;

    Rows rows;
    if (plan.caveat) rows.emplace_back("label.note", *plan.caveat);
    if (!treatment_.appended.empty())
      rows.push_back(
          {"label.note",
           {"heal.resuming", {{"words", shell_join(SecretMask().mask_command(treatment_.appended))}}}});
    say({plan.wait > 0ms ? "heal.attempt-after-wait" : "heal.attempt",
         {{"number", attempts()},
          {"most", healing_->most_attempts},
          {"change", nested(plan.change)},
          {"wait", plan.wait}}},
        rows);
  }

  // Returns the signal that ends the wait and the healing, or 0.
  int pause(Millis wait) {
    const SignalGate& signals = signals_ ? *signals_ : signals_.emplace();
    for (const Stopwatch waited;;) {
      while (const auto caught = signals.next()) {
        if (asks_to_end(caught->number)) return caught->number;
        if (caught->number == SIGTSTP && ::kill(::getpid(), SIGTSTP) == 0) let_through(SIGTSTP);
      }
      if (waited.elapsed() >= wait) return 0;
      wait_until_ready(signals.descriptor(), POLLIN, wait - waited.elapsed());
    }
  }

  void say_what_worked() const {
    Rows rows;
    for (auto& step : prescribe(treatment_, given_, reach_->read_notes().settings))
      rows.emplace_back("label.keep", std::move(step));
    if (batch_caveat_) rows.emplace_back("label.note", *batch_caveat_);
    say({rows.empty() ? "heal.finished-unchanged" : "heal.finished", {{"number", attempts()}}}, rows);
  }

  // Returns false, for "no other attempt".
  bool give_up(const Message& reason) const {  // NOLINT(*-nodiscard)
    say({attempts() > 1 ? "heal.giving-up" : "heal.not-trying",
         {{"reason", nested(reason)}, {"count", attempts()}}});
    return false;
  }

  RunOptions options_;
  const HealOptions* healing_;
  Words given_;
  Offspring offspring_;
  InputWatch input_;
  SavedFiles saved_;
  std::optional<SignalGate> signals_;
  std::unique_ptr<Reach> reach_;
  Treatment treatment_;
  std::optional<Footprint> footprint_;
  std::map<Remedy, std::vector<Effect>> effects_;
  std::optional<Message> batch_caveat_;
  Count restarts_in_vain_ = 0;
  bool has_checkpoint_ = false;  // to resume from
  bool resume_failed_ = false;
  bool guarded_ = false;
  bool unhealed_ = false;
};

}  // namespace

int heal(RunOptions options, const HealOptions& healing) { return Healer(std::move(options), healing).run(); }

}  // namespace jobmedic
