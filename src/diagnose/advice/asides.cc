// What is told beside the root: more evidence, consequences, warnings and gaps.

#include <algorithm>
#include <ranges>
#include <set>

#include "base/signal_names.h"
#include "catalogue/causes.h"
#include "diagnose/advice/accounts.h"
#include "diagnose/advice/phrases.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostListed = 4;
constexpr std::size_t kMostSupporting = 2;
constexpr std::size_t kMostUnaccounted = 2;

bool is_cited(const Quote& quote, const Verdict& verdict) {
  const auto cites = [&](const Note& note) {
    return note.quote && ((note.quote->line == quote.line && note.quote->source == quote.source) ||
                          note.quote->text == quote.text);
  };
  return std::ranges::any_of(verdict.evidence, cites) || std::ranges::any_of(verdict.consequences, cites) ||
         std::ranges::any_of(verdict.warnings, cites);
}

// The same for two lines that say the same thing.
std::string gist_of(const Finding& finding, const Finding* root) {
  if (finding.signal) return signal_name(*finding.signal);
  if (finding.match == nullptr) return finding.exception ? finding.exception->decisive->type : "";
  if (root == nullptr || finding.named_cause() != root->named_cause() || finding.survived)
    return finding.match->rule;
  std::string text = finding.quote.text;
  std::erase_if(text, is_digit);
  return text;
}

Note quote_with_rank(const Finding& finding) {
  if (!finding.rank) return quoted_line(finding.quote, 0ms);
  return {{"log.rank-said", {{"rank", Count{*finding.rank}}}}, std::nullopt, finding.quote};
}

Note as_aside(const Finding& finding) {
  const Verdict account = account_of(finding);
  if (!account.evidence.empty())
    return {account.summary, account.evidence.front().time, account.evidence.front().quote};
  return {account.summary, finding.time,
          finding.quote.line > 0 ? std::optional(finding.quote) : std::nullopt};
}

const char* warning_for_line(const Finding& line) {
  if (line.relation == Relation::came_earlier) return "log.earlier-error";
  if (line.standing == Standing::hint) return "log.hint";
  return line.quote.line < line.job->log->last_run ? "log.earlier-run" : "warning.survived-error";
}

// Of lines that say the same, only the first is told.
class LineTeller {
 public:
  explicit LineTeller(const Finding* root)
      : root_(root), told_{root != nullptr ? gist_of(*root, root) : "", ""} {}

  void tell(const Finding& line, Verdict& verdict) {
    if (is_cited(line.quote, verdict) || !told_.insert(gist_of(line, root_)).second) return;
    if (line.relation == Relation::supports) {
      if (++supporting_ <= kMostSupporting) add_as_support(line, verdict);
    } else if (line.relation == Relation::follows) {
      if (verdict.consequences.size() < kMostListed) verdict.consequences.push_back(quote_with_rank(line));
    } else if (verdict.warnings.size() < kMostListed) {
      verdict.warnings.push_back({{warning_for_line(line)}, std::nullopt, line.quote});
    }
  }

 private:
  void add_as_support(const Finding& line, Verdict& verdict) const {
    verdict.evidence.push_back(quote_with_rank(line));
    if (line.match != nullptr && root_->cause == root_->named_cause() && verdict.fixes.size() < kMostListed)
      add_rule_fixes(*line.match, verdict);
  }

  const Finding* root_;
  std::set<std::string> told_;
  std::size_t supporting_ = 0;
};

// From nvidia-smi's table: memory that its listed processes do not account for.
void add_unaccounted_memory(std::span<const LogEvidence> logs, Verdict& verdict) {
  std::size_t unaccounted = 0;
  for (const auto& log : logs) {
    for (const auto& gpu : log.gpus) {
      const Bytes missing = gpu.used - gpu.listed.value_or(gpu.used);
      if (missing < kGiB || ++unaccounted > kMostUnaccounted) continue;
      verdict.gaps.push_back({{gpu.list_is_whole ? "gap.gpu-unlisted" : "gap.gpu-list-cut",
                               {{"gpu", gpu.index}, {"size", Size{missing}}, {"used", Size{gpu.used}}}},
                              std::nullopt,
                              gpu.quote});
    }
  }
}

}  // namespace

