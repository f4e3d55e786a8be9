#pragma once

// Chooses among a job's flags, its configuration and its code.

#include "diagnose/job/job.h"
#include "diagnose/job/settings.h"

namespace jobmedic {

ShownSetting show_setting(const char* name, const Setting& setting);

class SettingsInForce {
 public:
  // Both must outlive it. Of a log, only the settings that it states are known.
  SettingsInForce(const Job& job, const ProcessSeen& process) : job_(&job), process_(&process) {}

  // A flag before a file, and a file before code; but first of all one whose value is what was `seen`.
  [[nodiscard]] std::optional<Setting> find(Knob knob, std::optional<Count> seen = {}) const;

  [[nodiscard]] std::optional<Setting> training_batch() const;
  [[nodiscard]] std::optional<Setting> own_evaluation_batch() const;

  // A configuration file that has the same value as this flag, and that the job may go by.
  [[nodiscard]] std::optional<Setting> twin_of(const Setting& flag, Knob knob) const;

  [[nodiscard]] std::vector<ShownSetting> list() const;

  // Flags, then files, then code.
  [[nodiscard]] std::vector<Setting> all(Knob knob) const;

 private:
  const Job* job_;
  const ProcessSeen* process_;
};

}  // namespace jobmedic
