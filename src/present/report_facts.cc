#include "present/report_facts.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "present/wording.h"
#include "record/enum_names.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

using Facts = std::vector<Fact>;

std::string or_unknown(const std::string& text) {
  return text.empty() ? words_of("report.not-recorded") : text;
}

Argument known(std::optional<Bytes> bytes) {
  return bytes ? Argument(Size{*bytes}) : nested({"report.not-recorded"});
}

Facts system_facts(const Report& report) {
  // In the order of Platform.
  constexpr std::array kPlatforms{"report.plain", "report.container", "report.kubernetes", "report.slurm"};
  const RunStarted& run = report.timeline.run;
  Facts facts{{words_of("report.host"), or_unknown(run.host)},
              {words_of("report.operating-system"), or_unknown(run.system)},
              {words_of("report.kernel"), or_unknown(run.kernel)}};
  if (report.from_core) return facts;
  facts.push_back(
      {words_of("report.platform"), words_of(kPlatforms.at(static_cast<std::size_t>(run.platform)))});
  Count processes = 0;
  Count threads = 0;
  for (const auto& sample : report.timeline.samples) {
    processes = std::max(processes, sample.process_count);
    threads = std::max(threads, sample.thread_count);
  }
  const Message size{"report.job-size-value", {{"processes", processes}, {"threads", threads}}};
  if (processes > 0) facts.push_back({words_of("report.job-size"), words_for(size)});
  facts.push_back({words_of(run.attached_at ? "report.attached" : "report.started"),
                   local_time(run.since_epoch + run.attached_at.value_or(0ms), "%Y-%m-%d %H:%M:%S %z")});
  return facts;
}

Facts version_facts(const Timeline& timeline) {
  Facts facts;
  for (const auto& trait : timeline.traits) {
    if (trait.kind == TraitKind::software)
      facts.push_back({trait.name, trait.detail.empty() ? words_of("report.version-unknown") : trait.detail});
  }
  if (facts.empty()) facts.push_back({words_of("report.software"), words_of("report.not-recorded")});
  if (const GpuSample* gpus = timeline.gpus_at(Millis::max())) {
    const Count cuda = gpus->cuda_version.value_or(0);
    const Message both{
        "report.driver-value",
        {{"driver", gpus->driver}, {"cuda", fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10)}}};
    facts.push_back({words_of("report.driver"), cuda > 0 ? words_for(both) : or_unknown(gpus->driver)});
  }
  facts.push_back({"jobmedic", or_unknown(timeline.run.version)});
  return facts;
}

// A script may lower them for the program that it starts, so those of the largest process count.
std::optional<Rlimits> rlimits_of(const Report& report) {
  const Timeline& timeline = report.timeline;
  if (report.from_core) return std::nullopt;
  const auto peaks = peak_memory(timeline);
  const auto largest = std::ranges::max_element(peaks, {}, [](const auto& entry) { return entry.second; });
  const Process* process = timeline.find(largest != peaks.end() ? largest->first : kRootProcess);
  // Open files are never unlimited, so without that number none was read.
  if (process == nullptr || !process->seen.limits.open_files) return std::nullopt;
  return process->seen.limits;
}

void add_rlimits(const std::optional<Rlimits>& limits, Facts& facts) {
  if (!limits) {
    facts.push_back({"ulimit", words_of("report.not-recorded")});
    return;
  }
  const auto add = [&](const char* id, std::optional<Count> value, bool is_size) {
    const auto spelled = is_size ? format_bytes(value.value_or(0)) : std::to_string(value.value_or(0));
    facts.push_back({words_of(id), value ? spelled : words_of("report.unlimited")});
  };
  add("report.open-files", limits->open_files, false);
  add("report.user-processes", limits->processes, false);
  add("report.locked-memory", limits->locked_memory, true);
  add("report.stack-size", limits->stack, true);
  // These are worth a line only when someone has set them.
  if (limits->data) add("report.data-size", limits->data, true);
  if (limits->file_size) add("report.file-size", limits->file_size, true);
  if (limits->cpu_seconds) add("report.cpu-seconds", limits->cpu_seconds, false);
}

