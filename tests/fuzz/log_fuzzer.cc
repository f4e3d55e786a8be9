// Logs from their bytes to a verdict. A form feed starts another rank's file.

#include "diagnose/judge.h"
#include "logs/log_reader.h"
#include "memory_file.h"
#include "present/json.h"
#include "verdict_invariants.h"

namespace jobmedic {

void fuzz(std::string_view input) {
  constexpr std::size_t kMostLogs = 4;
  static SignatureMatcher matcher(with_built_in_signatures({}));
  const bool packed = input.starts_with("\x1F\x8B") || input.starts_with("\x28\xB5");
  std::vector<LogEvidence> logs;
  Words sources;
  for (const auto content : packed ? std::vector{input} : split(input, '\f')) {
    const auto name = fmt::format("workerlog.{}", logs.size());
    try {
      logs.push_back(read_log(memory_file(content).get(), name, matcher));
    } catch (const Error& refusal) {
      require(contains(refusal.what(), name), refusal.what());
      break;
    }
    if (logs.size() > 1) logs.back().rank = static_cast<int>(sources.size());
    sources.push_back(name);
    if (logs.size() == kMostLogs) break;
  }
  if (logs.empty()) return;
  for (const bool stuck : {false, true}) {
    const Verdict verdict = judge(logs, stuck);
    require(Catalogue::built_in().find_cause(verdict.cause) != nullptr, verdict.cause);
    require_sound(verdict, log_verdict_json(verdict, sources),
                  render_log_verdict(verdict, logs.size() > 1, kNarrow));
  }
}

}  // namespace jobmedic
