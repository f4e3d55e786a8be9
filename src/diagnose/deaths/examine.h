#pragma once

// What lay behind a death or an error, as far as the samples and the output show.

#include "diagnose/finding.h"

namespace jobmedic {

Finding examine_death(const Job& job, const Death& death);

// An error that the output names, and the death that it ended in.
Finding examine_error(const Job& job, const Death& death, const SignatureMatch& match);

// `received` is null for a signal that went to this process alone.
Finding examine_signal(const Job& job, const Death& death, const SignalReceived* received);

// An exception of a program that was not seen to end.
Finding examine_last_words(const Job& job, const Exception& exception);

// A finding of the highest standing, for its examiner to fill in.
Finding fatal_finding(const Job& job, const Death& death, std::string cause, Facts facts,
                      Certainty certainty = Certainty::confirmed);

const char* cause_of_crash(int signal);

}  // namespace jobmedic