Facts limit_facts(const Report& report) {
  Facts facts;
  const Sample none;
  const Sample* found = telling_sample(report);
  const Sample& sample = found != nullptr ? *found : none;
  for (const auto& pool : sample.memory) {
    if (!pool.limit) continue;
    Bytes peak = 0;
    for (const auto& other : report.timeline.samples) {
      if (const MemoryPool* same = find_pool(other, pool.name)) peak = std::max(peak, same->used);
    }
    const char* label = pool.name == kAddressSpacePool ? "report.address-space" : "report.cgroup-memory";
    facts.push_back({words_of(pool.name == kHostPool ? "report.host-memory" : label),
                     words_for(Message{"report.pool-value",
                                       {{"limit", Size{pool.limit.value_or(0)}}, {"peak", Size{peak}}}})});
  }
  if (facts.empty()) facts.push_back({words_of("report.host-memory"), words_of("report.not-recorded")});
  for (const auto& volume : sample.volumes) {
    facts.push_back({words_for(Message{"report.volume", {{"mount", volume.mount}}}),
                     words_for(Message{"report.volume-value",
                                       {{"free", Size{volume.free}}, {"size", Size{volume.size}}}})});
  }
  if (sample.tasks) facts.push_back({"pids.max", std::to_string(sample.tasks->limit)});
  add_rlimits(rlimits_of(report), facts);
  return facts;
}

Facts gpu_facts(const Report& report) {
  Facts facts;
  for (const auto& readings : report.gpus) {
    std::optional<Bytes> used;
    std::optional<Bytes> own;
    std::optional<Bytes> total;
    for (const auto& reading : readings) {
      used = std::max(used, reading.gpu.used);
      total = std::max(total, reading.gpu.total);
      if (reading.gpu.used) own = std::max(own.value_or(0), reading.own);
    }
    const Gpu& gpu = readings.front().gpu;
    const bool estimated = std::ranges::any_of(readings, [&](const auto& reading) {
      return reading.estimated && reading.own > 0 && reading.own == own;
    });
    const Message value{estimated ? "report.gpu-value-estimated" : "report.gpu-value",
                        {{"name", or_unknown(gpu.name)},
                         {"total", known(total)},
                         {"used", known(used)},
                         {"own", known(own)}}};
    facts.push_back({fmt::format("GPU {}", gpu.index), words_for(value)});
  }
  if (facts.empty())
    facts.push_back(
        {"GPU", words_of(report.timeline.gpu_samples.empty() ? "report.no-driver" : "report.no-gpu")});
  for (const auto& xid : report.timeline.xids | std::views::take(5))
    facts.push_back({fmt::format("GPU {}", xid.index),
                     fmt::format("Xid {}, {}", xid.number, clock_time(report.timeline, xid.time))});
  return facts;
}

}  // namespace

std::vector<FactSheet> fact_sheets(const Report& report) {
  return {{words_of("report.system"), system_facts(report)},
          {words_of("report.versions"), version_facts(report.timeline)},
          {words_of("report.limits"), limit_facts(report)},
          {"GPU", gpu_facts(report)}};
}

Message outcome(const Report& report) {
  const Verdict& verdict = report.verdict;
  const auto& attached = report.timeline.run.attached_at;
  const Millis length = std::max(report.timeline.latest_time() - attached.value_or(0ms), 0ms);
  const char* id = verdict.exit_status ? "report.exited" : "report.ended";
  if (verdict.state == RunState::running) id = "report.running";
  if (verdict.state == RunState::cut_off) id = "report.cut-off";
  if (attached) id = verdict.state == RunState::running ? "report.watched" : "report.watched-to-end";
  return {report.from_core ? "report.core" : id,
          {{"length", length}, {"status", Count{verdict.exit_status.value_or(0)}}}};
}

