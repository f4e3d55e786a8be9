#pragma once

// What a trainer must be told to go on from a checkpoint of its own. It chooses that itself, in
// checkpoints.py.

#include "diagnose/advice/cures.h"
#include "remedy/heal/saved_files.h"

namespace jobmedic {

// The first of several, such as folds or stages, would be resumed from a checkpoint of the last.
bool ran_several_trainings(const Timeline& timeline, const Patient& patient, const Path& record);

// The folders that an attempt changed and saved checkpoints in, and the files that it had open.
std::string describe_attempt(const Timeline& timeline, const Saved& saved);

// A trainer's checkpoints are large, and are resumed, so no copies are made of them beforehand.
void set_checkpoints_aside(Saved& saved);

}  // namespace jobmedic
