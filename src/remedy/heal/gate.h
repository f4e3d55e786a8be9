#pragma once

// The one gate before a second attempt. It decides from facts alone, and each refusal says what the user can
// do.

#include "remedy/heal/input_watch.h"
#include "remedy/heal/planner.h"
#include "remedy/heal/saved_files.h"

namespace jobmedic {

// Why this remedy must not be tried on this job, though another may.
std::optional<Message> refuse_remedy(Remedy remedy, const Case& failed);

// What the last attempt has left that another could spoil.
struct Stakes {
  std::optional<SpentInput> spent_input;
  std::optional<Saved> saved;               // empty if the next attempt may build on it, or overwrite it
  std::optional<std::string> not_copied{};  // a saved file, once copying has been tried
  bool trainer_resumes = false;             // so the checkpoint in `saved` is not at stake
};

// Why the job must not be run again at all.
std::optional<Message> refuse_rerun(const Case& failed, const Plan& plan, const Stakes& stakes);

// The same, for an attempt that the guard has ended before it could overwrite `path`.
Message refuse_overwriting(const std::string& path);

Message refuse_at_floor(Count batch);

// Why an attempt has ended itself, if no other can do better. Otherwise its trainer is not to be spoken to,
// or has only now been met.
std::optional<Message> refuse_for_good(const Refusal& refusal);

}  // namespace jobmedic
