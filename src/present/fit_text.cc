#include "present/fit_text.h"

#include <fmt/core.h>

#include "present/wording.h"

namespace jobmedic {
namespace {

Message about(const char* id, const Load& load) {
  return {id, {{"batch", load.batch.value_or(0)}, {"workers", load.workers.value_or(0)}}};
}

Argument phrase(const Load& load) {
  const char* id = load.workers ? "fit.load-workers" : "fit.load-none";
  if (load.batch) id = load.workers ? "fit.load-both" : "fit.load-batch";
  const Argument settings = nested(about(id, load));
  return load.tight_heap ? nested({"fit.load-tight", {{"load", settings}}}) : settings;
}

Message describe(const char* id, const Outlook& outlook) {
  const auto& [low, expected, high] = outlook.peak;
  return {id,
          {{"low", Size{low}},
           {"expected", Size{expected}},
           {"high", Size{high}},
           {"limit", Size{outlook.limit}}}};
}

// Memory against the batch size.
class TextChart {
 public:
  TextChart(const Outlook& outlook, Count last_batch, const Style& style)
      : columns_(style.width > 0 ? std::clamp<Count>(static_cast<Count>(style.width) - 24, 20, kWidest)
                                 : kWidest),
        last_batch_(last_batch),
        // A limit far above would press everything else into the bottom row.
        top_(outlook.limit <= outlook.peak.high * 3 ? std::max(outlook.limit, outlook.peak.high)
                                                    : outlook.peak.high),
        cells_(kRows, std::string(static_cast<std::size_t>(columns_) + 1, ' ')) {
    top_ = std::max({top_, outlook.line.back().second, kMiB});
    if (outlook.limit <= top_) std::ranges::fill(cells_[row_of(outlook.limit)], '-');
    for (const auto& [batch, bytes] : outlook.line) mark(batch, bytes, '.');
  }

  void mark(Count batch, Bytes bytes, char sign) {
    cells_[row_of(bytes)][static_cast<std::size_t>(batch * columns_ / last_batch_)] = sign;
  }

  void mark(Count batch, const Range& range) {
    for (Bytes bytes = range.low; bytes <= range.high; bytes += top_ / Bytes{kRows} / 2)
      mark(batch, bytes, '|');
    mark(batch, range.expected, 'X');
  }

  [[nodiscard]] std::string render(Bytes limit, const Style& style) const {
    std::string text;
    for (std::size_t row = kRows; row-- > 0;) {
      const bool at_limit = limit <= top_ && row == row_of(limit);
      std::string scale = row == kRows - 1 || row == 0 ? format_bytes(row == 0 ? 0 : top_) : "";
      if (at_limit) scale = format_bytes(limit);
      const std::string cells = cells_[row].substr(0, cells_[row].find_last_not_of(' ') + 1);
      text += dimmed(fmt::format("{:>11} |", scale), style) +
              (at_limit ? highlighted(cells + " " + words_for(Message{"fit.limit"}), style) : cells) + "\n";
    }
    return text +
           dimmed(fmt::format("{:>13}{}\n{:>14}{:>{}}", "+", std::string(cells_[0].size(), '-'), 0,
                              last_batch_, columns_),
                  style) +
           "\n";
  }

 private:
  static constexpr std::size_t kRows = 11;
  static constexpr Count kWidest = 56;

  [[nodiscard]] std::size_t row_of(Bytes bytes) const {
    return static_cast<std::size_t>((std::min(bytes, top_) * 2 * Bytes{kRows - 1} + top_) / (2 * top_));
  }

  Count columns_;
  Count last_batch_;
  Bytes top_;
  Words cells_;
};

std::string render_chart(const Fit& fit, const Outlook& outlook, bool of_gpu, const Style& style) {
  if (outlook.line.empty()) return {};
  TextChart chart(outlook, outlook.line.back().first, style);
  for (const Probe& probe : fit.probes) {
    if (probe.end != ProbeEnd::too_big && !probe.load.tight_heap)
      chart.mark(probe.load.batch.value_or(0), of_gpu ? probe.gpu.value_or(0) : probe.host, 'o');
  }
  chart.mark(fit.wanted.batch.value_or(0), outlook.peak);
  return "\n  " + dimmed(words_for(Message{of_gpu ? "fit.chart-gpu" : "fit.chart-host"}), style) + "\n" +
         chart.render(outlook.limit, style);
}

}  // namespace

Message fit_summary(const Fit& fit) {
  if (!fit.host) return {"fit.nothing-fits", {{"load", phrase(fit.probes.back().load)}}};
  constexpr std::array kByAnswer{"fit.fits-yes", "fit.fits-perhaps", "fit.fits-no"};
  return {kByAnswer.at(static_cast<std::size_t>(fit.fits)), {{"load", phrase(fit.wanted)}}};
}

std::string render_probe(const Probe& probe, const Style& style) {
  const Message held{probe.gpu ? "fit.held-both" : "fit.held-host",
                     {{"host", Size{probe.host}}, {"gpu", Size{probe.gpu.value_or(0)}}}};
  constexpr std::array kByEnd{"fit.probe-enough-steps", "fit.probe-finished", "fit.probe-timed-out",
                              "fit.probe-too-big"};
  return render_notice(
      {kByEnd.at(static_cast<std::size_t>(probe.end)),
       {{"load", phrase(probe.load)}, {"held", nested(held)}, {"steps", probe.steps}, {"took", probe.took}}},
      {}, style);
}

std::string render_fit(const Fit& fit, const Style& style) {
  Rows rows;
  if (fit.host) rows.emplace_back("label.host", describe("fit.peak", *fit.host));
  if (fit.gpu) rows.emplace_back("label.gpu", describe("fit.peak", *fit.gpu));
  if (const auto& load = fit.largest_batch) {
    const Message safe = about(load->workers ? "fit.largest-batch-with" : "fit.largest-batch", *load);
    rows.push_back(
        {"label.safe", {fit.is_checked ? "fit.checked" : "fit.unchecked", {{"what", nested(safe)}}}});
  }
  if (const auto& load = fit.largest_workers)
    rows.emplace_back("label.safe", about(load->batch ? "fit.most-workers-with" : "fit.most-workers", *load));
  if (fit.change) rows.emplace_back("label.fix", fit.change->message);
  for (const Note& warning : fit.warnings) rows.emplace_back("label.warning", warning.message);
  std::string text = render_notice(fit_summary(fit), rows, style) + render_gaps(fit.gaps, style);
  if (fit.host) text += render_chart(fit, *fit.host, false, style);
  if (fit.gpu) text += render_chart(fit, *fit.gpu, true, style);
  return text;
}

}  // namespace jobmedic
