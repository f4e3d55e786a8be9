#include "supervise/recorder/settings_watch.h"
#include "supervise/helpers/apart.h"

#include <fmt/format.h>

#include <filesystem>

#include "diagnose/job/settings.h"
#include "probe/settings/setting_files.h"
#include "supervise/recorder/phase_watch.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostAsked = 64;
constexpr std::size_t kMostSettingsFiles = 24;
constexpr Millis kLongestReading = 300ms;

}  // namespace

void SettingsWatch::begin(const ProcessSeen& program, std::span<const Frame> stack) {
  Words leads;
  if (asked_.insert(shell_join(program.command)).second) leads = files_named_by(program.command);
  for (const Frame& frame : stack) {
    if (!frame.is_in_library() && frame.file.ends_with(".py") && asked_.insert(frame.file).second)
      leads.push_back(frame.file);
  }
  std::error_code gone;
  auto folder =
      leads.empty() ? "" : std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", program.pid), gone);
  if (folder.empty()) return;
  reading_ = on_a_thread([program, folder = std::move(folder), leads = std::move(leads)] {
    return read_setting_files(program.id, folder, program.command, leads, is_a_setting);
  });
}

void SettingsWatch::collect(const Timeline& timeline, Millis patience, Events& events) {
  if (!reading_.valid() || reading_.wait_for(patience) != std::future_status::ready) return;
  std::size_t kept = timeline.settings.size();
  for (SettingsFile& file : reading_.get()) {
    const bool is_known = std::ranges::any_of(timeline.settings, [&](const SettingsFile& other) {
      return other.id == file.id && other.path == file.path;
    });
    if (!is_known && kept++ < kMostSettingsFiles) events.emplace_back(std::move(file));
  }
}

void SettingsWatch::update(const Timeline& timeline, const Pythons& pythons, bool has_failed,
                           Events& events) {
  collect(timeline, has_failed && !has_waited_ ? kLongestReading : 0ms, events);
  has_waited_ = reading_.valid() && (has_waited_ || has_failed);
  if (reading_.valid() || asked_.size() >= kMostAsked || timeline.samples.empty()) return;
  const Sample& sample = timeline.samples.back();
  if (std::exchange(sampled_at_, sample.time) == sample.time) return;
  const ProcessSeen* program = leading_program(timeline, sample);
  // Only Python has a stack here, and a program that ends before it has one is not worth a thread.
  if (program != nullptr && !pythons.last_stack(program->id).empty())
    begin(*program, pythons.last_stack(program->id));
}

}  // namespace jobmedic
