#pragma once

#include <string>

#include "base/units.h"

namespace jobmedic {

// Reads what is added to a file. It never keeps it open, which on NFS would stop the job from removing its
// folder.
class FileTail {
 public:
  struct Piece {
    std::string bytes;
    bool starts_over = false;  // the file was replaced or written anew
    bool has_more = false;
  };

  explicit FileTail(std::string path) : path_(std::move(path)) {}

  // It may block.
  Piece read(std::size_t most);

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  Bytes offset_ = 0;
  std::string last_bytes_;  // before the offset
};

}  // namespace jobmedic
