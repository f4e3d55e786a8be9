#pragma once

// Carries a treatment into a job without editing the user's files: by the environment, and where that is not
// enough by a preloaded library and a Python hook, which are written out for as long as they are needed.

#include <map>
#include <string>

#include "record/folder.h"
#include "remedy/heal/saved_files.h"
#include "remedy/treatment.h"

namespace jobmedic {

using Variables = std::map<std::string, std::string>;

class Reach {
 public:
  // The files go under `preferred` if they can be loaded from there, and otherwise to a temporary folder.
  explicit Reach(Path preferred = "");
  Reach(const Reach&) = delete;
  Reach& operator=(const Reach&) = delete;
  ~Reach();

  [[nodiscard]] const Variables& given_environment() const { return given_; }

  // Sets this process's environment and limits, for the job to inherit. Throws Error.
  void apply(const Treatment& treatment, const Guard* guard = nullptr);

  // For a trainer that resumes, in the form that checkpoints.py reads. Throws Error.
  void tell_of_first_attempt(const std::string& facts);

  // The file that the guard could not copy, and ended a process for.
  [[nodiscard]] std::optional<std::string> read_alarm() const;

  // What the job has said since the last `apply`.
  [[nodiscard]] LoaderNotes read_notes() const;

  // Where the hook of --inspect writes, once a treatment has asked for it.
  [[nodiscard]] Path inspections() const { return folder_ / "inspections"; }

  // For a job that has left processes running, whose children would miss the library.
  void keep_files() { folder_.clear(); }

 private:
  void write_files();
  void reach_inside(const Treatment& treatment, const Guard* guard, Variables& variables);

  Path preferred_;
  Path folder_;
  Variables given_;
  Words changed_;
};

}  // namespace jobmedic
