#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/units.h"
#include "logs/row_wording.h"
#include "record/frames.h"

namespace jobmedic {

// Whether these are the first bytes of a TensorBoard event file.
bool starts_as_event_file(std::string_view start);

// The scalars of one step, as a job would print them.
struct EventRow {
  Count record = 0;  // counted from 1
  Millis since_epoch{};
  std::string_view text;
};

// Reads the scalars in a TensorBoard event file, in bounded memory.
class EventFile {
 public:
  using Sink = std::function<void(const EventRow&)>;

  explicit EventFile(std::string_view path);

  // With an empty `sink`, records are only counted.
  void feed(std::string_view bytes, const Sink& sink);

  // A length was wrong, and no later record can be found.
  [[nodiscard]] bool is_broken() const { return broken_; }

  // Also if it ends within a record, or one of them was passed over for its checksum.
  [[nodiscard]] bool is_damaged() const { return broken_ || spoilt_ || !pending_.empty() || to_skip_ > 0; }

 private:
  struct Tag {
    Column column = Column::other;
    Count values = 0;
  };

  std::size_t read_record(std::string_view bytes, const Sink& sink);
  void read_event(std::string_view payload, const Sink& sink);
  void add_scalar(const std::string& tag, std::string value, const Sink& sink);
  void end_row(const Sink& sink);

  std::string prefix_;  // of its tags, where only the folder tells validation from training
  RowWording wording_;
  std::map<std::string, Tag> tags_;
  std::string pending_;
  std::uint64_t to_skip_ = 0;
  Count records_ = 0;
  bool broken_ = false;
  bool spoilt_ = false;

  std::vector<Cell> row_;
  EventRow place_;
  Count step_ = 0;
  Count row_values_ = 0;  // the most that any of the row's tags has had
  Count main_values_ = 0;
  Count main_step_ = 0;  // of the loss that is written most often
};

}  // namespace jobmedic
