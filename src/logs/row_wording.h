#pragma once

#include <span>
#include <string>

#include "logs/log_forms.h"

namespace jobmedic {

struct Cell {
  std::string name;
  Column column = Column::other;
  std::string value{};
};

// Whether rows with these columns are the steps of training, and not samples that have a loss.
bool are_columns_of_progress(std::span<const Cell> cells, std::string_view path);

// Words rows of numbers as a job would print them, so that one scanner and one set of rules serve both:
// "epoch 1 step 40 train_loss: 0.52 lr: 0.01".
class RowWording {
 public:
  // Empty for a row with no loss, gradient norm or loss scale.
  std::string word(std::span<const Cell> cells);

 private:
  std::string reward_;  // the latest, which often has rows of its own
};

}  // namespace jobmedic
