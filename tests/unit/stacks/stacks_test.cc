#include <gmock/gmock.h>

#include <random>

#include "base/symbol_names.h"
#include "logs/backtrace_parser.h"
#include "probe/threads/sockets.h"
#include "probe/threads/thread_files.h"
#include "python_image.h"
#include "stacks/python/python_lines.h"
#include "stacks/python/python_reader.h"

namespace jobmedic {
namespace {

using testing::ElementsAre;

// Innermost first.
Words functions_printed(std::string_view text) {
  BacktraceParser parser;
  for (const auto line : split(text, '\n')) parser.read(line);
  Words names;
  const Backtrace printed = parser.take().value_or(Backtrace{});
  if (printed.occasion != Occasion::crash) return names;
  for (const auto& frame : printed.stack) names.insert(names.begin(), frame.function);
  return names;
}

TEST(Symbols, AreReadAsPeopleSayThem) {
  EXPECT_EQ(readable_symbol("_ZN2at6native3addERKNS_6TensorES3_"), "at::native::add");
  EXPECT_EQ(readable_symbol("void ns::run<int, std::pair<a, b> >(int (*)(long)) const"), "ns::run");
  EXPECT_EQ(readable_symbol("(anonymous namespace)::Pool::take(int) [clone .cold]"), "Pool::take");
  EXPECT_EQ(readable_symbol("ns::(anonymous namespace)::f()"), "ns::f");
  EXPECT_EQ(readable_symbol("Shape::operator<(Shape const&) const"), "Shape::operator<");
  EXPECT_EQ(readable_symbol("_Znwm"), "operator new");
  EXPECT_EQ(readable_symbol("main::{lambda()#1}::operator()() const"), "main::lambda::operator()");
  EXPECT_EQ(readable_symbol("serve(int) const::{lambda(int)#2}::operator()(int) const"),
            "serve::lambda::operator()");
  EXPECT_EQ(readable_symbol("cooperator::go()"), "cooperator::go");
  EXPECT_EQ(readable_symbol("read@@GLIBC_2.2.5"), "read");
  EXPECT_EQ(readable_symbol("take_gil.lto_priv.0"), "take_gil");
}

TEST(Symbols, OfRustAreReadInBothSchemes) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"_ZN10rayon_core5latch9LockLatch4wait17h0123456789abcdefE.llvm.7",
       "rayon_core::latch::LockLatch::wait"},
      {"_ZN52_$LT$pool..Job$LT$F$GT$$u20$as$u20$core..fmt..Go$GT$3run28_$u7b$$u7b$closure$u7d$$u7d$"
       "17h0123456789abcdefE",
       "pool::Job::run::closure"},
      {"_RNvMs3_NtCs7aLXeXnyRzH_10rayon_core5latchNtB5_9LockLatch14wait_and_reset",
       "rayon_core::latch::LockLatch::wait_and_reset"},
      {"_RINvNtCsgEmfK2I1SDS_4core3ptr13drop_in_placeNtNtCs1_5alloc6string6StringEB2_",
       "core::ptr::drop_in_place"},
      {"_RNCNvXs_NtCs1_5tokio4parkNtB6_6ParkerNtNtCs2_4core3fmt5Debug3fmt0B8_",
       "tokio::park::Parker::fmt::closure"},
      {"_RNvB_3run", "_RNvB_3run"},
  };
  for (const auto& [symbol, path] : cases) EXPECT_EQ(readable_symbol(symbol), path);
}

TEST(PrintedBacktraces, ComeInManyForms) {
  EXPECT_THAT(functions_printed("*** SIGABRT (@0x3e8) received by PID 7; stack trace: ***\n"
                                "    @     0x7f10a2 google::(anonymous namespace)::FailureSignalHandler()\n"
                                "    @     0x7f10b4 (unknown)\n"
                                "    @     0x4005d6 nn::Pool::alloc()\n"
                                "    @     0x4006e1         48  main\n"),
              ElementsAre("", "nn::Pool::alloc", "main"));
  EXPECT_THAT(functions_printed("C++ Traceback (most recent call last):\n------------\n"
                                "0   phi::Run(phi::Context const&)\n1   phi::Copy<float>(void*)\n"
                                "2   paddle::framework::SignalHandle(char const*, int)\n------------\n"),
              ElementsAre("phi::Copy", "phi::Run"));
  EXPECT_THAT(functions_printed("frame #0: c10::Fail(int) + 0x57 (0x7f3 in /x/libc10.so)\n"),
              ElementsAre("c10::Fail"));
  EXPECT_THAT(functions_printed("[node:12] [ 2] /x/libop.so(_ZN2op4scanEv+0x1a)[0x7f44]\n./a(+0x11)[0x55]\n"),
              ElementsAre("op::scan", ""));
  EXPECT_THAT(
      functions_printed("#0  0x00005555 in pad (n=3) at pad.c:4\n#1  0x00005556 in main () at pad.c:9\n"),
      ElementsAre("pad", "main"));
}

