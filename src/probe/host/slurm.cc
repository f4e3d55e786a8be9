#include "probe/host/slurm.h"

#include <re2/re2.h>

namespace jobmedic {
namespace {

std::string field(std::string_view text, const std::string& key) {
  std::string value;
  RE2::PartialMatch({text.data(), text.size()}, RE2("(?:^|\\s)" + key + "=(\\S*)"), &value);
  return value;
}

}  // namespace

std::optional<Dismissal> parse_dismissal(std::string_view job, std::string_view step, Count restarts) {
  const auto state = field(job, "JobState");
  const auto reason = field(job, "Reason");
  const auto limit = field(job, "TimeLimit");
  const auto said = [&](Reason why, const std::string& length = "") {
    return Dismissal{.reason = why, .source = "scontrol", .limit = length};
  };
  if (state == "TIMEOUT" || reason == "TimeLimit") return said(Reason::time_limit, limit);
  if (state == "PREEMPTED" || reason == "Preempted" ||
      !is_one_of<std::string>(field(job, "PreemptTime"), {"", "None"}))
    return said(Reason::preempted);
  if (state == "NODE_FAIL" || reason == "NodeDown") return said(Reason::node_failure);
  // A requeued job shows nothing else of why.
  if (parse_int(field(job, "Restarts")) > restarts) return said(Reason::requeued);
  // While its tasks live, a job that is being ended for any reason is COMPLETING.
  if (state == "CANCELLED" || state == "COMPLETING") return said(Reason::cancelled);
  // The job goes on, and only this step is ending: for its own limit, or because another task has failed.
  return field(step, "State") == "TIMEOUT" ? std::optional(said(Reason::time_limit, field(step, "TimeLimit")))
                                           : std::nullopt;
}

}  // namespace jobmedic
