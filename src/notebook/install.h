#pragma once

#include <optional>
#include <string>

namespace jobmedic {

struct KernelWish {
  std::string python;
  std::string name;
  std::optional<std::string> title;
  std::optional<std::string> prefix;  // without one, it is installed for the user
  bool trace = false;
};

struct InstalledKernel {
  std::string folder;
  std::string title;
  std::string python;
};

// Throws Error.
InstalledKernel install_kernel(const KernelWish& wish);

}  // namespace jobmedic
