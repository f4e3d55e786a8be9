#pragma once

// Each function words one kind of failure: its cause, evidence and fixes.

#include <optional>

#include "diagnose/death.h"
#include "record/verdict.h"

namespace jobmedic {

// memory_explanation.cc
Verdict explain_oom_kill(const Timeline& timeline, const Death& death);
Verdict explain_failed_allocation(const Timeline& timeline, const Death& death);
Verdict explain_lost_to_memory(const Timeline& timeline);

// resource_explanations.cc: a limit that the output names, or that the samples show was reached.
Verdict explain_signature(const Timeline& timeline, const Death& death, const SignatureMatch& match);
std::optional<Verdict> explain_reached_limit(const Timeline& timeline, const Death& death);

// death_explanations.cc
Verdict explain_exception(const Timeline& timeline, const Death& death, const Exception& exception);
Verdict explain_crash(const Timeline& timeline, const Death& death);
Verdict explain_signal(const Timeline& timeline, const Death& death, const SignalReceived* received);
Verdict explain_exit_code(const Timeline& timeline, const Death& death);

}  // namespace jobmedic
