#include <array>
#include <csetjmp>
#include <cstdio>

// After <cstdio>, which it needs.
#include <jpeglib.h>

// After jpeglib.h, whose settings decide the numbers of its messages.
#include <jerror.h>

#include "datacheck/decoders/decoders.h"

namespace jobmedic::datacheck {
namespace {

// Each scan of a progressive image is a pass over all of it, and a small file can hold thousands.
constexpr int kMostScans = 500;

bool is_turned(std::string_view segment) {
  constexpr Count kOrientation = 0x112;
  if (!segment.starts_with("Exif") || segment.size() < 14) return false;
  const auto tiff = segment.substr(6);
  const auto number = tiff.starts_with("II") ? little_endian : big_endian;
  const auto table = static_cast<std::size_t>(number(tiff, 4, 4));
  const auto end = std::min(tiff.size(), table + 2 + 12 * static_cast<std::size_t>(number(tiff, table, 2)));
  for (auto entry = table + 2; entry < end; entry += 12) {
    if (number(tiff, entry, 2) == kOrientation) return number(tiff, entry + 8, 2) >= 5;
  }
  return false;
}

class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = on_error;
    errors_.emit_message = on_warning;
    jpeg_.client_data = this;
    jpeg_create_decompress(&jpeg_);
    monitor_.progress_monitor = on_progress;
    jpeg_.progress = &monitor_;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  Media read(const Encoded& image) {
    // NOLINTNEXTLINE(*-setjmp-longjmp): libjpeg has no other way out. No frame that it skips owns anything.
    if (setjmp(escape_) == 0 && read_header(image.bytes) && image.depth == Depth::whole) read_scans();
    return std::move(media_);
  }

 private:
  bool read_header(std::string_view bytes) {
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 4096);
    jpeg_read_header(&jpeg_, TRUE);
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next)
      media_.turned =
          media_.turned || is_turned({reinterpret_cast<const char*>(marker->data), marker->data_length});
    return admit(media_, jpeg_.image_width, jpeg_.image_height);
  }

  // Damage shows only in the entropy decoder. It reads every bit even for a grey image an eighth the size,
  // which spares the transform, upsampling and colour conversion.
  void read_scans() {
    turn_ = wait_for_room(media_);
    jpeg_.scale_denom = 8;
    jpeg_.do_fancy_upsampling = FALSE;
    jpeg_.do_block_smoothing = FALSE;
    if (jpeg_.jpeg_color_space == JCS_YCbCr) jpeg_.out_color_space = JCS_GRAYSCALE;
    jpeg_start_decompress(&jpeg_);
    row_.resize(std::size_t{jpeg_.output_width} * static_cast<std::size_t>(jpeg_.output_components));
    JSAMPROW row = row_.data();
    while (jpeg_.output_scanline < jpeg_.output_height) jpeg_read_scanlines(&jpeg_, &row, 1);
    decoded_ = true;
    jpeg_finish_decompress(&jpeg_);
  }

  void note(j_common_ptr jpeg, std::string_view kind) {
    std::array<char, JMSG_LENGTH_MAX> words{};
    errors_.format_message(jpeg, words.data());
    // Pillow, too, is content once it has every row.
    media_.defect = decoded_ || kind.empty()
                        ? Defect{"defect.blemished", quote(words.data()), Severity::warning}
                        : Defect{kind, kind == kTruncated ? Message{} : quote(words.data())};
  }

  [[noreturn]] void leave() { std::longjmp(escape_, 1); }  // NOLINT(*-setjmp-longjmp)

  static JpegReader& of(j_common_ptr jpeg) { return *static_cast<JpegReader*>(jpeg->client_data); }

  static void on_error(j_common_ptr jpeg) {
    JpegReader& self = of(jpeg);
    self.note(jpeg, "defect.corrupt");
    // Twelve-bit and lossless images are valid, but beyond this decoder.
    const int code = jpeg->err->msg_code;
    if (self.media_.defect && (code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED))
      self.media_.defect = unchecked(self.media_.defect->detail);
    self.leave();
  }

  static void on_warning(j_common_ptr jpeg, int level) {
    if (level >= 0) return;  // a trace message
    const int code = jpeg->err->msg_code;
    if (code == JWRN_EXTRANEOUS_DATA) of(jpeg).note(jpeg, {});
    if (!is_one_of<int>(code, {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC})) return;
    of(jpeg).note(jpeg, code == JWRN_JPEG_EOF ? kTruncated : "defect.corrupt");
    of(jpeg).leave();
  }

  static void on_progress(j_common_ptr jpeg) {
    JpegReader& self = of(jpeg);
    if (self.jpeg_.input_scan_number <= kMostScans) return;
    self.media_.defect = {"defect.image-bomb", {"detail.scans", {{"limit", Count{kMostScans}}}}};
    self.leave();
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr monitor_{};
  std::jmp_buf escape_{};
  std::vector<JSAMPLE> row_;
  std::unique_lock<std::mutex> turn_;
  bool decoded_ = false;
  Media media_;
};

}  // namespace

Media decode_jpeg(const Encoded& image) { return JpegReader().read(image); }

}  // namespace jobmedic::datacheck
