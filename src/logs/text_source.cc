#include "logs/text_source.h"

#include <poll.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <span>
#include <utility>

#include "base/encoding.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "logs/event_file.h"

namespace jobmedic {
namespace {

constexpr std::size_t kPiece = 128 * kKiB;
constexpr std::size_t kSample = 8 * kKiB;
constexpr std::size_t kLongestCharacter = 4;
constexpr const char* kCutShort = "the archive is cut short";

class FileSource final : public Source {
 public:
  explicit FileSource(int fd) : fd_(fd) {}
  [[nodiscard]] std::string damage() const override { return failure_ != 0 ? errno_text(failure_) : ""; }

 private:
  // Fills the piece, so that the first one shows what kind of file it is, also from a pipe.
  std::string_view read() override {
    std::size_t filled = 0;
    while (filled < kPiece && !ended_) {
      const auto count = ::read(fd_, &buffer_[filled], kPiece - filled);
      if (count > 0) {
        filled += static_cast<std::size_t>(count);
      } else if (count < 0 && (errno == EINTR || errno == EAGAIN)) {
        wait_until_ready(fd_, POLLIN, 1s);
      } else {
        failure_ = count < 0 ? errno : 0;
        ended_ = true;
      }
    }
    return {buffer_.data(), filled};
  }

  int fd_;
  int failure_ = 0;
  bool ended_ = false;
  std::string buffer_ = std::string(kPiece, '\0');
};

class Unpacker : public Source {
 public:
  explicit Unpacker(std::unique_ptr<Source> packed) : packed_(std::move(packed)) {}
  [[nodiscard]] std::string damage() const override {
    return packed_->damage().empty() ? damage_ : packed_->damage();
  }

 protected:
  struct Step {
    std::size_t taken = 0;
    std::size_t given = 0;
    bool whole = false;  // an archive ends here, though another may follow
    const char* error = nullptr;
  };

 private:
  virtual Step unpack(std::string_view input, std::span<char> output) = 0;

  std::string_view read() override {
    std::size_t filled = 0;
    while (filled < kPiece && !ended_) {
      if (input_.empty()) input_ = packed_->next();
      if (input_.empty() && whole_) break;
      const Step step = unpack(input_, std::span(buffer_).subspan(filled));
      ended_ = step.error != nullptr || (step.taken == 0 && step.given == 0 && !step.whole);
      if (ended_) damage_ = step.error != nullptr ? step.error : kCutShort;
      input_.remove_prefix(step.taken);
      filled += step.given;
      whole_ = step.whole;
    }
    return {buffer_.data(), filled};
  }

