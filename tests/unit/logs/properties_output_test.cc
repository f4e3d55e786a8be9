// What holds for a job's output, however it is cut up and dressed.

#include <fcntl.h>
#include <fmt/core.h>

#include "base/fd.h"
#include "diagnose/judge.h"
#include "dice.h"
#include "logs/line_splitter.h"
#include "logs/log_reader.h"
#include "scratch_folder.h"
#include "supervise/job/ring.h"

namespace jobmedic {
namespace {

using SeenLine = std::tuple<std::string, bool, bool>;

// Without dice, in one piece.
std::vector<SeenLine> split_in_pieces(std::string_view bytes, Overlong policy, Dice* dice) {
  LineSplitter splitter(policy);
  std::vector<SeenLine> lines;
  const LineSplitter::Sink keep = [&](const Line& line) {
    lines.emplace_back(line.text, line.redrawn, line.cut);
  };
  while (!bytes.empty()) {
    const auto piece = dice != nullptr ? bytes.substr(0, dice->up_to(dice->one_in(2) ? 4 : 5000)) : bytes;
    splitter.feed(piece, keep);
    bytes.remove_prefix(piece.size());
  }
  splitter.finish(keep);
  return lines;
}

Words healthy_lines(Dice& dice) {
  const Count steps = dice.between(5, 150);
  const Count style = dice.between(0, 3);
  const Words chatter{"Saving checkpoint to out/last.pt",
                      "UserWarning: TypedStorage is deprecated",
                      "开始验证",
                      "eval error rate 0.12",
                      "timeout=1800 max_restarts=3",
                      "GPU memory: 31.2 GiB of 80 GiB",
                      ""};
  Words lines{"Loading the model"};
  for (Count step = 1; step <= steps; ++step) {
    const double loss =
        0.2 + 30.0 / static_cast<double>(step + 9) + static_cast<double>(dice.between(0, 99)) / 1000;
    const std::array forms{
        fmt::format("epoch 1 step {}/{} loss {:.4f}", step, steps, loss),
        fmt::format("{{'loss': {:.3f}, 'learning_rate': 5e-05, 'global_step': {}}}", loss, step),
        fmt::format(" 45%|██▍ | {}/{} [00:15<00:13, 7.65it/s, loss={:.2f}]", step, steps, loss),
        fmt::format("iteration {:8}/{:8} | lm loss: {:.6E} | number of nan iterations: 0 |", step, steps,
                    loss)};
    lines.push_back(forms.at(static_cast<std::size_t>(style)));
    if (dice.one_in(10)) lines.push_back(dice.pick(chatter));
  }
  return lines;
}

std::string dressed(const Words& lines, Dice& dice) {
  const auto prefix =
      dice.pick({"", "[rank0]: ", "[default1]:[rank1]: ", "[1,3]<stderr>:", " 3: ", "> ", "web_1    | ",
                 "(Trainer pid=77) ", "[pod/a-0/main] 2025-01-02T03:04:05.678Z "});
  const bool coloured = dice.one_in(3);
  const auto end = dice.pick({"\n", "\r\n"});
  std::string text;
  for (const auto& line : lines)
    text +=
        fmt::format("{}{}{}{}{}", prefix, coloured ? "\x1b[32m" : "", line, coloured ? "\x1b[0m" : "", end);
  return dice.one_in(4) ? "It prints:\n```\n" + text + "```\n" : text;
}

std::string cause_in(const std::string& text) {
  static SignatureMatcher matcher(with_built_in_signatures({}));
  const ScratchFolder folder({{"/log", text}});
  const std::array logs{read_log(open_file(folder.path() + "/log", O_RDONLY).get(), "log", matcher)};
  return judge(logs, false).cause;
}

// Each byte says where in the stream it belongs. The period is prime, so a slip by the ring's size shows.
std::string_view stream_part(std::uint64_t start, std::size_t length) {
  constexpr std::size_t kPeriod = 251;
  static const std::string kStream = [] {
    std::string bytes(Ring::kSize + kPeriod, '\0');
    for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = static_cast<char>(at % kPeriod);
    return bytes;
  }();
  return std::string_view(kStream).substr(start % kPeriod, length);
}

TEST(AnyOutput, GivesTheSamePrintableLinesHoweverItIsCutUp) {
  for_seeds(300, [](Dice& dice) {
    std::string bytes = dice.bytes(60);
    if (dice.one_in(3)) bytes += dice.joined({"word ", "红", std::string(300, 'x')}, 300) + dice.bytes(20);
    for (const Overlong policy : {Overlong::keep_ends, Overlong::cut_up}) {
      const auto lines = split_in_pieces(bytes, policy, nullptr);
      EXPECT_EQ(split_in_pieces(bytes, policy, &dice), lines);
      for (const auto& [text, redrawn, cut] : lines)
        EXPECT_TRUE(is_printable(text) && text.size() <= 5 * LineSplitter::kLongestLine);
    }
  });
}

TEST(AnyHealthyLog, ShowsNoFaultInAnyDressUntilOneIsAdded) {
  for_seeds(120, [](Dice& dice) {
    Words lines = healthy_lines(dice);
    const std::string healthy = dressed(lines, dice);
    EXPECT_EQ(cause_in(healthy), cause::kNone) << healthy;
    lines.insert(lines.end(), {"Traceback (most recent call last):", "  File \"t.py\", line 3, in save",
                               "OSError: [Errno 28] No space left on device"});
    const std::string failed = dressed(lines, dice);
    EXPECT_EQ(cause_in(failed), cause::kDiskFull) << failed;
  });
}

TEST(AnyPaceOfReading, GetsTheRingsNewestBytesInOrderAndLearnsOfEachLoss) {
  for_seeds(20, [](Dice& dice) {
    const auto ring = Ring::create();
    std::uint64_t written = 0;
    for (int turn = 0; turn < 30; ++turn) {
      const std::uint64_t before = written;
      for (auto writes = dice.up_to(50); writes > 0; --writes) {
        const auto space = ring->space();
        const std::size_t length =
            stream_part(written, dice.up_to(Ring::kLargestWrite)).copy(space.data(), space.size());
        ring->publish(length);
        written += length;
      }
      const auto [bytes, after_loss] = ring->take();
      EXPECT_EQ(bytes.size(), std::min<std::uint64_t>(written - before, Ring::kSize - Ring::kLargestWrite));
      EXPECT_TRUE(bytes == stream_part(written - bytes.size(), bytes.size()));
      EXPECT_EQ(after_loss, bytes.size() < written - before);
    }
  });
}

}  // namespace
}  // namespace jobmedic
