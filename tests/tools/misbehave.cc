// Usage: misbehave SCENARIO. Native hangs and crashes, built at several levels of optimisation.

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <thread>

// NOLINTBEGIN: every function here does something that the linter exists to prevent.
namespace model {

std::mutex weights;
std::mutex statistics;
std::barrier<> both_hold(2);
volatile std::uintptr_t bad_address = 16;
volatile bool converging = false;
sigjmp_buf recovery;

template <class Lock>
[[gnu::noinline]] void take_both(Lock& one, Lock& other) {
  const std::scoped_lock first(one);
  both_hold.arrive_and_wait();
  const std::scoped_lock second(other);
}

[[gnu::noinline]] void read_weights() { const std::scoped_lock hold(weights); }

inline void store_pixel(volatile char* pixel) { *pixel = 1; }

[[gnu::noinline]] void decode_image() {
  store_pixel(reinterpret_cast<volatile char*>(bad_address));
  std::puts("decoded");
}

[[gnu::noinline]] int descend(int depth) {
  volatile char frame[512] = {};
  return depth < 0 ? 0 : descend(depth + 1) + frame[depth % 512];
}

[[gnu::noinline]] void converge() {
  while (bad_address != 0) converging = true;
}

[[gnu::noinline]] void allocate_workspace() {
  void* volatile block = std::malloc(std::size_t{8} << 30U);
  if (block == nullptr) std::abort();
}

void mutex_cycle() {
  std::thread([] { take_both(statistics, weights); }).detach();
  take_both(weights, statistics);
}

void mutex_over_fork() {
  std::thread([] {
    const std::scoped_lock hold(weights);
    both_hold.arrive_and_wait();
    both_hold.arrive_and_wait();
  }).detach();
  both_hold.arrive_and_wait();
  if (::fork() == 0) read_weights();
  both_hold.arrive_and_wait();
  ::wait(nullptr);
}

void slow_holder() {
  std::thread([] {
    const std::scoped_lock hold(weights);
    both_hold.arrive_and_wait();
    ::sleep(7);
  }).detach();
  both_hold.arrive_and_wait();
  read_weights();
}

void owner_ends() {
  std::thread([] { weights.lock(); }).join();
  read_weights();
}

void crash_with_handler(void (*handler)(int)) {
  std::signal(SIGSEGV, handler);
  decode_image();
}

void survive_faults(int times) {
  std::signal(SIGSEGV, [](int) { siglongjmp(recovery, 1); });
  for (static int count = 0; count < times; ++count) {
    if (sigsetjmp(recovery, 1) == 0) decode_image();
  }
}

void shrink_mapped_file() {
  const int file = ::open("shard.bin", O_RDWR | O_CREAT, 0600);
  bad_address = reinterpret_cast<std::uintptr_t>(::mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, file, 0));
  decode_image();
}

bool is_main_asleep() {
  std::string stat;
  std::getline(std::ifstream("/proc/self/stat"), stat);
  return stat.substr(stat.rfind(')')).starts_with(") S");
}

// A new thread may well run before the one that started it has reached its join.
void crash_beside_other_threads() {
  std::thread(converge).detach();
  std::thread([] {
    while (!converging || !is_main_asleep()) ::usleep(1000);
    decode_image();
  }).join();
}

void spin_until_told() {
  while (::access("go", F_OK) != 0) {
  }
}

// The stack's mapping ends in pages that nobody will ever supply. Whoever copies it blocks, as on a dead
// mount.
void on_unreadable_stack(void (*work)()) {
  constexpr std::size_t kStack = 256 << 10;
  constexpr int kUnsupported = 77;
  auto* area = static_cast<char*>(
      ::mmap(nullptr, 2 * kStack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ::madvise(area, 2 * kStack, MADV_NOHUGEPAGE);
  std::fill_n(area, kStack, 1);
  const int faults = static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC));
  uffdio_api api{.api = UFFD_API};
  uffdio_register range{.range = {reinterpret_cast<std::uintptr_t>(area), 2 * kStack},
                        .mode = UFFDIO_REGISTER_MODE_MISSING};
  if (::ioctl(faults, UFFDIO_API, &api) != 0 || ::ioctl(faults, UFFDIO_REGISTER, &range) != 0)
    std::exit(kUnsupported);
  pthread_attr_t attributes;
  pthread_t thread;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstack(&attributes, area, kStack);
  ::pthread_create(
      &thread, &attributes, [](void* call) -> void* { return reinterpret_cast<void (*)()>(call)(), nullptr; },
      reinterpret_cast<void*>(work));
  ::pthread_join(thread, nullptr);
}

const std::map<std::string, void (*)()> kScenarios{
    {"mutex_cycle", mutex_cycle},
    {"mutex_over_fork", mutex_over_fork},
    {"owner_ends", owner_ends},
    {"slow_holder", slow_holder},
    {"spin", converge},
    {"null", decode_image},
    {"null_in_thread", crash_beside_other_threads},
    {"unmapped", [] { bad_address = 0x10000000000, decode_image(); }},
    {"malformed", [] { bad_address = 0x8000000000000010 >> 4U, decode_image(); }},
    {"null_call", [] { reinterpret_cast<void (*)()>(bad_address - 16)(), std::puts("called"); }},
    {"overflow", [] { std::printf("%d", descend(0)); }},
    {"overflow_in_thread", [] { std::thread([] { std::printf("%d", descend(0)); }).join(); }},
    {"beyond_file", shrink_mapped_file},
    {"handler_raises",
     [] { crash_with_handler([](int) { std::signal(SIGSEGV, SIG_DFL), std::raise(SIGSEGV); }); }},
    {"handler_returns", [] { crash_with_handler([](int) { std::signal(SIGSEGV, SIG_DFL); }); }},
    {"handler_aborts", [] { crash_with_handler([](int) { std::abort(); }); }},
    {"handler_exits", [] { crash_with_handler([](int) { ::_exit(1); }); }},
    {"trap", [] { __builtin_trap(); }},
    {"survives", [] { survive_faults(200); }},
    {"survives_then_fails", [] { survive_faults(200), std::exit(3); }},
    {"survives_then_aborts", [] { survive_faults(200), std::abort(); }},
    {"allocator_aborts", allocate_workspace},
    {"unreadable_null", [] { on_unreadable_stack(decode_image); }},
    {"unreadable_survives", [] { on_unreadable_stack([] { survive_faults(1); }); }},
    {"unreadable_spin", [] { on_unreadable_stack(spin_until_told); }},
};

}  // namespace model

int main(int /*argc*/, char** argv) {
  for (int step = 1; step <= 4; ++step) {
    std::fprintf(stderr, "step %d\n", step);
    ::usleep(30000);
  }
  model::kScenarios.at(argv[1])();
}
// NOLINTEND