void add_other_findings(const Diagnosis& diagnosis, Verdict& verdict) {
  const Finding* root = diagnosis.root;
  const auto is_death = [](const Finding& finding) { return finding.as<EarlierDeath>() != nullptr; };
  auto deaths_left = static_cast<std::size_t>(std::ranges::count_if(diagnosis.findings, is_death));
  LineTeller lines(root);
  for (const auto& finding : diagnosis.findings) {
    if (is_one_of(finding.relation, {Relation::none, Relation::root})) continue;
    if (finding.only_printed) {
      lines.tell(finding, verdict);
    } else if (finding.relation == Relation::follows) {
      verdict.consequences.push_back(as_aside(finding));
    } else if (is_death(finding) ? --deaths_left < kMostListed : verdict.warnings.size() < 2 * kMostListed) {
      verdict.warnings.push_back(as_aside(finding));
    }
  }
  if (root == nullptr || root->job->is_watched() || root->steps <= 1) return;
  const auto& step = root->job->log->last_step;
  if (step && step->line < root->quote.line && !is_cited(*step, verdict))
    add_last_step(*root->job->log, verdict);
}

void add_fallout(const Diagnosis& diagnosis, Verdict& verdict) {
  if (diagnosis.dead_process() == nullptr) return;
  const Timeline& timeline = diagnosis.timeline();
  Count unlisted = 0;
  for (const Death* death : diagnosis.fallout) {
    if (verdict.consequences.size() < kMostListed - 1 || death->is_root()) {
      verdict.consequences.push_back(how_it_ended(*death));
    } else {
      ++unlisted;
    }
  }
  if (unlisted > 0) verdict.consequences.push_back({{"consequence.more", {{"count", unlisted}}}});
  const Process* root = timeline.find(kRootProcess);
  if (root != nullptr && root->end && root->end->exit_code == 0 && !timeline.stall_kill) {
    shorten_evidence(kMostEvidence - 1, verdict);
    verdict.evidence.push_back({{"evidence.hidden", {{"who", who(root->seen)}}}, root->end->time});
    if (root->seen.role == Role::shell)
      verdict.fixes.push_back({{"fix.set-e", {{"script", title_of(root->seen)}}}});
  }
}

void add_gaps(const Diagnosis& diagnosis, Verdict& verdict) {
  add_unaccounted_memory(diagnosis.job().logs, verdict);
  for (const Job& job : diagnosis.jobs) {
    for (const auto& gap : job.timeline.gaps) {
      if (gap.what != "gap.gpu-no-driver" ||
          (diagnosis.is_fault() && kind_of_cause(diagnosis.cause()) == CauseKind::device))
        verdict.gaps.push_back(gap_note(gap));
    }
  }
  const Timeline& timeline = diagnosis.timeline();
  const Death* culprit = diagnosis.dead_process();
  if (culprit != nullptr && culprit->process.id == 0) {
    verdict.gaps.push_back({{"gap.too-brief"}});
  } else if (culprit != nullptr && timeline.root_end() != nullptr &&
             (culprit->status_inferred || !culprit->has_status())) {
    verdict.gaps.push_back({{"gap.exit-status"}});
  }
  if (diagnosis.job().state == RunState::cut_off) verdict.gaps.push_back({{"gap.cut-off"}});
  const auto left = std::ranges::count_if(
      timeline.processes | std::views::values,
      [](const Process& process) { return !process.end && process.seen.role != Role::helper; });
  if (timeline.ended && left > 0 && !timeline.run.attached_at)
    verdict.gaps.push_back({{"gap.left-running", {{"count", Count{left}}}}});
}

}  // namespace jobmedic
