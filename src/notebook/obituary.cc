#include "notebook/obituary.h"

#include <ranges>

#include "diagnose/job/crash_site.h"
#include "diagnose/job/ending.h"
#include "present/terminal.h"
#include "present/wording.h"
#include "record/secrets.h"

namespace jobmedic {
namespace {

struct CellPlace {
  std::vector<Frame> frames;  // those in cells, innermost first
  bool sampled = false;       // a moment before the death
};

std::vector<Frame> frames_in_cells(const Stack& stack, const Cells& cells) {
  std::vector<Frame> frames;
  for (const Frame& frame : stack | std::views::reverse) {
    const Cell* cell = cells.find(frame);
    const bool is_magic = cell != nullptr && cell->line(frame.line).starts_with("%%") && !frames.empty();
    if (cell != nullptr && !is_magic && (frames.empty() || frames.back() != frame)) frames.push_back(frame);
  }
  return frames;
}

CellPlace place_of_death(const Timeline& timeline, const Cells& cells) {
  const Death death = whole_job(timeline, timeline.latest_time());
  std::vector<const Stack*> exact;
  for (const Crash& crash : timeline.crashes) {
    if (crash.process.id == kRootProcess) exact.push_back(crashed_stack(crash));
  }
  const Backtrace* printed = death.manner() == Manner::crash ? printed_backtrace(timeline, death) : nullptr;
  if (printed != nullptr) exact.push_back(&printed->stack);
  for (const Stack* stack : exact) {
    if (auto frames = stack != nullptr ? frames_in_cells(*stack, cells) : std::vector<Frame>{};
        !frames.empty())
      return {std::move(frames)};
  }
  // A sample from before the cell began shows another cell.
  const auto& last = death.end.last_place;
  if (!last || !cells.running || timeline.run.since_epoch + last->time < cells.running->since_epoch)
    return {};
  return {frames_in_cells(last->stack, cells), true};
}

Message obituary_headline(const CellPlace& place, const Cells& cells) {
  if (!cells.running) return {"notebook.died-idle"};
  if (!cells.running->cell) return {"notebook.died"};
  const std::string title = cells.running->cell->title();
  const auto own = std::ranges::find(place.frames, title, &Frame::file);
  if (own == place.frames.end()) return {"notebook.died-in", {{"cell", title}}};
  return {place.sampled ? "notebook.died-near" : "notebook.died-at", {{"cell", title}, {"line", own->line}}};
}

std::string quote_cells(const CellPlace& place, const Cells& cells) {
  constexpr std::size_t kMostQuoted = 4;
  constexpr std::size_t kLongestQuoted = 160;
  SecretMask mask;
  mask.learn_own_environment();
  std::string lines;
  for (const Frame& frame : place.frames | std::views::take(kMostQuoted) | std::views::reverse) {
    const Cell* cell = cells.find(frame);
    const std::string code = mask.mask_text(printable(trim(cell != nullptr ? cell->line(frame.line) : "")));
    lines += render_row(frame.file + ":" + std::to_string(frame.line), shorten(code, kLongestQuoted), {});
  }
  return lines;
}

// Nobody types a kernel's command.
void fit_to_notebook(Verdict& verdict) {
  std::erase_if(verdict.fixes, [](const Note& fix) { return fix.message.id == "fix.heal"; });
  std::erase_if(verdict.gaps, [](const Note& gap) { return gap.message.id == "gap.notebook"; });
  for (Note& fix : verdict.fixes) {
    if (fix.message.id == "fix.trace") fix.message = {"notebook.trace"};
  }
}

}  // namespace

std::string write_obituary(const Timeline& timeline, Verdict verdict, const Cells& cells,
                           const Path& record) {
  fit_to_notebook(verdict);
  const CellPlace place = place_of_death(timeline, cells);
  return render_notice(obituary_headline(place, cells), {}, {}) + quote_cells(place, cells) +
         render_verdict(verdict, timeline.run, record, {});
}

}  // namespace jobmedic
