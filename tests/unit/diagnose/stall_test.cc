// Waits too long for a real run: the learned notice, and patience that grows with the job's rhythm.

#include <gmock/gmock.h>

#include "diagnose/judge.h"
#include "diagnose/stalls/look_schedule.h"
#include "logs/log_scanner.h"

namespace jobmedic {
namespace {

constexpr Millis kLastStep = 1h;

Timeline training(Millis longest_pause, Count steps = 100) {
  Timeline timeline;
  timeline.apply(
      ProcessSeen{.id = kRootProcess, .pid = 10, .command = {"python", "train.py"}, .buffers_output = true});
  timeline.apply(Progress{.time = kLastStep, .lines = 100, .steps = steps, .longest_pause = longest_pause});
  return timeline;
}

ThreadView waiting(WaitKind kind, Millis length) {
  return {.tid = 10,
          .wait = {.kind = kind, .outside = true},
          .stack = {{"train.py", 20, "<module>"}, {"train.py", 7, "validate"}},
          .watched = length,
          .still = length,
          .calm = length,
          .unfed = length,
          .mute = length};
}

ThreadView computing(Millis length) {
  ThreadView thread = waiting(WaitKind::running, length);
  thread.still = thread.calm = 0ms;
  thread.busy = length;
  return thread;
}

Timeline after(Timeline timeline, const ThreadView& thread) {
  const Millis now = kLastStep + thread.watched;
  timeline.apply(Sample{.time = now, .process_count = 1, .last_working = now - thread.calm});
  timeline.apply(Survey{.time = now,
                        .settled = thread.watched,
                        .processes = {{.id = kRootProcess, .pid = 10, .threads = {thread}}}});
  return timeline;
}

TEST(Notice, ComesOnlyAfterALongWaitAndNeverEndsTheJob) {
  EXPECT_EQ(judge(after(training(1s), computing(4min))).cause, "none");
  const Timeline silent = after(training(1s), computing(6min));
  EXPECT_EQ(judge(silent).cause, "hang.busy-loop");
  EXPECT_EQ(judge(silent).certainty, Certainty::possible);
  const Stall stall = stall_at(silent).value_or(Stall{});
  EXPECT_TRUE(stall.due && !stall.overdue && !stall.hopeless);
}

TEST(Notice, WaitsLongerForAJobThatHasPausedBefore) {
  EXPECT_EQ(judge(after(training(6min), computing(50min))).cause, "none");
  EXPECT_EQ(judge(after(training(6min), computing(70min))).cause, "hang.busy-loop");
}

TEST(Notice, IsNotGivenForWorkThatWritesOrMayBeHidingItsSteps) {
  ThreadView writing = computing(2h);
  writing.mute = 10s;
  EXPECT_EQ(judge(after(training(1s), writing)).cause, "none");
  EXPECT_EQ(judge(after(training(0s, 0), computing(48h))).cause, "none");
}

TEST(Notice, IsNotGivenForAServerWithoutCallers) {
  EXPECT_EQ(judge(after(training(1s), waiting(WaitKind::callers, 48h))).cause, "none");
}

TEST(Notice, IsClearedByAStepThatTheJobOutlives) {
  Timeline timeline = after(training(1s), computing(6min));
  timeline.apply(Progress{.time = kLastStep + 7min, .lines = 101, .steps = 101});
  EXPECT_EQ(judge(timeline).cause, "hang.busy-loop");  // it may be a bar that was flushed on the way out
  timeline.apply(Sample{.time = kLastStep + 7min + 10s, .process_count = 1});
  EXPECT_EQ(judge(timeline).cause, "none");
}

TEST(Patience, WithTheNetworkIsLongerThanWithAFifoAndFollowsTheRhythm) {
  EXPECT_EQ(judge(after(training(100ms), waiting(WaitKind::fifo_open, 3s))).cause, "hang.io");
  EXPECT_EQ(judge(after(training(20s), waiting(WaitKind::fifo_open, 30s))).cause, "none");
  EXPECT_EQ(judge(after(training(100ms), waiting(WaitKind::socket, 40s))).cause, "none");
  EXPECT_EQ(judge(after(training(100ms), waiting(WaitKind::socket, 50s))).cause, "hang.io");
  EXPECT_EQ(judge(after(training(1min), waiting(WaitKind::socket, 2min))).cause, "none");
}

TEST(Stall, KnowsASpinningWorkerWhosePythonStackWasTorn) {
  Timeline timeline = training(100ms);
  timeline.run.stall_after = 8s;
  timeline.apply(ProcessSeen{.id = 2, .pid = 20, .parent = kRootProcess, .role = Role::worker});
  ThreadView trainer = waiting(WaitKind::pipe_read, 10s);
  trainer.wait = {.kind = WaitKind::pipe_read, .peers = {20}};
  ThreadView worker = computing(10s);
  worker.tid = 20;
  worker.stack = {{.function = "_PyEval_EvalFrameDefault", .module = "/usr/bin/python3"}};
  worker.loop = Frame{"data.py", 16, "random_crop"};
  ThreadView feeder = waiting(WaitKind::condition, 10s);
  feeder.tid = 21;
  feeder.wait = {.kind = WaitKind::condition, .peers = {20}};
  timeline.apply(Sample{.time = kLastStep + 10s, .process_count = 2, .last_working = kLastStep + 10s});
  timeline.apply(Survey{.time = kLastStep + 10s,
                        .settled = 10s,
                        .processes = {{.id = kRootProcess, .pid = 10, .threads = {trainer}},
                                      {.id = 2, .pid = 20, .threads = {worker, feeder}}}});
  EXPECT_EQ(judge(timeline).cause, "hang.starved");
}

TEST(Stall, IsJudgedFromTheSamplesInARecordWithoutSurveys) {
  Timeline timeline = training(0s);
  timeline.run.stall_after = 1min;
  timeline.apply(Sample{.time = kLastStep + 59s, .process_count = 1});
  EXPECT_EQ(judge(timeline).cause, "none");
  timeline.apply(Sample{.time = kLastStep + 61s, .process_count = 1});
  EXPECT_EQ(judge(timeline).cause, "hang.unknown");
}

TEST(Looks, LeaveAJobAloneWhileItKeepsItsRhythm) {
  Timeline timeline = training(8s);
  timeline.apply(Sample{.time = kLastStep + 9s, .process_count = 1, .last_working = kLastStep + 9s});
  EXPECT_EQ(urgency_of_look(timeline, kLastStep + 9s, -1h, false), Urgency::not_yet);
  EXPECT_EQ(urgency_of_look(timeline, kLastStep + 13s, -1h, false), Urgency::if_affordable);
}

TEST(Rhythm, IsTheLongestPauseBetweenStepsAfterTheFirst) {
  SignatureMatcher matcher({});
  const SecretMask mask;
  LogScanner scanner(matcher, mask, Origin::live);
  Events events;
  Progress last;
  for (const auto& [time, text] :
       std::initializer_list<std::pair<Millis, const char*>>{{1s, "loading"},
                                                             {60s, "step 0"},
                                                             {120s, "step 1"},
                                                             {121s, "step 2"},
                                                             {125s, "alive at step 2"},
                                                             {130s, "step 3"}}) {
    scanner.scan_line({.text = text}, time, events);
    scanner.report(time, false, events);
    last = std::get<Progress>(events.back());
  }
  EXPECT_EQ(last.longest_pause, 9s);
}

}  // namespace
}  // namespace jobmedic
