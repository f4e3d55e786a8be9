#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"

namespace jobmedic {

using Path = std::filesystem::path;

inline constexpr const char* kEventsFile = "events.jsonl";
inline constexpr const char* kVerdictFile = "verdict.json";
inline constexpr const char* kLockFile = ".jobmedic-lock";
inline constexpr const char* kReserveFile = ".jobmedic-reserve";
inline constexpr const char* kEarlierFolder = "earlier";

class RecordFolder;

// Whatever keeps files in a record, and can write them again. The folder must outlive it.
class RecordWriter {
 public:
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter(RecordWriter&&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;
  RecordWriter& operator=(RecordWriter&&) = delete;
  virtual ~RecordWriter();

  virtual void write_again() = 0;

 protected:
  explicit RecordWriter(RecordFolder* folder);

  [[nodiscard]] RecordFolder* folder() const { return folder_; }

 private:
  RecordFolder* folder_;
};

// A record's folder, held for one run. The lock lasts while any process has this object's descriptor.
//
// Jobs clear their output folders, record and all. Writing there at the wrong moment would fail their rmdir,
// their mkdir or their check for an empty folder, so a deleted record goes to a shelter until it can return.
class RecordFolder {
 public:
  // Creates the folder. A finished record in it moves to earlier/. Throws Error if it cannot be used.
  explicit RecordFolder(const Path& path, bool just_created = false);

  // The folder that was asked for.
  [[nodiscard]] const Path& path() const { return path_; }

  // Where the record is now: there, or in the shelter.
  [[nodiscard]] const Path& place() const { return sheltered_ ? shelter_ : path_; }

  // The shelter is the run's entry in the store, and may be empty or the same as the path.
  void belong_to(std::string run_id, Path shelter);

  // False from when a file of the record is found deleted until it is restored. Nothing may be created then.
  [[nodiscard]] bool is_whole();

  // Says whether a file should be there from now on.
  void expect(const std::string& name, bool present);

  // Kept for writing it again. On failure errno says why.
  bool save_verdict(std::string json);

  // To be called often. Restores a deleted record where and when that cannot disturb the job.
  void tend();

  // Restores it at its path without waiting: the job has ended, or has a fault that the user must read of.
  void bring_home();

  // Undoes the constructor, for a job that never started.
  void discard() const;

 private:
  friend class RecordWriter;

  void move_earlier_record_aside() const;
  void hold_folders();
  [[nodiscard]] std::optional<Millis> wait_before_return();
  bool return_home();
  void take_shelter();
  void write_again();
  bool write_verdict();

  Path path_;
  Fd lock_;
  bool created_ = false;
  std::string run_id_;
  std::string verdict_;
  std::vector<RecordWriter*> writers_;
  std::set<std::string> expected_;

  // Held open, so that a folder made anew cannot get the same inode.
  Fd own_folder_;
  Fd parent_folder_;

  Path shelter_;
  Fd shelter_lock_;
  bool sheltered_ = false;
  bool damaged_ = false;
  int returns_ = 0;
  Stopwatch since_tended_;
  Stopwatch since_damage_;
  Stopwatch since_change_;
  std::string last_sight_;  // of the folder that the record would return to
};

// Whether a run is writing to this folder now.
bool is_being_recorded(const Path& folder);

// Removes a record's own files, and the folder if that leaves it empty.
void remove_record(const Path& folder);

// A new private file. An existing name, which might be a planted link, is removed first.
Fd create_file(const Path& path);

// Readers see the old content or the new, never a part. On failure errno says why.
bool replace_file(const Path& path, std::string_view content, std::optional<mode_t> mode = std::nullopt);

}  // namespace jobmedic
