#pragma once

// Picks the one death that explains how a job ended. Most deaths explain nothing: jobs end their own helpers,
// close pipes and try things that may fail.

#include "diagnose/job/death.h"

namespace jobmedic {

// Each returns null if no death is to blame.
const Death* blame_failure(const Timeline& timeline, const Deaths& deaths);
const Death* blame_hidden_failure(const Timeline& timeline, const Deaths& deaths);

// What became of a failure on its way up through the scripts and drivers that ran the process. It is
// `checked` only if one of them dealt with it and did not merely exit on it.
Handling handling_of(const Timeline& timeline, const ProcessSeen& process, const ProcessEnded& end);

// It would be to blame, had the job not expected it.
bool is_handled_failure(const Timeline& timeline, const Death& death);

// For a job that stalled, was interrupted or was cut off at `time`.
const Death* blame_standstill(const Timeline& timeline, const Deaths& deaths, Millis time,
                              bool known_to_be_stuck = false);

// The signal from outside that ended the job, if one did.
const SignalReceived* ending_signal(const Timeline& timeline);

// The script cleaned up with `trap 'kill 0' EXIT`, so its status says nothing of how it went.
bool ended_itself(const Timeline& timeline);

// A one-liner that only tries whether something can be imported.
bool is_probe(const Death& death);

// Whether timeout(1) ended it.
bool timed_out(const Timeline& timeline, const Death& death);

}  // namespace jobmedic
