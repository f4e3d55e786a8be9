#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "record/quote.h"

namespace jobmedic {

enum class Measure : std::uint8_t { loss, gradient_norm, loss_scale };

// One printed value.
struct LossMark {
  Millis time{};
  Count output_line = 0;
  std::string value;  // as printed
  std::string step;   // "step 40", if the line or the one before has a counter
  Quote quote;
};

// A step up to a higher level, from which the values have not come back.
struct LossRise {
  LossMark mark;
  Count values = 0;   // since, the first included
  double before = 0;  // the mean of the last few values before it
  double spread = 0;  // and their standard deviation
  double after = 0;   // the mean of the first few
  double midway = 0;  // the level at a quarter to a half of the way since
  double level = 0;
};

// The values printed under one name in one phase, trial, fold or run, in bounded space.
struct LossSeries {
  std::string name;
  Measure measure = Measure::loss;
  std::optional<Count> first_step;
  bool beside_reward = false;  // reinforcement learning, where a loss need not fall

  // Of its last value, finite or not.
  Millis last_time{};
  Count last_line = 0;

  // What the output says about it.
  bool validation = false;    // its lines say so, where its name does not
  bool of_class = false;      // a row of a table by class
  bool trial = false;         // one of a search, which expects some to fail
  bool rate_finder = false;   // it is driven to diverge
  bool starts_late = false;   // the model had been trained before its first value
  bool concluded = false;     // the job has said that it is over
  bool started_over = false;  // the same loop has since begun again, and printed finite values

  // Of the finite values.
  Count count = 0;
  Count stride = 1;
  std::vector<double> means;  // of each `stride` in turn
  std::vector<double> recent;
  double lowest = 0;
  double highest = 0;
  Count unchanged = 0;  // how many at the end are the same
  std::optional<LossMark> first;
  std::optional<LossMark> last;
  std::optional<LossMark> jump;  // where it left its usual range, if it has not come back
  double held = 0;  // the highest level that it has kept after a jump, until it has settled again
  std::optional<LossRise> rise;
  Count longest_rise = 0;  // of those that it came back from, in values

  // Of the latest spell of values that are not finite. For a loss scale, of overflows.
  Count bad = 0;
  Count bad_at_end = 0;
  Count good_since_first_bad = 0;
  Count good_at_end = 0;
  std::optional<LossMark> first_bad;
  Count longest_bad = 0;
  Count good_wanted = 0;  // before a lasting spell is over; more after each relapse
};

// The main series of a name, and a few others. A later curve of that name replaces this one.
struct LossCurve : LossSeries {
  std::vector<LossSeries> others;
};

// "Train-CrossEntropy" as " train crossentropy ", for finding whole words in.
inline std::string spaced_words(std::string_view name) {
  std::string words = " " + lower_case(name) + " ";
  std::ranges::replace_if(words, [](char c) { return c == '_' || c == '/' || c == '.' || c == '-'; }, ' ');
  return words;
}

// So many finite values in a row end a spell.
inline constexpr Count kLossRecovery = 50;

// A spell lasts with so many bad values in a row, or so many in all at one time in ten.
inline constexpr Count kLastingRun = 3;
inline constexpr Count kLastingSpell = 10;

// The keys on disk; see event_fields.h.
// clang-format off
template <class F> void fields(LossMark& e, F f) {
  f("t", e.time); f("output_line", e.output_line); f("value", e.value); f("step", e.step); f("quote", e.quote);
}
template <class F> void fields(LossRise& e, F f) {
  f("mark", e.mark); f("values", e.values); f("before", e.before); f("spread", e.spread); f("after", e.after);
  f("midway", e.midway); f("level", e.level);
}
template <class F> void fields(LossSeries& e, F f) {
  f("name", e.name); f("measure", e.measure); f("first_step", e.first_step); f("beside_reward", e.beside_reward);
  f("count", e.count); f("stride", e.stride); f("means", e.means); f("recent", e.recent); f("lowest", e.lowest);
  f("highest", e.highest); f("unchanged", e.unchanged); f("first", e.first); f("last", e.last); f("jump", e.jump);
  f("bad", e.bad); f("bad_at_end", e.bad_at_end); f("good_since_first_bad", e.good_since_first_bad);
  f("good_at_end", e.good_at_end); f("first_bad", e.first_bad); f("longest_bad", e.longest_bad);
  f("good_wanted", e.good_wanted); f("held", e.held); f("last_time", e.last_time);
  f("last_line", e.last_line); f("validation", e.validation);
  f("of_class", e.of_class); f("trial", e.trial); f("rate_finder", e.rate_finder); f("starts_late", e.starts_late);
  f("concluded", e.concluded); f("started_over", e.started_over); f("rise", e.rise);
  f("longest_rise", e.longest_rise);
}
template <class F> void fields(LossCurve& e, F f) { fields(static_cast<LossSeries&>(e), f); f("others", e.others); }
// clang-format on

}  // namespace jobmedic
