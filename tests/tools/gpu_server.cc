// A server whose GPU memory is a file that the simulated driver reads. Its arguments are what it does in
// turn: a number of MiB to hold until the driver has listed it, "wait:MS", or "abort".

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <thread>

int main(int argc, char** argv) {
  const char* folder = std::getenv("SIMULATED_GPUS");
  if (folder == nullptr) return 2;
  const std::filesystem::path draft = std::filesystem::path(folder) / "draft";
  for (const std::string action : std::span(argv, static_cast<std::size_t>(argc)).subspan(1)) {
    if (action == "abort") std::abort();
    if (action.starts_with("wait:")) {
      std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(action.substr(action.find(':') + 1))));
    } else {
      const auto listed = draft.parent_path() / ("listed." + action);
      std::filesystem::remove(listed);
      std::ofstream(draft) << "0 " << action;
      std::filesystem::rename(draft, draft.parent_path() / ("use." + std::to_string(::getpid())));
      while (!std::filesystem::exists(listed)) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
}
