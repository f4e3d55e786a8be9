#pragma once

// How the library that is preloaded into a job is told what to do: by these variables.

namespace jobmedic::inside {

// Rules, each of fields. Every rule starts with the executable's name and the program's.
inline constexpr char kEndOfRule = '\x1e';
inline constexpr char kEndOfField = '\x1f';

// Then the word before the value's, which may be empty; the old word; the new one, or nothing to
// take both away.
inline constexpr const char* kRewrites = "JOBMEDIC_REWRITES";

// One rule. Then the words to add at the end.
inline constexpr const char* kAppended = "JOBMEDIC_APPENDED";

// A folder to keep first in PYTHONPATH, which scripts often set anew.
inline constexpr const char* kPythonPath = "JOBMEDIC_PYTHONPATH";

// The least soft limit on open files.
inline constexpr const char* kOpenFiles = "JOBMEDIC_OPEN_FILES";

// For the guard: the folder of copies; the job's own; when each attempt began, in nanoseconds and with spaces
// between; and a link to make, to the file that could not be copied.
inline constexpr const char* kCopies = "JOBMEDIC_COPIES";
inline constexpr const char* kJobFolder = "JOBMEDIC_JOB_FOLDER";
inline constexpr const char* kStarts = "JOBMEDIC_STARTS";
inline constexpr const char* kAlarm = "JOBMEDIC_ALARM";

// A folder that has, under its whole path, an empty twin of each file that a resumed trainer may remove.
inline constexpr const char* kReleased = "JOBMEDIC_RELEASED";

}  // namespace jobmedic::inside
