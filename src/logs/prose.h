#pragma once

#include <string_view>

namespace jobmedic {

// Whether a line is a program's: a log record, a row of data, or text that it labels as a sample.
// `output` is what has been read so far, and ends with that line and a newline.
bool is_job_text(std::string_view line, std::string_view output);

// Whether the line starts with a label such as "sample 3:" or "ASSISTANT:".
bool is_labelled_as_data(std::string_view line);

}  // namespace jobmedic
