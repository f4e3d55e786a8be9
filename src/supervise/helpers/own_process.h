#pragma once

// How our helper processes keep out of the job's way.

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace jobmedic {

// Remembers where argv lies, so that a helper can rewrite its title.
void note_arguments(std::span<char*> arguments);

// Runs `body` in a child whose exit code is its result, or kHelperFailed if it throws. The child goes by
// `name`, so `pkill jobmedic` spares it and the job's output goes on. Returns the pid, or -1 with errno set.
int fork_helper(const char* name, const std::string& title_suffix, const std::function<int()>& body);
inline constexpr int kHelperFailed = 70;

std::vector<int> open_descriptors();

// Points a standard descriptor at /dev/null, so that whoever is at its other end sees it close.
void release_standard_descriptor(int fd);

// Fills closed standard descriptors until exec, so that none of our files takes their numbers.
// Returns the descriptors above 2 that we were started with.
std::vector<int> take_stock_of_descriptors();

}  // namespace jobmedic