Message recurrence(const Report& report) {
  const std::string own = fingerprint(report.verdict);
  const Count runs = std::ssize(report.history);
  const auto count = [&](const std::string& print) -> Count {
    return std::ranges::count_if(report.history,
                                 [&](const ListedRun& run) { return fingerprint(run.verdict) == print; });
  };
  const Count same = count(own);
  const Count healthy = count("");
  if (runs <= 1) return {own.empty() ? "report.only-healthy-run" : "report.only-run"};
  if (own.empty()) return {"report.others-failed", {{"runs", runs}, {"failed", runs - healthy}}};
  const char* id = healthy == 0 ? "report.always-fails" : "report.sometimes";
  return {same == runs ? "report.every-time" : id,
          {{"runs", runs}, {"same", same}, {"healthy", healthy}, {"other", runs - same - healthy}}};
}

std::vector<Message> attempt_lines(const Report& report) {
  std::vector<Message> lines;
  for (const auto& attempt : report.timeline.run.attempts) {
    std::string changes;
    for (const auto& change : attempt.changes) changes.append(changes.empty() ? "" : "; ").append(change);
    const std::string& cause = attempt.cause.empty() ? report.verdict.cause : attempt.cause;
    const bool running = attempt.cause.empty() && report.verdict.state == RunState::running;
    const char* fine = running ? "list.running" : "list.healthy";
    const char* unchanged = lines.empty() ? "report.as-given" : "report.unchanged";
    lines.push_back({"report.attempt",
                     {{"changes", changes.empty() ? words_of(unchanged) : changes},
                      {"result", cause == cause::kNone ? words_of(fine) : cause},
                      {"run", attempt.run}}});
  }
  return lines;
}

Message survey_moment(const Timeline& timeline) {
  const Millis time = timeline.survey ? timeline.survey->time : 0ms;
  const bool went_on = timeline.progress_at(time).steps < timeline.progress_at(Millis::max()).steps;
  return {went_on ? "report.surveyed-in-pause" : "report.surveyed", {{"time", clock_time(timeline, time)}}};
}

std::optional<Message> log_caveat(const Report& report) {
  if (report.from_core) return Message{"report.core-has-no-log"};
  if (report.log.missing) return Message{"report.log-missing"};
  return report.log.lines.empty() ? std::optional(Message{"report.log-empty"}) : std::nullopt;
}

std::string clock_time(const Timeline& timeline, Millis time) {
  return local_time(timeline.run.since_epoch + time,
                    timeline.latest_time() > 24h ? "%m-%d %H:%M:%S" : "%H:%M:%S");
}

const Sample* telling_sample(const Report& report) {
  const auto& samples = report.timeline.samples;
  const Sample* found = nullptr;
  for (const auto& sample : samples) {
    if (found != nullptr && report.fault_at && sample.time > *report.fault_at) break;
    if (!sample.processes.empty()) found = &sample;
  }
  return found != nullptr || samples.empty() ? found : &samples.back();
}

Message limit_of(const MemoryPool& pool) {
  const char* id = pool.name == kAddressSpacePool ? "limit.address-space" : "limit.cgroup";
  return {pool.name == kHostPool ? "limit.host" : id, {{"limit", Size{pool.limit.value_or(0)}}}};
}

std::map<ProcessId, Bytes> peak_memory(const Timeline& timeline) {
  std::map<ProcessId, Bytes> peaks;
  const auto add = [&](ProcessId id, Bytes memory) { peaks[id] = std::max(peaks[id], memory); };
  for (const auto& sample : timeline.samples) {
    for (const auto& usage : sample.processes) add(usage.id, usage.memory);
  }
  for (const auto& [id, process] : timeline.processes) {
    if (process.end && process.end->last_usage) add(id, process.end->last_usage->memory);
  }
  // A process that is read as it exits has already given its memory back.
  std::erase_if(peaks, [](const auto& entry) { return entry.second <= 0; });
  return peaks;
}

}  // namespace jobmedic
