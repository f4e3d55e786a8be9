#include "diagnose/deaths/shared_offset.h"

#include <ranges>

#include "catalogue/causes.h"
#include "catalogue/known_objects.h"
#include "diagnose/deaths/examine.h"

namespace jobmedic {
namespace {

bool was_raised_in_worker(const Death& death, const Exception& exception) {
  return death.process.role == Role::worker ||
         std::ranges::any_of(exception.decisive->frames, [](const Frame& frame) {
           return frame.is_in_library() &&
                  is_one_of<std::string_view>(frame.function, {"_worker_loop", "worker", "_process_worker"});
         });
}

}  // namespace

std::optional<Finding> examine_shared_offset(const Job& job, const Death& death,
                                             const SignatureMatch* match) {
  const bool is_of_data = match == nullptr || has_trait(match->cause, CauseTrait::of_files);
  if (!death.raised_own_error() || !death.exception || !is_of_data ||
      !was_raised_in_worker(death, *death.exception))
    return std::nullopt;
  const Traceback& error = *death.exception->decisive;
  const auto& files = job.timeline.shared_files;
  for (const SharedFile& file : files | std::views::reverse) {
    // Its workers may have opened it anew.
    const bool is_ruled_out =
        std::ranges::none_of(
            files, [&](const SharedFile& other) { return other.path == file.path && other.sharers > 1; }) &&
        std::ranges::any_of(
            files, [&](const SharedFile& other) { return other.path == file.path && other.sharers == 0; });
    const bool names_other_file = match != nullptr && !match->capture("path").empty();
    const bool fits =
        reads_by_offset(file.path, error) || (file.moves && file.sharers > 1 && !names_other_file);
    if (is_ruled_out || !fits) continue;
    return fatal_finding(job, death, cause::kException, SharedOffset{&file},
                         file.sharers > 1 ? Certainty::likely : Certainty::possible);
  }
  return std::nullopt;
}

}  // namespace jobmedic