TEST(PrintedBacktraces, AreNotOtherThreadsTablesOrAddresses) {
  EXPECT_THAT(functions_printed("Thread 0x7f (most recent call first):\n  File \"a.py\", line 3 in idle\n"),
              ElementsAre());
  EXPECT_THAT(functions_printed("0   conv1   9408\n<Model object at 0x7f3a>\nbuffer @ 0x10 ready\n"),
              ElementsAre());
}

TEST(Sockets, ArePairedWithTheirOtherEnds) {
  const auto sockets = parse_tcp_sockets(
      "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n"
      "   0: 0100007F:1F90 00000000:0000 0A 0:0 00:0 0 0 0 11 1\n"
      "   1: 0100007F:C000 0100007F:1F90 01 0:0 00:0 0 0 0 12 1\n"
      "   2: 0000000000000000FFFF00000100007F:1F90 0000000000000000FFFF00000100007F:C000 01 0:0 00:0 0 0 0 "
      "13 1\n"
      "   3: 0200000A:C001 0100000A:01BB 02 0:0 00:0 0 0 0 14 1\n");
  ASSERT_EQ(sockets.size(), 4U);
  EXPECT_TRUE(sockets[0].serves && !sockets[1].serves && sockets[2].serves && sockets[3].connecting);
  EXPECT_EQ(std::tuple(sockets[1].name, sockets[1].peer, sockets[2].peer),
            std::tuple("127.0.0.1:8080", 13, 12));
  EXPECT_EQ(std::tuple(sockets[3].name, sockets[3].peer), std::tuple("10.0.0.1:443", 0));
}

TEST(BlockedCalls, AreReadInAllThreeForms) {
  EXPECT_FALSE(parse_blocked_call("running\n"));
  EXPECT_EQ(parse_blocked_call("-1 0x7ffc 0x4005\n").value_or(BlockedCall{}).registers.pc, 0x4005U);
  const auto call = parse_blocked_call("202 0x1 0x2 0x3 0x4 0x5 0x6 0x7ffc 0x4005\n").value_or(BlockedCall{});
  EXPECT_EQ(std::tuple(call.number, call.arguments[5], call.registers.sp), std::tuple(202, 6U, 0x7ffcU));
}

// Small words, so that pointers lead back into it and form cycles.
class Garbage : public Memory {
 public:
  explicit Garbage(unsigned seed) : bytes_(4096, '\0') {
    std::mt19937 random(seed);
    for (std::size_t at = 0; at < bytes_.size(); at += 8)
      bytes_[at] = static_cast<char>(random() % 4 * 8 + (random() % 8 == 0 ? 0xE0 : 0));
  }

  [[nodiscard]] std::size_t read(Address address, std::span<char> into) const override {
    return address < bytes_.size() ? bytes_.copy(into.data(), into.size(), address) : 0;
  }

 private:
  std::string bytes_;
};

// The reader asks whether memory is live just before each pause.
class TornImage : public PythonImage {
 public:
  explicit TornImage(const PythonLayout& layout) : PythonImage(layout) {
    put(kCode, layout.object_type, Address{0});
  }

  [[nodiscard]] bool is_live() const override { return ++pauses_ > 0; }
  [[nodiscard]] int pauses() const { return pauses_; }

 private:
  mutable int pauses_ = 0;
};

TEST(PythonReader, PausesForATornStackButNotInAPeriodicSample) {
  const TornImage image(kPythonLayouts.back());
  PythonReader reader = image.reader();
  EXPECT_TRUE(reader.read_leading_thread(image, PythonImage::kTid).empty());
  EXPECT_EQ(image.pauses(), 0);
  EXPECT_TRUE(reader.read(image, std::array{PythonImage::kTid}).empty());
  EXPECT_GT(image.pauses(), 0);
}

// The pointer to the top frame reads as zero once.
class FlickeringImage : public PythonImage {
 public:
  using PythonImage::PythonImage;

  [[nodiscard]] std::size_t read(Address address, std::span<char> into) const override {
    const auto length = PythonImage::read(address, into);
    if (length == sizeof(Address) && std::memcmp(into.data(), &kFrame, length) == 0 && reads_++ == 0)
      std::ranges::fill(into, '\0');
    return length;
  }

 private:
  mutable int reads_ = 0;
};

TEST(PythonReader, DoesNotBelieveOneEmptyStack) {
  for (const auto& layout : kPythonLayouts) {
    const FlickeringImage image(layout);
    EXPECT_EQ(image.reader().read(image, std::array{PythonImage::kTid})[PythonImage::kTid].frames().size(),
              3U)
        << layout.minor;
  }
}

TEST(PythonReader, EndsOnGarbage) {
  const std::array tids{8, 16};
  for (unsigned seed = 0; seed < 44; ++seed) {
    const Garbage memory(seed);
    const PythonLayout& layout = kPythonLayouts.at(seed % kPythonLayouts.size());
    PythonReader reader({.layout = layout, .runtime = 8, .code_type = 16}, memory);
    EXPECT_LE(reader.read(memory, tids).size(), tids.size());
    EXPECT_LT(python_line(layout.minor, memory.bytes(seed, 300), 1, 1000), Count{1} << 48U);
  }
}

}  // namespace
}  // namespace jobmedic
