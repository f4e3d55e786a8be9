#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

namespace jobmedic {

// A temporary tree of files, declared in one expression.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::map<std::string, std::string>& files = {})
      : path_(std::filesystem::temp_directory_path() / "jobmedic-test-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) std::abort();
    for (const auto& [name, content] : files) {
      const std::filesystem::path file = path_ + name;
      std::filesystem::create_directories(file.parent_path());
      std::ofstream(file) << content;
    }
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace jobmedic
