#pragma once

// Which sample a process was at, going by its variables.

#include "diagnose/diagnosis.h"

namespace jobmedic {

// Empty if none is telling.
std::optional<Note> describe_locals(const Locals& locals);

// The innermost of that kind, or null.
const Local* first_local(const Locals& locals, ValueKind kind);

// Of the exception, the crash or the kill that the finding is about. Null if none were taken.
const Locals* locals_of(const Finding& finding);

// Adds them, with what to do about that sample; or suggests --inspect.
void add_variables(const Diagnosis& diagnosis, Verdict& verdict);

}  // namespace jobmedic
