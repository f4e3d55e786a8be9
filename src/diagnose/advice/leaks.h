#pragma once

// Names what holds a leak.

#include "diagnose/memory/leak.h"
#include "record/verdict.h"

namespace jobmedic {

// For a leak that could be read; the largest holder first.
std::vector<Note> describe_leak(const Leak& leak);

// Empty where the usual advice on leaks is as good.
std::optional<Note> leak_advice(const Leak& leak);

}  // namespace jobmedic
