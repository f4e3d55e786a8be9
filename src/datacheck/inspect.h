#pragma once

#include "datacheck/decoders/media.h"

namespace jobmedic::datacheck {

// Decodes each media file once, and compares it with what the labels say about it.
void inspect_media(DataSet& set, Medium medium, Depth depth);

}  // namespace jobmedic::datacheck
