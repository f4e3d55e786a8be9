#include "present/metrics.h"

#include <fmt/core.h>

#include <algorithm>

#include "record/enum_names.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

using Labels = std::vector<std::pair<const char*, std::string>>;

std::string quoted_label(std::string_view value) {
  std::string text = "\"";
  for (const char c : printable(value)) text.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
  return text + '"';
}

// Everyone may read the file, and its labels travel on, so it holds no argument, masked or not.
std::string program_name(const Words& command) {
  if (command.empty()) return {};
  // A process that has set its own title has it all in one word.
  return std::string(base_name(std::string_view(command[0]).substr(0, command[0].find(' '))));
}

class Metrics {
 public:
  explicit Metrics(std::string run) : run_(std::move(run)) {}

  // The values of one name must follow each other.
  template <class Number>
  void add(std::string_view name, std::string_view help, Number value, const Labels& labels = {}) {
    if (std::exchange(last_name_, name) != name)
      text_ += fmt::format("# HELP jobmedic_{0} {1}\n# TYPE jobmedic_{0} {2}\n", name, help,
                           name.ends_with("_total") ? "counter" : "gauge");
    text_ += fmt::format("jobmedic_{}{{run={}", name, quoted_label(run_));
    for (const auto& [label, text] : labels) text_ += fmt::format(",{}={}", label, quoted_label(text));
    text_ += fmt::format("}} {}\n", value);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string run_;
  std::string last_name_;
  std::string text_;
};

void add_progress(const Timeline& timeline, Metrics& metrics) {
  const Progress progress = timeline.progress_at(Millis::max());
  metrics.add("steps_total", "How often a step counter has moved.", progress.steps);
  if (progress.steps > 0) {
    const auto stepped = std::ranges::find(timeline.progress, progress.steps, &Progress::steps);
    metrics.add("last_step_timestamp_seconds", "When one last did.",
                seconds(timeline.run.since_epoch + stepped->time));
  }
  for (const LossCurve& curve : timeline.losses) {
    if (curve.measure == Measure::loss && !curve.recent.empty())
      metrics.add("loss", "The latest value of a loss.",
                  curve.bad_at_end > 0 ? "NaN" : fmt::format("{}", curve.recent.back()),
                  {{"name", curve.name}});
  }
}

void add_usage(const Sample& sample, Metrics& metrics) {
  metrics.add("processes", "The job's processes.", sample.process_count);
  metrics.add("cpu_seconds_total", "The job's CPU time.", seconds(sample.job_cpu));
  if (const MemoryPool* pool = tightest_pool(sample); pool != nullptr && pool->limit) {
    metrics.add("memory_used_bytes", "In use under the tightest limit, without page cache.", pool->used);
    metrics.add("memory_limit_bytes", "That limit.", *pool->limit);
  }
}

void add_gpus(const GpuSample& sample, Metrics& metrics) {
  for (const Gpu& gpu : sample.devices) {
    if (gpu.used)
      metrics.add("gpu_memory_used_bytes", "In use on a GPU, by anyone.", *gpu.used, {{"gpu", gpu.uuid}});
  }
  for (const Gpu& gpu : sample.devices) {
    if (gpu.busy_percent)
      metrics.add("gpu_busy_ratio", "The share of time in which a GPU ran kernels.",
                  static_cast<double>(*gpu.busy_percent) / 100, {{"gpu", gpu.uuid}});
  }
}

}  // namespace

std::string render_metrics(const Timeline& timeline, const Verdict& verdict) {
  const RunStarted& run = timeline.run;
  Metrics metrics(run.id);
  metrics.add("run_info", "What is being watched.", 1,
              {{"host", run.host}, {"command", program_name(run.command)}, {"version", run.version}});
  metrics.add("updated_timestamp_seconds", "When the job was last measured.",
              seconds(run.since_epoch + timeline.latest_time()));
  metrics.add("running", "1 until the job has ended.", verdict.state == RunState::running ? 1 : 0);
  metrics.add("fault", "1 while the verdict is a fault.", verdict.is_fault() ? 1 : 0,
              {{"cause", verdict.cause}, {"certainty", name_of(verdict.certainty)}});
  metrics.add("warnings", "Side findings and forecasts.", verdict.warnings.size());
  if (verdict.exit_status) metrics.add("exit_status", "The job's own.", *verdict.exit_status);
  if (!run.attempts.empty()) metrics.add("attempt", "Which attempt of --heal this is.", run.attempts.size());
  add_progress(timeline, metrics);
  if (!timeline.samples.empty()) add_usage(timeline.samples.back(), metrics);
  if (!timeline.gpu_samples.empty()) add_gpus(timeline.gpu_samples.back(), metrics);
  return metrics.text();
}

}  // namespace jobmedic