  std::unique_ptr<Source> packed_;
  std::string_view input_;
  std::string buffer_ = std::string(kPiece, '\0');
  std::string damage_;
  bool whole_ = false;
  bool ended_ = false;
};

class GzipSource final : public Unpacker {
 public:
  explicit GzipSource(std::unique_ptr<Source> packed) : Unpacker(std::move(packed)) {
    constexpr int kWithGzipHeader = 16;
    if (inflateInit2(&state_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
    closer_.reset(&state_);
  }

 private:
  Step unpack(std::string_view input, std::span<char> output) override {
    state_.next_in =
        static_cast<const Bytef*>(static_cast<const void*>(input.data()));     // NOLINT(*-through-void)
    state_.next_out = static_cast<Bytef*>(static_cast<void*>(output.data()));  // NOLINT(*-through-void)
    state_.avail_in = static_cast<uInt>(input.size());
    state_.avail_out = static_cast<uInt>(output.size());
    const int result = ::inflate(&state_, Z_NO_FLUSH);
    const Step step{input.size() - state_.avail_in, output.size() - state_.avail_out, result == Z_STREAM_END,
                    state_.msg};
    if (step.whole) ::inflateReset(&state_);
    return step;
  }

  z_stream state_{};
  std::unique_ptr<z_stream, int (*)(z_stream*)> closer_{nullptr, ::inflateEnd};
};

class ZstdSource final : public Unpacker {
 public:
  using Unpacker::Unpacker;

 private:
  Step unpack(std::string_view input, std::span<char> output) override {
    if (!state_) throw std::bad_alloc();
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const std::size_t result = ::ZSTD_decompressStream(state_.get(), &to, &from);
    return {from.pos, to.pos, result == 0,
            ::ZSTD_isError(result) != 0 ? ::ZSTD_getErrorName(result) : nullptr};
  }

  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> state_{::ZSTD_createDCtx(), ::ZSTD_freeDCtx};
};

class Utf16Source final : public Source {
 public:
  Utf16Source(std::unique_ptr<Source> wide, const char* encoding)
      : wide_(std::move(wide)), encoding_(encoding) {}
  [[nodiscard]] std::string damage() const override { return wide_->damage(); }

 private:
  std::string_view read() override {
    text_.clear();
    while (text_.empty() && !wide_->peek().empty()) {
      std::string_view rest = pending_.append(wide_->next());
      while (!rest.empty()) {
        // In small pieces, as each call first makes room for all that it is given.
        const auto piece = rest.substr(0, kKiB);
        const Decoded decoded = to_text(piece, encoding_);
        text_ += decoded.text;
        const std::size_t taken = piece.size() - decoded.rest.size();
        if (taken == 0 && rest.size() < kLongestCharacter) break;
        if (taken == 0) text_ += '?';
        rest.remove_prefix(std::max<std::size_t>(taken, 2));
      }
      pending_ = std::string(rest);
    }
    return text_;
  }

  std::unique_ptr<Source> wide_;
  const char* encoding_;
  std::string pending_;
  std::string text_;
};

// A run of zeros counts once: a log that was truncated while open, or lost data on NFS, has long ones.
bool looks_binary(std::string_view start) {
  std::size_t controls = 0;
  std::size_t counted = 0;
  for (char previous = ' '; const char c : start) {
    if (std::exchange(previous, c) == '\0' && c == '\0') continue;
    ++counted;
    if (static_cast<unsigned char>(c) < ' ' && (c < '\a' || c > '\r') && c != '\x1b') ++controls;
  }
  return controls > 2 && controls * 25 > counted;
}

// PowerShell's `>` writes UTF-16. A piece of such a file has no mark, and is text in no other reading.
const char* utf16_of(std::string_view start) {
  if (marked_utf16(start) != nullptr || !looks_binary(start)) return marked_utf16(start);
  for (const char* encoding : {"UTF-16LE", "UTF-16BE"}) {
    const auto [text, rest] = to_text(start, encoding);
    if (rest.size() < kLongestCharacter && !looks_binary(text) &&
        text.find_first_of(" \n") != std::string::npos)
      return encoding;
  }
  return nullptr;
}

const char* other_archive(std::string_view start) {
  constexpr std::size_t kTarMagicAt = 257;
  if (start.starts_with("\xFD"
                        "7zXZ"))
    return "xz";
  if (start.starts_with("BZh") && start.substr(3).find("1AY&SY") == 1) return "bzip2";
  if (start.starts_with("PK\x03\x04")) return "zip";
  return start.size() > kTarMagicAt && start.substr(kTarMagicAt).starts_with("ustar") ? "tar" : nullptr;
}

}  // namespace

std::string_view Source::next() { return peeked_.empty() ? read() : std::exchange(peeked_, {}); }

std::string_view Source::peek() { return peeked_ = next(); }

std::unique_ptr<Source> open_text(int fd, const std::string& name) {
  std::unique_ptr<Source> source = std::make_unique<FileSource>(fd);
  if (starts_as_event_file(source->peek())) return source;
  if (source->peek().starts_with("\x1F\x8B")) {
    source = std::make_unique<GzipSource>(std::move(source));
  } else if (source->peek().starts_with("\x28\xB5\x2F\xFD") ||
             source->peek().starts_with("\x50\x2A\x4D\x18")) {
    source = std::make_unique<ZstdSource>(std::move(source));
  }
  if (starts_as_event_file(source->peek())) return source;
  if (const char* encoding = utf16_of(source->peek().substr(0, kSample))) {
    if (to_text("  ", encoding).text.empty())
      throw Error(name + " is in UTF-16, and this system has no iconv table for that");
    source = std::make_unique<Utf16Source>(std::move(source), encoding);
  }
  const auto start = source->peek().substr(0, kSample);
  if (start.empty() && !source->damage().empty())
    throw Error("cannot read " + name + ": " + source->damage());
  if (start.empty()) throw EmptyLog(name);
  if (const char* kind = other_archive(start))
    throw Error(name + " is a " + kind + " archive; unpack it first (gzip and zstd are read as they are)");
  if (looks_binary(start)) throw Error(name + " is a binary file, not a log");
  return source;
}

}  // namespace jobmedic
