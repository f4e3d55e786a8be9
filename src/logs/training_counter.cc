#include "logs/training_counter.h"

#include <utility>

namespace jobmedic {
namespace {

constexpr Count kMovesToTakeOver = 20;

}  // namespace

bool TrainingCounter::yields_to(const Position& other, Claim claim) {
  if (!held_ || claim > claim_) return true;
  if (claim < claim_ || other.phase.value_or(Phase::training) != Phase::training) return false;
  const bool finished = held_->total > 0 && held_->value + stride_ >= held_->total;
  // A bare bar beside an unfinished one is an evaluation, however long it runs.
  return finished || (claim != Claim::bare && ++unanswered_ >= kMovesToTakeOver);
}

void TrainingCounter::advance(const Position& position, const StepCounter& all) {
  if (!held_ || held_->key != position.key) {
    stride_ = 1;
    wraps_ = false;
    epoch_at_start_ = all.epochs();
    done_ += position.value > 0 ? 1 : 0;
  } else if (position.value > held_->value) {
    stride_ = position.value - held_->value;
    done_ += stride_;
  } else if (position.value * 2 <= held_->value) {
    wraps_ = true;
    const Count over_the_end = std::max<Count>(position.total - held_->value, 0) + position.value;
    done_ += std::min(over_the_end, 2 * stride_);
  } else {
    return;  // a rank that is a little behind
  }
  held_ = position;
  held_->phase = Phase::training;
  unanswered_ = 0;
  changed_ = true;

  // Until an epoch has ended, its total may be the epoch's or the job's.
  const bool spans_epochs = !wraps_ && (all.epochs() > epoch_at_start_ + 1 || !all.counts_epochs());
  const auto later = spans_epochs || position.of_epochs ? 0 : all.epochs_left();
  const bool is_known = position.total > 0 && later && (wraps_ || later == 0);
  constexpr Count kLargestCount = Count{1} << 30U;
  left_.reset();
  if (is_known && *later < kLargestCount && position.total < kLargestCount)
    left_ = *later * position.total + position.total - position.value;
  held_->repeats = !is_known || wraps_;
}

std::optional<Phase> TrainingCounter::read(const Position& position, const StepCounter& all, bool has_loss) {
  moved_last_ = false;
  if (position.phase && position.phase != Phase::training) return position.phase;
  Claim claim = position.label.empty() || position.label == "item" ? Claim::bare : Claim::named;
  if (position.phase) claim = Claim::named;
  if (has_loss) claim = Claim::with_loss;
  if (position.of_epochs) claim = Claim::epochs;

  if (!held_ || held_->key != position.key) {
    const bool is_elsewhere = expected_.value_or(Phase::training) != Phase::training && !position.phase;
    if (is_elsewhere && (held_ || claim == Claim::bare)) return expected_;
    if (!yields_to(position, claim))
      return position.of_epochs || has_loss ? held_.value_or(position).phase : position.phase;
    claim_ = claim;
  }
  claim_ = std::max(claim_, claim);
  advance(position, all);
  moved_last_ = true;
  // Any loop has a bar.
  return claim_ == Claim::bare ? expected_ : Phase::training;
}

void TrainingCounter::note_loss() {
  if (moved_last_ && claim_ != Claim::epochs) claim_ = Claim::with_loss;
}

std::optional<TrainingCount> TrainingCounter::take(Millis time) {
  if (!held_ || !std::exchange(changed_, false)) return std::nullopt;
  return TrainingCount{time, held_->step(), done_, left_};
}

}  // namespace jobmedic
