#pragma once

#include <string>

#include "notebook/cells.h"
#include "record/folder.h"
#include "record/verdict.h"

namespace jobmedic {

// What the notebook shows of its kernel's death: the cell and its line, then the verdict. The timeline's
// cells must have been named.
std::string write_obituary(const Timeline& timeline, Verdict verdict, const Cells& cells, const Path& record);

}  // namespace jobmedic
