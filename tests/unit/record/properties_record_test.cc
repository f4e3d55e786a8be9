// What holds for the record of any run.

#include <csignal>

#include "diagnose/judge.h"
#include "dice.h"
#include "present/json.h"
#include "present/wording.h"
#include "record/codec.h"
#include "record/journal.h"
#include "record/reader.h"
#include "scratch_folder.h"

namespace jobmedic {
namespace {

constexpr Bytes kJobLimit = 8 * kGiB;

std::string text_from(Dice& dice) { return printable(dice.bytes(6)); }

ProcessSeen process_from(Dice& dice, Millis time, ProcessId id) {
  return {
      .time = time,
      .id = id,
      .pid = static_cast<int>(100 + id),
      .parent = id == kRootProcess ? std::nullopt : std::optional(kRootProcess),
      .command = {"python", "train.py", text_from(dice)},
      .cgroup = "/job",
      .limits = {.open_files = dice.one_in(2) ? std::optional(dice.between(1024, 1 << 20)) : std::nullopt},
      .buffers_output = dice.one_in(2)};
}

Sample sample_with(Millis time, Bytes used) {
  return {.time = time,
          .memory = {{.name = "/job", .limit = kJobLimit, .used = used, .oom_kills = 0}},
          .pressure = Pressure{.io = static_cast<double>(used % 1000) / 300},
          .processes = {{.id = kRootProcess, .memory = used}},
          .process_count = 1,
          .job_memory = used,
          .last_working = time};
}

struct MadeRun {
  Events events;
  std::string cause;
};

void add_ending(MadeRun& run, Dice& dice, Millis time, Count steps) {
  ProcessEnded end{.time = time + 100ms, .id = kRootProcess, .last_seen = time};
  run.cause = dice.pick({cause::kNone, cause::kOom, cause::kSegfault, cause::kException});
  if (run.cause == cause::kOom) {
    run.events.insert(run.events.end(), {sample_with(time, kJobLimit - kMiB), OomKills{end.time, "/job", 1}});
    end.signal = SIGKILL;
  } else if (run.cause == cause::kSegfault) {
    end.signal = SIGSEGV;
  } else {
    end.exit_code = run.cause == cause::kException ? 1 : 0;
  }
  if (run.cause == cause::kException) {
    run.events.emplace_back(Traceback{.time = time,
                                      .first_line = steps + 1,
                                      .last_line = steps + 3,
                                      .quote = {"output.log", steps + 3, "KeyError: " + text_from(dice)},
                                      .type = "KeyError",
                                      .frames = {{"train.py", dice.between(1, 99), "step"}},
                                      .steps = steps});
  }
  run.events.insert(run.events.end(), {end, RunEnded{end.time}});
}

// Steady training with short-lived helpers, from seconds to weeks long, and then one of several ends.
MadeRun run_from(Dice& dice, Count most_steps) {
  MadeRun run{
      .events = {RunStarted{.id = "run", .since_epoch = 480'000h, .environment = {{"A", text_from(dice)}}},
                 process_from(dice, 0ms, kRootProcess)}};
  const Count steps = dice.between(1, most_steps);
  const Count longest_step = Count{2} << dice.up_to(20);
  Millis now{};
  for (Count step = 1; step <= steps; ++step) {
    now += Millis(dice.between(longest_step / 2, longest_step));
    run.events.emplace_back(sample_with(now, kGiB + dice.between(0, kMiB)));
    run.events.emplace_back(Progress{.time = now,
                                     .lines = step,
                                     .steps = step,
                                     .step = Step{.text = "step " + std::to_string(step), .value = step},
                                     .last_line = Quote{"output.log", step, text_from(dice)}});
    if (!dice.one_in(4)) continue;
    run.events.emplace_back(process_from(dice, now, step + 1));
    run.events.emplace_back(ProcessEnded{.time = now, .id = step + 1, .exit_code = 0});
    if (dice.one_in(9)) run.events.emplace_back(Gap{"gap.native-failed", text_from(dice)});
  }
  add_ending(run, dice, now, steps);
  return run;
}

Words encoded(const Timeline& timeline) {
  Words lines;
  timeline.for_each_event([&](const Event& event) { lines.push_back(encode(event)); });
  return lines;
}

TEST(AnyEvent, IsOneLineThatDecodesToItself) {
  for_seeds(100, [](Dice& dice) {
    for (const auto& event : run_from(dice, 10).events) {
      const std::string line = encode(event);
      EXPECT_EQ(line.find('\n'), line.size() - 1);
      EXPECT_EQ(encode(decode(line).value_or(StallKill{})), line);
      EXPECT_FALSE(decode(line.substr(0, dice.up_to(line.size() - 2)))) << "a torn line is no event";
    }
    const ProcessSeen process = process_from(dice, 5ms, 2);
    EXPECT_EQ(std::get<ProcessSeen>(decode(encode(process)).value_or(ProcessSeen{})), process);
  });
}

TEST(AnyJournal, IsReadBackAsItWasWrittenAndReplaysToTheSameVerdict) {
  for_seeds(12, [](Dice& dice) {
    const ScratchFolder folder;
    Journal journal(folder.path(), {});
    for (auto& event : run_from(dice, 3000).events) {
      journal.add(std::move(event));
      if (dice.one_in(100)) journal.flush();
    }
    journal.close();
    const Timeline read = read_record(folder.path());
    EXPECT_TRUE(encoded(read) == encoded(journal.timeline()));
    EXPECT_EQ(verdict_json(judge(read), read.run),
              verdict_json(judge(journal.timeline()), journal.timeline().run));
  });
}

TEST(AnyTimeline, IsThinnedToABoundAndKeepsItsVerdict) {
  for_seeds(60, [](Dice& dice) {
    const MadeRun run = run_from(dice, 2000);
    const Allowance allowance = dice.one_in(2) ? kUsualAllowance : kFullDiskAllowance;
    Timeline whole;
    Timeline thinned;
    for (const auto& event : run.events) {
      whole.apply(event);
      thinned.apply(event);
      if (dice.one_in(500)) thin(thinned, allowance);
    }
    thin(thinned, allowance);
    EXPECT_LE(std::max(thinned.samples.size(), thinned.progress.size()),
              allowance.recent + allowance.spread + 6);
    EXPECT_LE(thinned.processes.size(), allowance.findings + 2);
    EXPECT_EQ(judge(thinned).cause, run.cause);
    EXPECT_EQ(fingerprint(judge(thinned)), fingerprint(judge(whole)));
  });
}

TEST(AnyMoment, HasAWellFormedTimestamp) {
  EXPECT_EQ(utc_timestamp(1001ms), "1970-01-01T00:00:01.001Z");
  EXPECT_EQ(utc_timestamp(-1ms), "1969-12-31T23:59:59.999Z");
}

}  // namespace
}  // namespace jobmedic
