#pragma once

#include <mutex>
#include <string_view>

#include "datacheck/decoders/media.h"

namespace jobmedic::datacheck {

// For headers, `bytes` may be just the start of a file of `size` bytes.
struct Encoded {
  std::string_view bytes;
  Bytes size = 0;
  Depth depth = Depth::whole;
};

Media decode_jpeg(const Encoded& image);
Media decode_png(const Encoded& image);
Media decode_webp(const Encoded& image);
Media decode_bmp(const Encoded& image);
Media decode_audio(const OpenFile& file, std::string_view head, Depth depth);

// Notes the size from an image's header. Returns false, with the defect set, if it must not be decoded.
bool admit(Media& media, double width, double height);

// Held while decoding. Large images take turns, so that many threads do not multiply their memory.
std::unique_lock<std::mutex> wait_for_room(const Media& media);

inline Defect unchecked(Message why) { return {kUnchecked, std::move(why), Severity::warning}; }

// An unsigned number of `width` bytes. What lies beyond the end reads as zero.
Count little_endian(std::string_view bytes, std::size_t at, std::size_t width);
Count big_endian(std::string_view bytes, std::size_t at, std::size_t width);

inline bool has_at(std::string_view bytes, std::size_t at, std::string_view mark) {
  return at <= bytes.size() && bytes.substr(at).starts_with(mark);
}

inline Defect cut_short(Bytes present, Bytes promised) {
  return {kTruncated, {"detail.bytes-of", {{"present", Count{present}}, {"promised", Count{promised}}}}};
}

}  // namespace jobmedic::datacheck
