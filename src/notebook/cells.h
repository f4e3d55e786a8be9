#pragma once

// What kernel_hook.py has noted of a notebook's cells.

#include <map>

#include "record/timeline.h"

namespace jobmedic {

inline constexpr std::size_t kMostCellNotes = 8 * kMiB;

struct Cell {
  Count number = 0;
  std::string text;

  [[nodiscard]] std::string title() const { return "In[" + std::to_string(number) + "]"; }

  // Counted from 1. Empty if there is no such line.
  [[nodiscard]] std::string_view line(Count wanted) const;
};

struct RunningCell {
  std::string request;  // its header, as JSON
  Millis since_epoch{};
  std::optional<Cell> cell{};
};

struct Cells {
  std::map<std::string, Cell> by_file;
  std::optional<RunningCell> running;
  bool leaving = false;  // the kernel had begun to exit in good order

  // The one that a frame is in, once it has been named. Null for any other frame.
  [[nodiscard]] const Cell* find(const Frame& frame) const;
};

Cells parse_cell_notes(std::string_view notes);

// Turns "/tmp/ipykernel_4711/123456.py" into "In[3]" in every stack, with lines as the editor counts them.
void name_cells(const Cells& cells, Timeline& timeline);

}  // namespace jobmedic
