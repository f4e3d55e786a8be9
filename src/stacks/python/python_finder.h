#pragma once

#include <map>
#include <optional>
#include <string>

#include "stacks/modules.h"
#include "stacks/python/python_layout.h"

namespace jobmedic {

// A CPython inside one process.
struct Interpreter {
  std::string module;                  // the path of the executable or libpython that holds it
  std::optional<PythonLayout> layout;  // empty for a version that cannot be read
  Address runtime = 0;                 // _PyRuntime; up to 3.6, the head of the list of interpreters
  Address code_type = 0;
};

// Goes by dynamic symbols, which survive stripping and renaming. It reads each file once.
class PythonFinder {
 public:
  std::optional<Interpreter> find(const Modules& modules, const Memory& memory);

 private:
  std::map<std::string, std::optional<Interpreter>> files_;  // with addresses counted from the module's start
};

}  // namespace jobmedic
