#pragma once

// Each function words one kind of failure: its cause, evidence and fixes.

#include <optional>

#include "diagnose/death.h"
#include "diagnose/stall.h"
#include "record/verdict.h"

namespace jobmedic {

// memory_explanation.cc
Verdict explain_oom_kill(const Timeline& timeline, const Death& death);
Verdict explain_failed_allocation(const Timeline& timeline, const Death& death);
Verdict explain_lost_to_memory(const Timeline& timeline);
Verdict explain_earlier_kill(const Timeline& timeline, const Death& death);  // of a zombie that attach found

// resource_explanations.cc: a limit that the output names, or that the samples show was reached.
Verdict explain_signature(const Timeline& timeline, const Death& death, const SignatureMatch& match);
std::optional<Verdict> explain_reached_limit(const Timeline& timeline, const Death& death);

// death_explanations.cc
Verdict word_exception(const Argument& thrower, const Exception& exception);
Verdict explain_exception(const Timeline& timeline, const Death& death, const Exception& exception);
const char* cause_of_crash(int signal);
Verdict word_crash(const Argument& victim, int signal);  // its cause, summary and fix
Verdict explain_crash(const Timeline& timeline, const Death& death);
Verdict explain_signal(const Timeline& timeline, const Death& death, const SignalReceived* received);
void add_dismissal(const Dismissal& dismissal, Verdict& verdict);
Verdict explain_exit_code(const Timeline& timeline, const Death& death);

// crash_explanations.cc
std::optional<Note> describe_backtrace(const Backtrace& printed);
void add_whereabouts(const Timeline& timeline, const Death& death, Verdict& verdict);
bool aborted_in_allocator(const Death& death);  // under a cap on its memory

// stall_explanations.cc
Verdict explain_blockage(const Timeline& timeline, const Stall& stall, const Blockage& blockage);
Verdict describe_quiet_job(const Timeline& timeline, const Stall& stall, const Blockage& blockage);
Note describe_hope(const Hope& hope);
void add_survey_gaps(const Timeline& timeline, Verdict& verdict);
void add_waiters(const Blockage& blockage, std::size_t most, Verdict& verdict);

}  // namespace jobmedic
