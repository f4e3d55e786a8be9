#include "notebook/cells.h"

#include <nlohmann/json.hpp>

#include <ranges>

namespace jobmedic {
namespace {

// IPython drops them before it compiles a cell.
Count leading_blank_lines(std::string_view text) {
  return std::ranges::count(text.substr(0, text.find_first_not_of(" \t\r\n")), '\n');
}

void take_cell_note(const nlohmann::json& note, Cells& cells) {
  const std::string kind = note.value("kind", "");
  if (kind == "began") cells.running = {note.at("request").dump(), Millis(note.value("time", Count{}))};
  if (kind == "ended") cells.running.reset();
  if (kind == "leaving") cells.leaving = true;
  if (kind != "cell") return;
  const Cell cell{note.value("number", Count{}), note.value("text", "")};
  cells.by_file[note.value("file", "")] = cell;
  if (!cells.running) return;
  if (!cells.running->cell) {
    cells.running->cell = cell;
  } else if (const Cell& outer = *cells.running->cell; trim(outer.text).ends_with(trim(cell.text))) {
    // The body of %%capture. Blank lines in place of the magic keep its lines where the user sees them.
    const auto before = std::string_view(outer.text).substr(0, outer.text.rfind(trim(cell.text)));
    const auto above = static_cast<std::size_t>(std::ranges::count(before, '\n'));
    cells.by_file[note.value("file", "")] = {outer.number, std::string(above, '\n').append(trim(cell.text))};
  }
}

void name_frame(const Cells& cells, Frame& frame) {
  if (const auto known = cells.by_file.find(frame.file); known != cells.by_file.end()) {
    frame.file = known->second.title();
    frame.line += leading_blank_lines(known->second.text);
    return;
  }
  // %%time compiles what is below it under a name that every such cell shares.
  const Cell* running = cells.running && cells.running->cell ? &*cells.running->cell : nullptr;
  if (running == nullptr || !frame.file.starts_with("<timed e") || frame.function != "<module>" ||
      !trim(running->text).starts_with("%%time"))
    return;
  const std::string_view text = running->text;
  const auto body = std::min(text.find('\n', text.find('%')), text.size());
  frame.file = running->title();
  frame.line += leading_blank_lines(text) + leading_blank_lines(text.substr(body));
}

}  // namespace

std::string_view Cell::line(Count wanted) const {
  std::string_view rest = text;
  for (Count at = 1; at < wanted; ++at) {
    const auto end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  return rest.substr(0, rest.find('\n'));
}

const Cell* Cells::find(const Frame& frame) const {
  if (running) {
    if (const auto& cell = running->cell; cell && cell->title() == frame.file) return &*cell;
  }
  for (const Cell& cell : by_file | std::views::values) {
    if (cell.title() == frame.file) return &cell;
  }
  return nullptr;
}

Cells parse_cell_notes(std::string_view notes) {
  Cells cells;
  for (const auto line : split(notes, '\n')) {
    try {
      take_cell_note(nlohmann::json::parse(line), cells);
    } catch (const nlohmann::json::exception&) {
      continue;  // torn by the kernel's death
    }
  }
  return cells;
}

void name_cells(const Cells& cells, Timeline& timeline) {
  const auto name = [&](Stack& stack) {
    for (Frame& frame : stack) name_frame(cells, frame);
  };
  for (Process& process : timeline.processes | std::views::values) {
    if (process.end && process.end->last_place) name(process.end->last_place->stack);
  }
  for (Backtrace& backtrace : timeline.backtraces) name(backtrace.stack);
  for (Traceback& traceback : timeline.tracebacks) name(traceback.frames);
  for (Crash& crash : timeline.crashes) {
    for (ThreadView& thread : crash.process.threads) name(thread.stack);
  }
}

}  // namespace jobmedic
