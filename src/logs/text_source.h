#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"

namespace jobmedic {

class EmptyLog : public Error {
 public:
  explicit EmptyLog(const std::string& name) : Error(name + " is empty") {}
};

// A stream of bytes, read in pieces of bounded size.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source(Source&&) = delete;
  Source& operator=(const Source&) = delete;
  Source& operator=(Source&&) = delete;
  virtual ~Source() = default;

  // Empty at the end. It stays valid until the next call.
  std::string_view next();

  // What next() will give.
  std::string_view peek();

  // Why the stream ended early, if it did.
  [[nodiscard]] virtual std::string damage() const = 0;

 private:
  virtual std::string_view read() = 0;

  std::string_view peeked_;
};

// The text in a file, unpacked from gzip or zstd and converted from UTF-16; or the bytes of an event file.
// Throws Error, with `name`, for a file that is empty or holds no text.
std::unique_ptr<Source> open_text(int fd, const std::string& name);

}  // namespace jobmedic
