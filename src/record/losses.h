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

// All the values printed under one name, in bounded space. A later curve of that name replaces this one.
struct LossCurve {
  std::string name;
  Measure measure = Measure::loss;
  std::optional<Count> first_step;
  bool beside_reward = false;  // reinforcement learning, where a loss need not fall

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

  // Of the latest spell of values that are not finite. For a loss scale, of overflows.
  Count bad = 0;
  Count bad_at_end = 0;
  Count good_since_first_bad = 0;
  Count good_at_end = 0;
  std::optional<LossMark> first_bad;
};

// "Train-CrossEntropy" as " train crossentropy ", for finding whole words in.
inline std::string spaced_words(std::string_view name) {
  std::string words = " " + lower_case(name) + " ";
  std::ranges::replace_if(words, [](char c) { return c == '_' || c == '/' || c == '.' || c == '-'; }, ' ');
  return words;
}

// So many finite values in a row end a spell.
inline constexpr Count kLossRecovery = 50;

// The keys on disk; see event_fields.h.
// clang-format off
template <class F> void fields(LossMark& e, F f) {
  f("t", e.time); f("output_line", e.output_line); f("value", e.value); f("step", e.step); f("quote", e.quote);
}
template <class F> void fields(LossCurve& e, F f) {
  f("name", e.name); f("measure", e.measure); f("first_step", e.first_step); f("beside_reward", e.beside_reward);
  f("count", e.count); f("stride", e.stride); f("means", e.means); f("recent", e.recent); f("lowest", e.lowest);
  f("highest", e.highest); f("unchanged", e.unchanged); f("first", e.first); f("last", e.last); f("jump", e.jump);
  f("bad", e.bad); f("bad_at_end", e.bad_at_end); f("good_since_first_bad", e.good_since_first_bad);
  f("good_at_end", e.good_at_end); f("first_bad", e.first_bad);
}
// clang-format on

}  // namespace jobmedic
