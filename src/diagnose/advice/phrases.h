#pragma once

// Pieces that many explanations share.

#include <string>

#include "diagnose/job/death.h"
#include "diagnose/job/settings.h"
#include "record/verdict.h"

namespace jobmedic {

// "train.py", "train.sh" or "python -c".
std::string title_of(const ProcessSeen& process);

// "train.py (pid 7)", "rank 2 (pid 9)" or "a worker of train.py (pid 12)".
Argument who(const ProcessSeen& process);

// "train.py (pid 7): a checkpoint is truncated or unreadable".
Message what_befell(const ProcessSeen& process, const std::string& cause);

// "... exited with status 3", "... was killed by SIGTERM" and so on.
Note how_it_ended(const Death& death);

// "the job's 8.0 GiB memory limit" or "the machine's 64.0 GiB of memory".
Argument limit_phrase(std::string_view pool, Bytes limit);

// "38 MiB a second", in the unit of time that gives a readable number.
Argument rate_phrase(Bytes bytes, Millis period);

inline constexpr Count kAmpleUlimit = 65536;  // open files or processes

Note advice(std::string id);
Note gap_note(const Gap& gap);
Note change_advice(const Setting& setting, Count value);
Note quoted_line(const Quote& quote, Millis time);

// "evaluating", "building the model".
Argument phase_phrase(Phase phase);

// A rule's note or fix, with the groups that it captured.
Note from_rule(const std::string& text, const SignatureMatch& match);

// Those that the verdict does not have yet.
void add_rule_fixes(const SignatureMatch& match, Verdict& verdict, std::string_view but_not = "");

// The command goes first, since the user has typed it.
void shorten_evidence(std::size_t most, Verdict& verdict);

// Each adds one piece of evidence, if there is any.
void add_command(const Death& death, Verdict& verdict);
void add_call_path(const Exception& exception, Verdict& verdict);
void add_notice(const Death& death, Verdict& verdict);
void add_last_line(const Timeline& timeline, const Death& death, Verdict& verdict);
void add_last_progress(const Timeline& timeline, Millis from, Millis to, Verdict& verdict);

// "load (data.py:8)"; for several frames, innermost first, "load (data.py:8), from main (train.py:3)".
Argument frame_phrase(const Frame& frame);
Argument path_phrase(std::span<const Frame* const> path);

}  // namespace jobmedic
