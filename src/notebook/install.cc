#include "notebook/install.h"

#include <nlohmann/json.hpp>

#include <filesystem>

#include "base/error.h"
#include "notebook/scripts.h"
#include "supervise/job/launch.h"

namespace jobmedic {
namespace {

// Jupyter's own rule, which also keeps the name from being a path.
bool is_kernel_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && std::ranges::all_of(name, [](char c) {
    return is_letter(c) || is_digit(c) || is_one_of(c, {'.', '_', '-'});
  });
}

// The server may have another PATH than this shell.
Words kernel_wrapper(bool trace) {
  std::error_code failure;
  const auto self = std::filesystem::read_symlink("/proc/self/exe", failure);
  Words words{failure ? "jobmedic" : self.native(), "kernel", "start"};
  if (trace) words.emplace_back("--trace");
  words.emplace_back("--");
  return words;
}

}  // namespace

InstalledKernel install_kernel(const KernelWish& wish) {
  using nlohmann::json;
  if (!is_kernel_name(wish.name))
    throw Error("--name takes letters, digits, `.`, `_` and `-`, not `" + wish.name + "`");
  if (wish.prefix && wish.prefix->empty())
    throw Error("--prefix needs a folder, and was given an empty name");
  if (const auto failure = check_command(wish.python)) throw Error("--python: " + failure->text);
  const json question{
      {"name", lower_case(wish.name)},
      {"title", wish.title.value_or("")},
      {"prefix", wish.prefix ? json(std::filesystem::absolute(*wish.prefix).native()) : json()},
      {"wrapper", kernel_wrapper(wish.trace)}};
  const std::string text = question.dump(-1, ' ', true, json::error_handler_t::replace);
  const json answer = json::parse(ask_python(wish.python, kernel_installer(), {text}, 2min), nullptr, false);
  if (!answer.is_object())
    throw Error("--python needs a Python 3 that runs, and `" + wish.python + "` is not one");
  if (answer.contains("missing"))
    throw Error("that Python has no ipykernel; install it with: " + shell_join(std::array{wish.python}) +
                " -m pip install ipykernel");
  if (answer.contains("taken"))
    throw Error(answer.value("taken", "") + " holds a kernel that is not jobmedic's; choose another --name");
  if (!answer.contains("folder")) throw Error("cannot install the kernel: " + answer.value("error", ""));
  return {answer.value("folder", ""), answer.value("title", ""), answer.value("python", "")};
}

}  // namespace jobmedic
