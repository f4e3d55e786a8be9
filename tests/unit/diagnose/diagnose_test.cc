// What real runs cannot show in a test's time, or on a test's machine.

#include <gmock/gmock.h>

#include <csignal>

#include "diagnose/job/settings.h"
#include "diagnose/judge.h"
#include "diagnose/memory/growth.h"
#include "present/json.h"
#include "record/journal.h"
#include "record/reader.h"
#include "scratch_folder.h"

namespace jobmedic {
namespace {

using testing::HasSubstr;

constexpr Bytes kLimit = 64 * kGiB;

ProcessSeen root_process() {
  return {
      .id = kRootProcess, .pid = 10, .command = {"python", "train.py", "--batch-size=8"}, .cgroup = "/job"};
}

Sample sample_of(Millis time, Bytes used, Count own_kills = 0, Count host_kills = 0) {
  return {.time = time,
          .memory = {{.name = "/job", .limit = kLimit, .used = used, .oom_kills = own_kills},
                     {.name = "host", .limit = 4 * kLimit, .used = used, .oom_kills = host_kills}},
          .processes = {{.id = kRootProcess, .memory = used}},
          .process_count = 1,
          .job_memory = used};
}

Progress step_at(Millis time, Count step) {
  return {.time = time,
          .lines = step,
          .steps = step,
          .step = Step{.text = "step " + std::to_string(step), .value = step}};
}

// One sample and one step a second.
template <class Used>
Timeline run_with(Count length, Used used_at) {
  Timeline timeline;
  timeline.apply(root_process());
  for (Count second = 1; second <= length; ++second) {
    timeline.apply(sample_of(second * 1s, used_at(second)));
    timeline.apply(step_at(second * 1s, second));
  }
  return timeline;
}

Events sigkill_after(Millis last_seen, const Words& pools_that_count_a_kill) {
  const Millis time = last_seen + 100ms;
  Events events{sample_of(time, 0),
                ProcessEnded{.time = time, .id = kRootProcess, .signal = SIGKILL, .last_seen = last_seen}};
  for (const auto& pool : pools_that_count_a_kill)
    events.emplace_back(OomKills{.time = time, .pool = pool, .count = 1});
  return events;
}

std::string verdict_after(Timeline timeline, const Events& events) {
  for (const auto& event : events) timeline.apply(event);
  return verdict_json(judge(timeline), timeline.run);
}

TEST(Journal, AMonthStaysSmallIsForecastInTimeAndReplaysTheSame) {
  constexpr Millis kMonth = 30 * 24h;
  constexpr Millis kEvery = 60s;
  const ScratchFolder folder;
  Journal journal(folder.path(), {});
  journal.add(root_process());
  std::uintmax_t largest = 0;
  for (Count step = 1; step <= kMonth / kEvery; ++step) {
    const Millis now = step * kEvery;
    journal.add(sample_of(now, kLimit / (kMonth / kEvery) * step));
    journal.add(step_at(now, step));
    journal.add(ProcessSeen{
        .time = now, .id = step + 1, .pid = 11, .parent = kRootProcess, .command = {"nvidia-smi"}});
    journal.add(ProcessEnded{.time = now, .id = step + 1, .exit_code = 0});
    if (const auto forecast = step % 100 == 0 ? forecast_memory(journal.timeline()) : std::nullopt)
      journal.add(*forecast);
    journal.flush();
    largest = std::max(largest, std::filesystem::file_size(Path(folder.path()) / kEventsFile));
  }
  for (auto& event : sigkill_after(kMonth, {"/job", "host"})) journal.add(std::move(event));
  journal.close();

  EXPECT_LT(largest, 1.5 * kMiB);
  EXPECT_LT(journal.timeline().samples.size() + journal.timeline().processes.size(), 5000U);
  EXPECT_LT(journal.timeline().forecast.value_or(MemoryForecast{.time = kMonth}).time, kMonth - 7 * 24h);
  const auto live = verdict_after(journal.timeline(), {});
  EXPECT_THAT(live, HasSubstr("a leak: memory grew steadily as the steps went by, 1.5 MiB/min"));
  EXPECT_EQ(verdict_after(read_record(folder.path()), {}), live);
}

TEST(Blame, AFailedProbeYieldsToALaterProgramThatWasNeverSeen) {
  const auto raised = [](Millis time, Count line, const char* file, const char* type) {
    return Traceback{.time = time,
                     .first_line = line,
                     .last_line = line + 2,
                     .quote = {"output.log", line + 2, type},
                     .type = type,
                     .frames = {{.file = file, .line = 1, .function = "<module>"}}};
  };
  Timeline timeline;
  timeline.apply(ProcessSeen{.id = kRootProcess, .pid = 10, .role = Role::shell, .command = {"sh", "a.sh"}});
  timeline.apply(
      ProcessSeen{.id = 2, .pid = 11, .parent = kRootProcess, .command = {"python", "-c", "import x"}});
  timeline.apply(raised(300ms, 1, "<string>", "ImportError"));
  Events ending{ProcessEnded{.time = 500ms, .id = 2, .exit_code = 1, .last_seen = 300ms},
                ProcessEnded{.time = 500ms, .id = kRootProcess, .exit_code = 1, .last_seen = 300ms}};
  EXPECT_THAT(verdict_after(timeline, ending), HasSubstr("ImportError"));
  ending.insert(ending.begin(), raised(500ms, 4, "train.py", "KeyError"));
  EXPECT_THAT(verdict_after(timeline, ending),
              testing::AllOf(HasSubstr("KeyError"), Not(HasSubstr("ImportError"))));
}

TEST(Growth, ASawtoothAndAWarmUpAreNoThreat) {
  const auto sawtooth = [](Count second) { return 40 * kGiB + second % 10 * 2 * kGiB; };
  const auto warm_up = [](Count second) { return 60 * kGiB - 60 * kGiB / (second * second); };
  for (Count length = 1; length < 200; ++length) {
    if (length > 20) {
      EXPECT_FALSE(forecast_memory(run_with(length, sawtooth))) << length;
    }
    EXPECT_FALSE(forecast_memory(run_with(length, warm_up))) << length;
  }
}

TEST(Growth, ALeakUnderASawtoothOrOneThatStartsLateIsALeak) {
  const auto under_sawtooth = [](Count second) { return second * 50 * kMiB + second % 10 * kGiB; };
  const auto late = [](Count second) { return 10 * kGiB + std::max<Count>(0, second - 900) * 270 * kMiB; };
  EXPECT_THAT(verdict_after(run_with(1100, under_sawtooth), sigkill_after(1100s, {"/job"})),
              HasSubstr("a leak"));
  EXPECT_THAT(verdict_after(run_with(1100, late), sigkill_after(1100s, {"/job"})), HasSubstr("a leak"));
}

TEST(OomKills, ANeighboursKillOnTheHostIsNotOurs) {
  const auto timeline = run_with(30, [](Count) { return kGiB; });
  EXPECT_THAT(verdict_after(timeline, sigkill_after(30s, {"host"})),
              HasSubstr(R"("cause": "killed.signal")"));
}

TEST(OomKills, ThrashingAtTheLimitBeforeAnyStepIsNoSteadyRun) {
  const auto verdict_at = [](Bytes level) {
    Timeline timeline;
    timeline.apply(root_process());
    for (Count second = 1; second <= 30; ++second)
      timeline.apply(sample_of(second * 1s, std::min(second * 20 * kGiB, level)));
    return verdict_after(timeline, sigkill_after(30s, {"/job"}));
  };
  EXPECT_THAT(verdict_at(kLimit - kMiB), HasSubstr("too big from the start"));
  EXPECT_THAT(verdict_at(60 * kGiB), HasSubstr("too little margin"));
}

TEST(OomKills, TheFixIsSpelledForThePlatform) {
  auto timeline = run_with(30, [](Count) { return 63 * kGiB; });
  timeline.run.platform = Platform::slurm;
  const auto verdict = verdict_after(timeline, sigkill_after(30s, {"/job"}));
  EXPECT_THAT(verdict, HasSubstr("too little margin"));
  EXPECT_THAT(verdict, HasSubstr("use --batch-size=4 in place of --batch-size=8"));
  EXPECT_THAT(verdict, HasSubstr("--mem=128G"));
}

TEST(Settings, AreFoundInTheirUsualSpellings) {
  const auto halved = [](const Words& command, Knob knob) {
    const auto setting = find_setting(command, knob);
    return setting ? setting->with(setting->value / 2) : "";
  };
  EXPECT_EQ(halved({"x", "-b", "6"}, Knob::batch_size), "-b 3");
  EXPECT_EQ(halved({"x", "batch_size=6"}, Knob::batch_size), "batch_size=3");
  EXPECT_EQ(halved({"x", "--per_device_train_batch_size", "6", "--eval_batch_size", "64"}, Knob::batch_size),
            "--per_device_train_batch_size 3");
  EXPECT_EQ(halved({"x", "-o", "Train.loader.num_workers=8"}, Knob::workers), "Train.loader.num_workers=4");
  EXPECT_EQ(halved({"x", "SOLVER.IMS_PER_BATCH", "16"}, Knob::batch_size), "SOLVER.IMS_PER_BATCH 8");
  EXPECT_EQ(halved({"x", "--num_batches", "6", "--batch_size", "auto"}, Knob::batch_size), "");
}

}  // namespace
}  // namespace jobmedic
