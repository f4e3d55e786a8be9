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

struct LoaderNotes {
  std::vector<LoaderNote> settings;
  std::vector<Count> batches;  // the elements in each that one process has taken
};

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

  // The file that the guard could not copy, and ended a process for.
  [[nodiscard]] std::optional<std::string> read_alarm() const;

  // What the data loaders have said since then.
  [[nodiscard]] LoaderNotes read_notes() const;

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
