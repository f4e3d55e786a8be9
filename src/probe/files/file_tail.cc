#include "probe/files/file_tail.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

namespace jobmedic {
namespace {

constexpr std::size_t kBytesCompared = 64;

std::string read_at(const Fd& file, Bytes offset, std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::pread(file.get(), bytes.data(), count, offset), 0)));
  return bytes;
}

}  // namespace

FileTail::Piece FileTail::read(std::size_t most) {
  const Fd file = open_file(path_, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  Piece piece{.starts_over =
                  read_at(file, offset_ - std::ssize(last_bytes_), last_bytes_.size()) != last_bytes_};
  if (piece.starts_over) {
    offset_ = 0;
    last_bytes_.clear();
  }
  piece.bytes = read_at(
      file, offset_, std::min(most, static_cast<std::size_t>(std::max<Bytes>(status.st_size - offset_, 0))));
  offset_ += std::ssize(piece.bytes);
  piece.has_more = !piece.bytes.empty() && offset_ < status.st_size;
  last_bytes_.append(piece.bytes, piece.bytes.size() - std::min(piece.bytes.size(), kBytesCompared));
  last_bytes_.erase(0, last_bytes_.size() - std::min(last_bytes_.size(), kBytesCompared));
  return piece;
}

}  // namespace jobmedic
