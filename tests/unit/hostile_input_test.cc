// Inputs that once broke a parser. tests/fuzz looks for more.

#include <gmock/gmock.h>

#include "diagnose/judge.h"
#include "present/json.h"
#include "probe/host/cgroups.h"
#include "probe/host/host.h"
#include "probe/process/memory_meter.h"
#include "probe/process/roles.h"
#include "python_image.h"
#include "record/codec.h"
#include "scratch_folder.h"

namespace jobmedic {
namespace {

using namespace std::string_view_literals;

template <class T>
T decoded(std::string_view line) {
  const auto event = decode(line);
  EXPECT_TRUE(event) << line;
  return std::get<T>(event.value_or(T{}));
}

TEST(HostileText, FitsEvenWhereTheDotsDoNot) {
  EXPECT_EQ(shorten("abcdef", 2), "..");
  EXPECT_EQ(shorten("abcdef", 0), "");
}

TEST(HostileSize, HasWordsAtTheLowestNumber) { EXPECT_EQ(format_bytes(INT64_MIN), "-8192 PiB"); }

TEST(HostileProcFiles, GiveNoFigureRatherThanAWrappedOne) {
  const std::string huge = "9000000000000000000";
  EXPECT_EQ(parse_held_memory("VmRSS: " + huge + " kB\n", ""), std::nullopt);
  EXPECT_EQ(parse_held_memory("VmRSS: 1 kB\nRssFile: 3 kB\n", ""), 0);
  EXPECT_EQ(parse_sharing("Pss_Anon: 0 kB\nPss_Shmem: -1 kB\n").shared_memory, 0);
  EXPECT_FALSE(parse_stat("7 (a) R 3 7 7 0 -1 64 0 0 0 0 " + huge + " 5 0 0 20 0 4 0 9 4096 1 0 0 0 0 0 0"));
  EXPECT_EQ(rank_in_environment(parse_environment("RANK=4294967295\0"sv)), std::nullopt);

  const ScratchFolder root({{"/proc/meminfo", "MemTotal: " + huge + " kB\nMemFree: 1 kB\n"},
                            {"/proc/self/mountinfo", "1 0 0:1 / /cg rw - cgroup2 cgroup2 rw\n"},
                            {"/cg/memory.current", "5"},
                            {"/cg/memory.stat", "active_file " + huge + "\ninactive_file " + huge + "\n"}});
  EXPECT_FALSE(read_host_memory(root.path()));
  EXPECT_TRUE(Cgroups(root.path()).read_memory({"/"}).empty());
}

TEST(HostileCore, CannotMakeUsReadAFileUnderProc) {
  EXPECT_FALSE(Module{.sources = {"/proc/self/status"}}.open());
  EXPECT_TRUE(Module{.sources = {"/proc/self/exe"}}.open());
}

TEST(HostilePython, CannotKeepTheReaderInARingOfGenerators) {
  const std::array tids{PythonImage::kTid};
  for (const PythonLayout& layout : kPythonLayouts) {
    PythonImage image(layout);
    ASSERT_EQ(image.reader().read(image, tids)[tids[0]].frames().size(), 3U) << layout.minor;
    image.put(PythonImage::kFrame, layout.frame_back, PythonImage::kFrame);
    image.put(PythonImage::kCode, layout.code_flags, layout.resumable_flags);
    image.put(PythonImage::kLines, layout.bytes_size, 64 * kKiB);
    EXPECT_TRUE(image.reader().read(image, tids).empty());
    EXPECT_LT(image.asked(), kMiB);
  }
}

TEST(HostileRecord, HasItsNumbersHeldToWhatARunCouldReach) {
  const auto sample =
      decoded<Sample>(R"({"kind":"sample","t":9223372036854775807,"job_memory":9000000000000000000,)"
                      R"("volumes":[{"size":700000000000000000}]})");
  EXPECT_LT(sample.time, 200 * 365 * 24h);
  EXPECT_LE(sample.job_memory, kGiB * kMiB);
  EXPECT_EQ(sample.volumes.at(0).size, 700'000'000'000'000'000) << "there are file systems this large";
  EXPECT_LT(decoded<ProcessSeen>(R"({"kind":"process","rank":2147483647})").rank, INT32_MAX);
  EXPECT_FALSE(decode(R"({"kind":"end","t":1e308})"));
}

TEST(HostileRecord, CannotPutControlCharactersIntoJson) {
  const auto run = decoded<RunStarted>(R"({"kind":"run","host":"\u009b2J","command":["\u007f"]})");
  for (const auto json = verdict_json({}, run); const auto line : split(json, '\n'))
    EXPECT_TRUE(is_printable(line)) << printable(line);
}

}  // namespace
}  // namespace jobmedic
