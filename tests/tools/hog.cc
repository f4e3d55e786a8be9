// hog MIB_A_STEP STEPS: a job for the virtual machine, which has no Python. It keeps what it allocates.

#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 3) return 2;
  std::vector<std::string> kept;
  for (int step = 1; step <= std::stoi(argv[2]); ++step) {
    kept.emplace_back(std::stoul(argv[1]) << 20U, 'x');
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    std::cout << "step " << step << '\n' << std::flush;
  }
}
