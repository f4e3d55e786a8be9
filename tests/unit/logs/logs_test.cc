#include <gmock/gmock.h>

#include "logs/line_splitter.h"
#include "logs/log_scanner.h"

namespace jobmedic {
namespace {

Words lines_of(std::string_view bytes, std::size_t piece) {
  LineSplitter splitter;
  Words lines;
  const LineSplitter::Sink keep = [&](const Line& line) {
    lines.push_back((line.redrawn ? "~" : "") + std::string(line.text));
  };
  for (std::size_t at = 0; at < bytes.size(); at += piece) splitter.feed(bytes.substr(at, piece), keep);
  splitter.finish(keep);
  return lines;
}

std::vector<Traceback> tracebacks_in(std::string_view text) {
  SignatureMatcher matcher(with_built_in_signatures({}));
  const SecretMask mask;
  LogScanner scanner(matcher, mask, Origin::live);
  Events events;
  for (const auto& line : lines_of(text, text.size())) scanner.scan_line({.text = line}, 0ms, events);
  std::vector<Traceback> found;
  for (const auto& event : events) {
    if (const auto* traceback = std::get_if<Traceback>(&event)) found.push_back(*traceback);
  }
  return found;
}

std::string step_in(std::string_view line) {
  StepCounter counter;
  counter.read(line, locate_counters(line), std::nullopt);
  return counter.latest() ? counter.latest()->step().text : "";
}

TEST(LineSplitter, GivesTheSameLinesHoweverTheBytesArrive) {
  const std::string bytes = "a\r\n\r1/2\r2/2\x1b[AKilled\n\x1b[1;31m红\x1b[0m\x1b]0;title\a\n\nend";
  for (const std::size_t piece : {1U, 2U, 5U, 100U})
    EXPECT_EQ(lines_of(bytes, piece), (Words{"a", "~1/2", "2/2Killed", "红", "", "end"}));
}

TEST(LineSplitter, ReadsEachLineInItsOwnEncoding) {
  const std::string gbk = "\xD2\xD1\xC9\xB1\xCB\xC0";
  EXPECT_EQ(lines_of("开始\n" + gbk + "\n开始\xE8Killed\ncaf\xE9 au lait\n", 3),
            (Words{"开始", "已杀死", "开始\\xe8Killed", "caf\\xe9 au lait"}));
}

TEST(LineSplitter, KeepsBothEndsOfAnEndlessLine) {
  const auto lines = lines_of("start " + std::string(3'000'000, 'x') + " the end\n", 65536);
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_LT(lines[0].size(), LineSplitter::kLongestLine);
  EXPECT_TRUE(lines[0].starts_with("start ") && lines[0].ends_with(" the end"));
}

TEST(StepCounter, ReadsCommonFormats) {
  EXPECT_EQ(step_in("INFO:root:Step 000420, model loss 0.1"), "step 420");
  EXPECT_EQ(step_in("Epoch: [0][415/1736] Loss 0.58"), "step 415/1736");
  EXPECT_EQ(step_in(" 45%|██▍ | 30/67 [27:15<23:13, 37.65s/it]"), "step 30/67");
  EXPECT_EQ(step_in("iteration       10/  500000 | lm loss: 9"), "iteration 10/500000");
  EXPECT_EQ(step_in("{'loss': 1.0, 'global_step': 7}"), "global_step 7");
  EXPECT_EQ(step_in("123it [00:04, 28.1it/s]"), "item 123");
  EXPECT_EQ(step_in("第 12 步"), "step 12");
}

TEST(StepCounter, IgnoresDatesPathsSettingsAndRetries) {
  for (const char* line :
       {"2026/01/02 ready", "01/12 10:30:00 - mmengine - INFO", "wrote /data/3/4",
        "batch_size 6, log_steps: 100", "steps: 100", "retry 2/5", "used 1.5/2.5 GB", "made it 5 times"}) {
    EXPECT_EQ(step_in(line), "") << line;
  }
}

TEST(StepCounter, AHeartbeatIsNoProgress) {
  StepCounter counter;
  const auto spots = locate_counters("at step 0");
  EXPECT_TRUE(counter.read("at step 4", spots, 0));
  EXPECT_TRUE(counter.read("at step 5", spots, 1));
  EXPECT_FALSE(counter.read("at step 4", spots, 0));
}

TEST(Tracebacks, AreFoundGluedToABarAndAmidOtherOutput) {
  const auto found = tracebacks_in(
      " 3/9 [00:01]Traceback (most recent call last):\n  File \"t.py\", line 9, in <module>\nINFO: other "
      "process\n"
      "  File \"a b.py\", line 2, in f\n    raise MemoryError\nmod.<locals>.Stop: why\n");
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].type, "mod.<locals>.Stop");
  EXPECT_EQ(found[0].frames.back().file, "a b.py");
}

TEST(Tracebacks, OfInterleavedRanksStayApart) {
  const auto found = tracebacks_in(
      "[rank0]: Traceback (most recent call last):\n[rank1]: Traceback (most recent call last):\n"
      "[rank1]:   File \"t.py\", line 1, in one\n[rank0]:   File \"t.py\", line 2, in zero\n"
      "[rank1]: KeyError: 1\n[rank0]: RuntimeError: Connection closed by peer\n");
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(std::tuple(found[0].rank, found[0].frames[0].function, found[0].consequence),
            std::tuple(1, "one", false));
  EXPECT_EQ(std::tuple(found[1].rank, found[1].frames[0].function, found[1].consequence),
            std::tuple(0, "zero", true));
}

TEST(Tracebacks, KnowTheirThrowerAndTheirChain) {
  const std::string body = "Traceback (most recent call last):\n  File \"t.py\", line 1, in f\nKeyError\n";
  const auto found =
      tracebacks_in("Process Worker-1:\n" + body +
                    "\nDuring handling of the above exception, another exception occurred:\n\n" + body +
                    "Exception ignored in: <f>\n" + body + body);
  ASSERT_EQ(found.size(), 4U);
  EXPECT_EQ(std::pair(found[1].thrower, found[1].chained), std::pair(Thrower::child, true));
  EXPECT_EQ(std::pair(found[2].thrower, found[2].chained), std::pair(Thrower::destructor, false));
  EXPECT_EQ(found[3].thrower, Thrower::main);
}

TEST(Tracebacks, KeepTheJobsOwnFrameInADeepStack) {
  std::string library;
  for (int i = 0; i < 500; ++i) library += "  File \"/env/site-packages/m.py\", line 1, in call\n";
  const auto found = tracebacks_in("Traceback (most recent call last):\n" + library +
                                   "  File \"model.py\", line 5, in forward\n" + library + "ValueError\n");
  ASSERT_EQ(found.size(), 1U);
  EXPECT_LT(found[0].frames.size(), 20U);
  EXPECT_THAT(found[0].frames, testing::Contains(testing::Field(&Frame::function, "forward")));
}

}  // namespace
}  // namespace jobmedic
