#include "present/page_parts.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "present/report_facts.h"
#include "present/stack_text.h"
#include "record/command_line.h"

namespace jobmedic {
namespace {

// Shell scripts start dozens of little programs, some of which exit 1 as a way of saying no.
bool is_fleeting(const Report& report, const Process& process, Bytes peak) {
  constexpr Bytes kLittle = 16 * kMiB;
  const auto& end = process.end;
  if (!end || end->signal || process.seen.id == kRootProcess) return false;
  const bool failed_with_job = report.members.at(process.seen.id).ending && report.fault_at &&
                               std::chrono::abs(end->time - *report.fault_at) < 100ms;
  return end->time - process.seen.time < 1s && peak < kLittle && !failed_with_job;
}

// Those that failed, then the largest, each with its ancestors.
std::set<ProcessId> processes_to_show(const Report& report, const std::map<ProcessId, Bytes>& peaks) {
  constexpr std::size_t kMostRows = 40;
  std::vector<std::tuple<bool, Bytes, ProcessId>> ranked;
  for (const auto& [id, process] : report.timeline.processes) {
    const Bytes peak = peaks.contains(id) ? peaks.at(id) : 0;
    if (!is_fleeting(report, process, peak)) ranked.emplace_back(!report.members.at(id).ending, -peak, id);
  }
  std::ranges::sort(ranked);
  std::set<ProcessId> shown;
  for (const auto& [sound, size, id] : ranked) {
    if (shown.size() >= kMostRows) break;
    const Process* process = report.timeline.find(id);
    while (process != nullptr && shown.insert(process->seen.id).second)
      process = report.timeline.find(process->seen.parent);
  }
  return shown;
}

Html process_row(const Report& report, const Process& process, std::size_t depth, std::optional<Bytes> peak,
                 const TimeAxis& axis) {
  constexpr std::size_t kDeepest = 6;
  const Report::Member& member = report.members.at(process.seen.id);
  Html name = html("<b>{}</b>", member.ending.value_or(member.title));
  if (process.seen.role != Role::worker)
    name += html("<code>{}</code>", short_command(process.seen.command, 160));
  for (std::size_t i = 0; i < std::min(depth, kDeepest); ++i)
    name = html(R"(<div class="{}">{}</div>)", i == 0 ? "child" : "below", name);
  const double from = std::min(axis.percent(process.seen.time), 99.0);
  const double to = process.end ? axis.percent(process.end->time) : 100;
  const Html life = report.from_core
                        ? Html{}
                        : html(R"(<svg><rect x="{:.2f}%" width="{:.2f}%" height="100%" rx="3"/></svg>)", from,
                               std::max(to - from, 1.0));
  return html("<tr class=\"{}\"><td>{}</td><td>{}</td><td>{}</td></tr>\n", member.ending ? "failed" : "sound",
              name, peak ? format_bytes(*peak) : words_for(Message{"report.not-recorded"}), life);
}

// From a waiter's index to the number that it is shown with.
using Numbers = std::map<std::size_t, std::size_t>;

bool give_number(std::size_t index, Numbers& numbers) {
  return numbers.try_emplace(index, numbers.size() + 1).second;
}

// Each waiter is drawn once, below the first that waits for it. Any other wait for it is a reference.
Html waiter_branch(const std::vector<Report::Waiter>& waiters, std::size_t index, Numbers& numbers) {
  const Report::Waiter& waiter = waiters[index];
  std::vector<std::size_t> fresh;
  Html references;
  Html card = html(R"(<span class="number">{}</span>{})", numbers.at(index), waiter.what);
  if (waiter.at_root) card += html(R"( <span class="chip">{}</span>)", Message{"report.at-root"});
  for (const std::size_t other : waiter.awaits) {
    if (other == index) {
      card += html("<small>{}</small>", Message{"report.each-other"});
    } else if (give_number(other, numbers)) {
      fresh.push_back(other);
    } else {
      references += html(R"(<a class="number" href="#waiter-{0}">{0}</a>)", numbers.at(other));
    }
  }
  if (!references.empty()) card += html("<small>{} {}</small>", Message{"report.waits-for"}, references);
  Html branches;
  for (const std::size_t other : fresh) branches += waiter_branch(waiters, other, numbers);
  return html(R"(<li><div class="waiter{}" id="waiter-{}">{}</div>{}</li>)", waiter.at_root ? " root" : "",
              numbers.at(index), card, branches.empty() ? Html{} : html("<ul>{}</ul>", branches));
}

// Worded as `jobmedic stacks` words it: a heading, then indented frames.
Html stack_group(const StackListing::Group& group, bool open) {
  constexpr std::string_view kIndent = "    ";
  const std::string text = render_stacks({.groups = {group}}, {});
  const std::string coloured = render_stacks({.groups = {group}}, {.colour = true});
  const auto lines = split(text, '\n');
  const auto coloured_lines = split(coloured, '\n');
  Html heading;
  Html frames;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (!lines[i].starts_with(kIndent)) {
      heading += html("{} ", lines[i]);
      continue;
    }
    // What the terminal dims is a library's frame.
    const bool dim = lines[i] != coloured_lines.at(i);
    frames += html(R"(<li class="{}">{}</li>)", dim ? "library" : "own", lines[i].substr(kIndent.size()));
  }
  return html("<details{}><summary>{}</summary>{}</details>\n", open ? " open" : "", heading,
              frames.empty() ? aside({"report.no-frames"}) : html(R"(<ol class="frames">{}</ol>)", frames));
}

Html log_rows(const LogExcerpt& log, std::size_t from, std::size_t to) {
  constexpr std::size_t kLongestLogLine = 2000;
  const bool several_files = log.lines.front().quote.source != log.lines.back().quote.source;
  Html rows;
  for (std::size_t i = from; i < to; ++i) {
    const auto& [quote, cited, telling, after_gap] = log.lines[i];
    if (several_files && (i == 0 || quote.source != log.lines[i - 1].quote.source))
      rows += html(R"(<p class="break">{}</p>)", quote.source);
    if (after_gap) rows += html(R"(<p class="break">{}</p>)", Message{"report.lines-left-out"});
    rows += html("<div{}><i>{}</i><span>{}</span></div>\n",
                 cited ? html(R"( class="cited" id="line-{}")", i) : Html{}, quote.line,
                 shorten(printable(quote.text), kLongestLogLine));
  }
  return rows;
}

}  // namespace

Html aside(const Message& message) { return html("<p class=\"aside\">{}</p>\n", message); }

Html process_tree(const Report& report, const TimeAxis& axis) {
  const auto peaks = peak_memory(report.timeline);
  std::set<ProcessId> left = processes_to_show(report, peaks);
  if (left.empty()) return aside({"report.no-processes"});
  const Count more = std::ssize(report.members) - std::ssize(left);
  Html rows;
  // Ids are in order of discovery, so the lowest that is left has no parent among the rest.
  for (std::vector<std::pair<ProcessId, std::size_t>> pending; !left.empty();) {
    if (pending.empty()) pending.emplace_back(*left.begin(), 0);
    const auto [id, depth] = pending.back();
    pending.pop_back();
    left.erase(id);
    const auto peak = peaks.contains(id) ? std::optional(peaks.at(id)) : std::nullopt;
    rows += process_row(report, report.timeline.processes.at(id), depth, peak, axis);
    for (const ProcessId other : left | std::views::reverse) {
      if (report.timeline.processes.at(other).seen.parent == id) pending.emplace_back(other, depth + 1);
    }
  }
  return html(R"(<table class="tree"><tr><th>{}</th><th>{}</th><th>{}</th></tr>{}</table>{})",
              Message{"report.process"}, Message{"report.peak"}, Message{"report.lifetime"}, rows,
              more > 0 ? aside({"report.more-processes", {{"count", more}}}) : Html{});
}

Html wait_tree(const Report& report) {
  const auto& waiters = report.waiters;
  if (waiters.empty()) return {};
  std::set<std::size_t> awaited;
  for (const auto& waiter : waiters) awaited.insert(waiter.awaits.begin(), waiter.awaits.end());
  // Chains start from the lead and from those whom nobody waits for; what is then left is a cycle.
  Numbers numbers;
  Html chains;
  for (const bool cycles : {false, true}) {
    for (std::size_t i = 0; i < waiters.size(); ++i) {
      const bool starts = cycles || !awaited.contains(i) || (i == 0 && !waiters[i].awaits.empty());
      if (starts && give_number(i, numbers)) chains += waiter_branch(waiters, i, numbers);
    }
  }
  return html(R"(<p class="aside">{} {}</p><ul class="waits">{}</ul>)", survey_moment(report.timeline),
              contains(chains.source, "<ul>") ? words_for(Message{"report.arrows"}) : "", chains);
}

Html stack_groups(const Report& report) {
  constexpr std::size_t kMostOpen = 3;
  constexpr std::size_t kMostGroups = 60;
  const auto& groups = report.stacks.groups;
  if (groups.empty()) return aside({"report.no-stacks"});
  Html all = aside({"report.stacks-order"});
  if (report.timeline.survey) all += aside(survey_moment(report.timeline));
  for (std::size_t i = 0; i < std::min(groups.size(), kMostGroups); ++i)
    all += stack_group(groups[i], i < kMostOpen);
  if (groups.size() > kMostGroups)
    all += aside({"report.more-stacks", {{"count", static_cast<Count>(groups.size() - kMostGroups)}}});

  return all;
}

Html log_lines(const Report& report) {
  constexpr std::size_t kWorthFolding = 5;
  const auto caveat = log_caveat(report);
  const Html remark = caveat ? aside(*caveat) : Html{};
  const auto& lines = report.log.lines;
  Html rows;
  for (std::size_t from = 0, to = 0; from < lines.size(); from = to) {
    while (to < lines.size() && lines[to].telling == lines[from].telling) ++to;
    const Html stretch = log_rows(report.log, from, to);
    const Message folded{"report.folded", {{"count", static_cast<Count>(to - from)}}};
    rows += lines[from].telling || to - from < kWorthFolding
                ? stretch
                : html("<details><summary>{}</summary>{}</details>", folded, stretch);
  }
  return html("{}{}", remark, rows.empty() ? Html{} : html(R"(<div class="log">{}</div>)", rows));
}

Html link_to_line(const Report& report, const Quote& quote) {
  const auto& lines = report.log.lines;
  const auto found = std::ranges::find_if(lines, [&](const LogLine& line) {
    return line.cited && line.quote.line == quote.line && line.quote.source == quote.source;
  });
  if (found == lines.end()) return {};
  return html(R"( <a class="cite" href="#line-{}">{}</a>)", found - lines.begin(),
              Message{"label.line", {{"line", quote.line}}});
}

}  // namespace jobmedic
