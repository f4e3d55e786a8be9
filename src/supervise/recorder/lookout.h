#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "diagnose/stalls/stall.h"
#include "probe/process/process_tree.h"
#include "probe/ptrace/call_sampler.h"
#include "probe/threads/surveyor.h"
#include "record/journal.h"
#include "supervise/recorder/pace.h"

namespace jobmedic {

// Watches the threads of a job while it makes no progress, and records a survey when the diagnosis changes.
class Lookout {
 public:
  using CallSampler = std::function<std::vector<Sampled>(const std::vector<ThreadKey>&)>;

  // Without a sampler, no thread is ever touched.
  Lookout(const ProcessTree& tree, Pythons& pythons, Journal& journal, const SecretMask& mask,
          Outside outside, CallSampler sampler);

  [[nodiscard]] bool is_due(Millis now);

  // `known` gives the survey's open_line and shell_knows. Returns whether anything was recorded.
  bool look(Millis now, const Survey& known, bool record_anyway = false);

  // After a gap in our own running, what was measured before it means nothing.
  void start_over() { surveyor_.reset(); }

  // Works out native stacks that had to wait for memory.
  void finish();

 private:
  struct Standing {
    Root root = Root::unknown;
    Doubt doubt = Doubt::at_work;
    bool due = false;
    bool final = false;  // overdue or hopeless
    bool for_merging = false;
  };

  void follow_steps(Millis now);
  void note_flood(Survey& survey);
  void name_culprits(const Blockage& blockage, Survey& survey);
  void mark_step_makers(Survey& survey);
  bool catch_training(const Stall& stall, Survey& survey);
  [[nodiscard]] bool is_news(const Survey& survey, const Stall& stall, const Standing& standing) const;
  bool sample(const Stall& stall, Survey& survey, Millis now);
  void record(Survey survey);

  const ProcessTree* tree_;
  Pythons* pythons_;
  Journal* journal_;
  const SecretMask* mask_;
  Surveyor surveyor_;
  CallSampler sampler_;

  CpuBudget budget_{1000, 600ms};
  Count steps_ = 0;
  Millis looked_at_ = -1h;
  Millis next_sample_{};
  Millis sample_pause_{};
  Standing recorded_;
  bool awaits_second_look_ = false;
  Millis stalled_since_{};
  Millis outlasted_{};
  std::optional<Count> saved_;  // during a flood
  std::optional<Millis> saved_at_;
  std::set<ProcessId> step_makers_;  // kept, since thinning takes away the samples that show them
  std::map<int, std::map<int, RawThread>> sampled_stacks_;  // by pid and tid
  std::vector<RawProcess> unfinished_;
};

// Memory that we may use without harm to the job: what its tightest limit leaves, while it lives.
Bytes room_left(const Timeline& timeline);

}  // namespace jobmedic
