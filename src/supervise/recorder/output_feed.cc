#include "supervise/recorder/output_feed.h"

#include <unistd.h>

namespace jobmedic {
namespace {

constexpr std::size_t kMostLinesAtOnce = 30000;
constexpr std::size_t kMostOwnTexts = 8;

// The cost of reading goes by lines, and a flood of tiny ones must not delay the verdict.
void keep_last_lines(Backlog& backlog) {
  std::size_t start = backlog.bytes.size();
  for (std::size_t lines = 0; lines <= kMostLinesAtOnce; ++lines) {
    start = start > 0 ? backlog.bytes.rfind('\n', start - 1) : std::string::npos;
    if (start == std::string::npos) return;
  }
  backlog.bytes.erase(0, start);
  backlog.after_loss = true;
}

}  // namespace

OutputFeed::OutputFeed(RunSetup& setup, Progress so_far)
    : setup_(&setup),
      log_(setup.folder, setup.mask),
      splitters_(setup.channels.size()),
      so_far_(std::move(so_far)) {
  if (!setup.channels.empty()) log_.create_early();
}

LogScanner& OutputFeed::scanner() {
  if (scanner_) return *scanner_;
  Signatures signatures = with_built_in_signatures(setup_->options.signatures);
  // Of a live job we see the stacks, the command line and the end for ourselves, and need not guess.
  std::erase_if(signatures, [](const Signature& signature) {
    return is_one_of(signature.role, {SignatureRole::waiting, SignatureRole::symptom, SignatureRole::setting,
                                      SignatureRole::hint});
  });
  return scanner_.emplace(matcher_.emplace(std::move(signatures)), setup_->mask, Origin::live, so_far_);
}

void OutputFeed::read(Millis now, Events& events) {
  for (std::size_t i = 0; i < splitters_.size(); ++i) {
    auto backlog = setup_->channels[i].take_output();
    if (backlog.bytes.empty() && !backlog.after_loss) continue;
    LineSplitter& splitter = splitters_[i];
    if (setup_->channels[i].file) remove_own_text(backlog.bytes);
    keep_last_lines(backlog);
    if (backlog.after_loss) {
      splitter.skip_to_next_line();
      log_.append("[jobmedic: lines are missing here; they came faster than it reads]");
      if (!std::exchange(told_of_loss_, true)) events.emplace_back(Gap{"gap.output-flood", ""});
    }
    splitter.feed(backlog.bytes, [&](const Line& line) { take(line, now, events); });
    if (!splitter.at_line_start()) scanner().scan_unfinished(splitter.unfinished());
  }
  report(now, false, events);
}

void OutputFeed::read_to_end(Millis now, Events& events) {
  setup_->folder.bring_home();
  read(now, events);
  // A copy, because the terminal's cursor is still where the job left it.
  for (LineSplitter splitter : splitters_)
    splitter.finish([&](const Line& line) { take(line, now, events); });
  report(now, true, events);
}

void OutputFeed::take(const Line& line, Millis now, Events& events) {
  const Quote position = log_.next_position();
  if (line.redrawn) {
    scanner().scan_redrawn({position.source, position.line, line.text, true}, now);
    return;
  }
  const std::string text = log_.append(line.text);
  scanner().scan_line({position.source, position.line, text}, now, events);
}

void OutputFeed::report(Millis now, bool at_end, Events& events) {
  log_.flush(at_end);
  if (scanner_) scanner_->report(now, at_end, events);
}

void OutputFeed::expect(std::optional<Phase> phase) {
  if (scanner_) scanner_->expect(phase);
}

void OutputFeed::disregard(std::string own_text) {
  if (own_texts_.size() >= kMostOwnTexts) own_texts_.erase(own_texts_.begin());
  own_texts_.push_back(std::move(own_text));
}

void OutputFeed::remove_own_text(std::string& bytes) {
  std::erase_if(own_texts_, [&](const std::string& own) {
    const auto at = bytes.find(own);
    if (at != std::string::npos) bytes.erase(at, own.size());
    return at != std::string::npos;
  });
}

std::string OutputFeed::open_line() const {
  constexpr std::size_t kLongestOpenLine = 120;
  for (const auto& splitter : splitters_) {
    const auto text = setup_->mask.mask_text(splitter.unfinished());
    if (!trim(text).empty())
      return printable(
          trim(std::string_view(text).substr(text.size() - std::min(text.size(), kLongestOpenLine))));
  }
  return {};
}

bool OutputFeed::cursor_at_line_start() const {
  for (std::size_t i = 0; i < splitters_.size(); ++i) {
    if (setup_->channels[i].streams.back() == STDERR_FILENO) return splitters_[i].at_line_start();
  }
  return true;
}

}  // namespace jobmedic
