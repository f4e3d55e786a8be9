#pragma once

// What the words around a loss say about the part of the job that it belongs to.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "logs/span.h"

namespace jobmedic {

// The words before a loss on its line, such as "[regressor] fold 2 step".
struct LossLabel {
  std::uint64_t words = 0;    // a hash
  std::vector<Span> indices;  // of a trial, fold, stage or class
  bool validation = false;
  bool of_class = false;
  bool trial = false;
  bool rate_finder = false;

  [[nodiscard]] std::uint64_t key_in(std::string_view line) const;
};

// A line without a loss that begins or ends a part of the job.
struct Heading {
  enum class Kind : std::uint8_t {
    turn,  // something may change here, and the values will show whether it has
    part,
    resumed,
    trial,
    trial_ended,
    search_ended,
    rate_finder,
    rate_found,
  };

  Kind kind = Kind::turn;
  LossLabel label{};
};

// Both take text in lower case.
LossLabel read_label(std::string_view before_loss);
std::optional<Heading> read_heading(std::string_view line);

}  // namespace jobmedic
