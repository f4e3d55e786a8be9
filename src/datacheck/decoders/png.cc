#include <png.h>

#include <csetjmp>
#include <new>

#include "datacheck/decoders/decoders.h"

namespace jobmedic::datacheck {
namespace {

class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning)),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Media read(Depth depth) {
    // NOLINTNEXTLINE(*-setjmp-longjmp): libpng has no other way out. No frame that it skips owns anything.
    if (setjmp(png_jmpbuf(png_)) == 0 && read_header() && depth == Depth::whole) read_rows();
    return std::move(media_);
  }

 private:
  bool read_header() {
    png_set_read_fn(png_, this, on_read);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Text and profiles are compressed, and could be bombs themselves.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png_, info_);
    return admit(media_, png_get_image_width(png_, info_), png_get_image_height(png_, info_));
  }

  void read_rows() {
    turn_ = wait_for_room(media_);
    const auto passes = static_cast<std::size_t>(png_set_interlace_handling(png_));
    png_start_read_image(png_);
    for (auto rows = passes * png_get_image_height(png_, info_); rows > 0; --rows)
      png_read_row(png_, nullptr, nullptr);
    decoded_ = true;
    png_read_end(png_, nullptr);
  }

  void note(const char* words) {
    if (decoded_) {
      media_.defect = {"defect.blemished", quote(words), Severity::warning};
    } else {
      media_.defect = ran_out_ ? Defect{kTruncated} : Defect{"defect.corrupt", quote(words)};
    }
  }

  static void on_read(png_structp png, png_bytep into, std::size_t length) {
    auto& self = *static_cast<PngReader*>(png_get_io_ptr(png));
    self.ran_out_ = length > self.rest_.size();
    if (self.ran_out_) png_error(png, "IEND");
    self.rest_.remove_prefix(self.rest_.copy(reinterpret_cast<char*>(into), length));
  }

  static void on_error(png_structp png, const char* words) {
    static_cast<PngReader*>(png_get_error_ptr(png))->note(words);
    png_longjmp(png, 1);
  }

  // They concern metadata, which no loader needs.
  static void on_warning(png_structp /*png*/, const char* /*words*/) {}

  std::string_view rest_;
  Media media_;
  bool ran_out_ = false;
  bool decoded_ = false;
  std::unique_lock<std::mutex> turn_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

Media decode_png(const Encoded& image) { return PngReader(image.bytes).read(image.depth); }

}  // namespace jobmedic::datacheck
