#include "supervise/recorder/lookout.h"

#include <ranges>

#include "base/clock.h"
#include "diagnose/stalls/flood.h"
#include "diagnose/stalls/lead.h"
#include "diagnose/stalls/look_schedule.h"
#include "diagnose/stalls/withdrawal.h"
#include "probe/files/open_files.h"
#include "probe/threads/stack_copier.h"
#include "record/headroom.h"
#include "supervise/helpers/native_stacks.h"

namespace jobmedic {
namespace {

constexpr Bytes kMostCopiedInALook = 16 * kMiB;
constexpr int kMostNamedCulprits = 4;
constexpr int kMostSavers = 16;
constexpr Millis kSecondLookAfter = 240ms;
constexpr Millis kFirstSamplePause = 2s;
constexpr Millis kLongestSamplePause = 10min;

bool saw_file_calls(const Actor& actor) { return actor.calls().file_calls > 0; }

}  // namespace

Bytes room_left(const Timeline& timeline) {
  if (timeline.samples.empty()) return 0;
  if (timeline.samples.back().process_count == 0 && timeline.root_end() != nullptr) return kGiB;
  // A limit on the job's address space is not one that we share.
  Sample shared{.memory = timeline.samples.back().memory};
  std::erase_if(shared.memory, [](const MemoryPool& pool) { return pool.name == kAddressSpacePool; });
  const MemoryPool* pool = tightest_pool(shared);
  return pool != nullptr ? headroom(shared, *pool).value_or(0) : kGiB;
}

Lookout::Lookout(const ProcessTree& tree, Pythons& pythons, Journal& journal, const SecretMask& mask,
                 Outside outside, CallSampler sampler)
    : tree_(&tree),
      pythons_(&pythons),
      journal_(&journal),
      mask_(&mask),
      surveyor_(pythons, std::move(outside)),
      sampler_(std::move(sampler)) {}

// A step ends whatever was being watched.
void Lookout::follow_steps(Millis now) {
  const Count steps = journal_->timeline().progress_at(now).steps;
  if (std::exchange(steps_, steps) == steps) return;
  surveyor_.reset();
  recorded_ = {};
  awaits_second_look_ = false;
  step_makers_.clear();
  sampled_stacks_.clear();
  unfinished_.clear();
  looked_at_ = -1h;
  // Only a long run of steps earns back a prompt sample.
  sample_pause_ = sample_pause_ * 9 / 10;
}

bool Lookout::is_due(Millis now) {
  follow_steps(now);
  const Timeline& timeline = journal_->timeline();
  if (timeline.root_end() != nullptr || timeline.stall_kill ||
      told_to_end(timeline, looked_at_ - kSecondLookAfter))
    awaits_second_look_ = false;
  if (awaits_second_look_) return now - looked_at_ >= kSecondLookAfter;
  const Urgency urgency = urgency_of_look(timeline, now, looked_at_, recorded_.due);
  return urgency == Urgency::now || (urgency == Urgency::if_affordable && budget_.allows(now));
}

bool Lookout::look(Millis now, const Survey& known, bool record_anyway) {
  const Timeline& timeline = journal_->timeline();
  follow_steps(now);
  const auto started = thread_cpu_time();
  Survey survey = surveyor_.look(tree_->subjects(), looked_at_ = now);
  survey.open_line = known.open_line;
  survey.shell_knows = known.shell_knows;
  survey.outlasted = outlasted_;
  note_flood(survey);
  mark_step_makers(survey);
  Stall stall = assess(timeline, survey);
  budget_.spend(now, thread_cpu_time() - started);
  if (catch_training(stall, survey)) stall = assess(timeline, survey);
  if (sample(stall, survey, now)) stall = assess(timeline, survey);
  if (!stall.blockage) {
    awaits_second_look_ = false;
    return false;
  }

  const Standing standing{stall.blockage->root, stall.blockage->doubt, stall.due,
                          stall.overdue || stall.hopeless, may_await_other_nodes(timeline, stall)};
  const bool has_news = is_news(survey, stall, standing);
  // Threads are read one by one, so a single look may catch a wait just as it ends, or a job just as it is
  // killed.
  const bool changes_verdict = (standing.due || recorded_.due) && (!stall.overdue || recorded_.final);
  awaits_second_look_ =
      has_news && changes_verdict && !awaits_second_look_ && !is_overdue_by_samples(timeline);
  if (!record_anyway && (!has_news || awaits_second_look_)) {
    finish();
    return false;
  }
  if (recorded_.due && !standing.due) outlasted_ = std::max(outlasted_, now - stalled_since_);
  if (!recorded_.due) stalled_since_ = now - stall.blockage->held;
  recorded_ = standing;
  if (stall.due || record_anyway) {
    name_culprits(*stall.blockage, survey);
    Bytes allowance = std::min(kMostCopiedInALook, room_left(timeline) / 8);
    unfinished_.clear();
    for (const auto& subject : tree_->subjects()) {
      if (allowance > 0)
        unfinished_.push_back(copy_stacks(subject.pid, pythons_->reader(subject, now),
                                          sampled_stacks_[subject.pid], allowance));
    }
  }
  record(std::move(survey));
  return true;
}

void Lookout::note_flood(Survey& survey) {
  survey.flood = find_flood(journal_->timeline(), survey.time);
  if (!survey.flood) {
    saved_.reset();
    return;
  }
  Count saved = 0;
  for (const ProcessView& process : survey.processes | std::views::take(kMostSavers))
    saved += bytes_being_saved(process.pid);
  if (std::exchange(saved_, saved).value_or(saved) != saved) saved_at_ = survey.time;
  survey.flood->saved_at = saved_at_;
}

// What is too dear for every look: the variables, and who has a file locked.
void Lookout::name_culprits(const Blockage& blockage, Survey& survey) {
  std::set<int> suspects{blockage.lead.view->pid};
  for (const Actor& culprit : blockage.culprits | std::views::take(kMostNamedCulprits))
    suspects.insert(culprit.view->pid);
  for (ProcessView& process : survey.processes) {
    if (!suspects.contains(process.pid)) continue;
    add_locals(process, pythons_->reader({process.id, process.pid}, survey.time));
    for (ThreadView& thread : process.threads) {
      if (thread.wait.kind == WaitKind::file_lock)
        thread.wait.locker = find_locker(thread.wait.object, process.pid);
      if (thread.calls && blockage.root == Root::polled_lock)
        thread.calls->locker = find_locker(thread.calls->path, process.pid);
    }
  }
}

void Lookout::mark_step_makers(Survey& survey) {
  if (step_makers_.empty()) step_makers_ = find_step_makers(journal_->timeline(), survey.time);
  for (auto& process : survey.processes) process.made_steps = step_makers_.contains(process.id);
}

// The last check before a stall is reported or a job ended.
bool Lookout::catch_training(const Stall& stall, Survey& survey) {
  const bool is_new = (stall.due && !recorded_.due) || (stall.overdue && !recorded_.final);
  const auto trainer = is_new ? pythons_->catch_training(tree_->subjects(), survey.time) : std::nullopt;
  for (auto& process : survey.processes) {
    if (process.id == trainer) process.trained_at = survey.time;
  }
  return trainer.has_value();
}

bool Lookout::is_news(const Survey& survey, const Stall& stall, const Standing& standing) const {
  const Timeline& timeline = journal_->timeline();
  // Again each time that it has lasted twice as long, so that the record shows how long.
  const bool lasts = standing.for_merging && timeline.survey && stall.blockage &&
                     (stall.time - timeline.survey->time) * 2 >= std::max<Millis>(stall.blockage->held, 8s);
  // The samples alone may say that there is a stall, and only a survey can overrule them.
  if (!recorded_.due)
    return standing.due || lasts || standing.for_merging != recorded_.for_merging ||
           is_overdue_by_samples(timeline);
  if (standing.due && ((standing.final && !recorded_.final) || standing.doubt < recorded_.doubt)) return true;
  if (standing.due && standing.root == recorded_.root) return false;
  return !timeline.survey || has_eased(timeline, assess(timeline, *timeline.survey), survey);
}

bool Lookout::sample(const Stall& stall, Survey& survey, Millis now) {
  const auto suspects = threads_to_sample(stall);
  const bool is_rested = now >= next_sample_ - sample_pause_ + kFirstSamplePause;
  const bool last_chance =
      stall.overdue && !recorded_.final && (is_rested || std::ranges::none_of(suspects, saw_file_calls));
  if (suspects.empty() || (now < next_sample_ && !last_chance)) return false;
  if (!sampler_) {
    survey.gaps.push_back(
        {journal_->timeline().run.attached_at ? "gap.calls-on-request" : "gap.calls-passive", ""});
    return false;
  }
  sample_pause_ = std::clamp(sample_pause_ * 3, kFirstSamplePause, kLongestSamplePause);
  next_sample_ = now + sample_pause_;
  std::vector<ThreadKey> keys;
  for (const auto& actor : suspects) keys.push_back({actor.view->pid, actor.thread->tid});
  if (keys.size() == 1) wait_for_poller(keys.front());
  sampled_stacks_.clear();
  for (auto& [key, calls, stack] : sampler_(keys)) {
    if (stack) sampled_stacks_[key.pid][key.tid] = std::move(*stack);
    if (!calls) continue;
    calls->path = mask_->mask_text(std::move(calls->path));
    auto& threads = std::ranges::find(survey.processes, key.pid, &ProcessView::pid)->threads;
    surveyor_.note_calls(key, *calls);
    std::ranges::find(threads, key.tid, &ThreadView::tid)->calls = calls;
  }
  return true;
}

void Lookout::record(Survey survey) {
  const Bytes room = room_left(journal_->timeline());
  if (room < 2 * kNativeStacksNeed) {
    survey.gaps.push_back({"gap.native-no-room", format_bytes(room)});
  } else if (!unfinished_.empty() && !add_native_stacks(std::exchange(unfinished_, {}), survey.processes)) {
    survey.gaps.push_back({"gap.native-failed", ""});
  }
  for (auto& process : survey.processes) {
    fold_idle_threads(process);
    for (auto& thread : process.threads) {
      thread.wait.name = mask_->mask_text(std::move(thread.wait.name));
      thread.wait.object = mask_->mask_text(std::move(thread.wait.object));
    }
  }
  journal_->add(std::move(survey));
  journal_->flush();
}

void Lookout::finish() {
  const auto& recorded = journal_->timeline().survey;
  if (unfinished_.empty() || !recorded || room_left(journal_->timeline()) < 2 * kNativeStacksNeed) return;
  Survey survey = *recorded;
  std::erase_if(survey.gaps, [](const Gap& gap) { return gap.what == "gap.native-no-room"; });
  record(std::move(survey));
}

}  // namespace jobmedic
