#pragma once

#include <string>

#include "datacheck/decoders/media.h"
#include "datacheck/formats/format.h"
#include "present/terminal.h"

namespace jobmedic::datacheck {

// Each takes a settled set.
std::string report_text(const DataSet& set, const Format& format, Depth depth, const Style& style);
std::string report_json(const DataSet& set, const Format& format, Depth depth);

// A line for each spoiled sample: its media file, or else the file and line that hold it.
std::string bad_list(const DataSet& set);

Count count_samples(const DataSet& set);
Count count_usable(const DataSet& set);
std::string fix_for(const Defect& defect);

// "labels/a.txt:2"
std::string place_in_words(const DataSet& set, const std::string& file, Count line);

}  // namespace jobmedic::datacheck
