// A BMP has no checksum and any bytes are valid pixels, so decoding can fail only for want of them.

#include <cstdlib>

#include "datacheck/decoders/decoders.h"

namespace jobmedic::datacheck {
namespace {

constexpr Count kOs2Header = 12;
enum Compression : std::uint8_t { kPlain = 0, kRuns8 = 1, kRuns4 = 2, kBitFields = 3 };

// Whether run-length data reaches its end mark or its last row.
bool runs_are_complete(std::string_view bytes, std::size_t at, Count bits, Count rows) {
  while (rows > 0 && at + 2 <= bytes.size()) {
    const bool escape = bytes[at] == 0;
    const Count code = little_endian(bytes, at + 1, 1);
    at += 2;
    if (!escape) continue;
    if (code == 1) return true;
    if (code == 0) --rows;
    if (code >= 2) at += code == 2 ? 2 : static_cast<std::size_t>((code * bits + 15) / 16 * 2);
  }
  return rows == 0;
}

}  // namespace

Media decode_bmp(const Encoded& image) {
  const auto field = [&](std::size_t at, std::size_t width) { return little_endian(image.bytes, at, width); };
  const Count header = field(14, 4);
  if (image.size >= 18 && !is_one_of<Count>(header, {kOs2Header, 40, 52, 56, 64, 108, 124}))
    return {.defect = Defect{"defect.corrupt"}};
  if (image.size < 18 || image.size < 14 + header) return {.defect = Defect{kTruncated}};
  const bool os2 = header == kOs2Header;
  const Count width = os2 ? field(18, 2) : static_cast<std::int32_t>(field(18, 4));
  // A negative height says that the rows run from the top.
  const Count height = os2 ? field(20, 2) : std::abs(Count{static_cast<std::int32_t>(field(22, 4))});
  const Count bits = field(os2 ? 24 : 28, 2);
  const Count compression = os2 ? Count{kPlain} : field(30, 4);
  const Bytes start = field(10, 4);

  Media media;
  if (!admit(media, static_cast<double>(width), static_cast<double>(height))) return media;
  if (compression > kBitFields) {
    media.defect = unchecked(quote("BMP"));
  } else if (!is_one_of<Count>(bits, {1, 2, 4, 8, 16, 24, 32})) {
    media.defect = {"defect.corrupt"};
  } else if (compression == kRuns8 || compression == kRuns4) {
    if (image.depth == Depth::whole &&
        !runs_are_complete(image.bytes, static_cast<std::size_t>(start), bits, height))
      media.defect = {kTruncated};
  } else {
    // Rows are padded to four bytes, but the last need not be.
    const Bytes promised = start + (width * bits + 31) / 32 * 4 * (height - 1) + (width * bits + 7) / 8;
    if (image.size < promised) media.defect = cut_short(image.size, promised);
  }
  return media;
}

}  // namespace jobmedic::datacheck
