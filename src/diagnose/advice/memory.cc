// Host memory.

#include <algorithm>

#include "diagnose/advice/accounts.h"
#include "diagnose/advice/phrases.h"
#include "diagnose/job/recovery.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

using Sign = MemoryShortage::Sign;

void add_holders(const Sample& sample, const MemoryPool& pool, const MemoryShares& shares, const Death& death,
                 Verdict& verdict) {
  const auto victim = std::ranges::find(sample.processes, death.process.id, &Usage::id);
  const bool victim_seen = victim != sample.processes.end();
  Message message{victim_seen ? "memory.held-by-victim" : "memory.in-use",
                  {{"used", Size{pool.used}},
                   {"own", Size{victim_seen ? std::min(victim->memory, pool.used) : 0}},
                   {"ago", death.end.time - sample.time}}};
  const auto name = [&](const char* id, Count count, Bytes size) {
    message.id = id;
    message.arguments.emplace_back("count", count);
    message.arguments.emplace_back("size", Size{std::min(size, pool.used)});
    message.arguments.emplace_back("job", Size{std::min(sample.job_memory, pool.used)});
  };
  switch (shares.main) {
    case Holder::victim: break;
    case Holder::workers: name("memory.held-by-workers", shares.workers, shares.by_workers); break;
    case Holder::several:
      name("memory.held-by-several", sample.process_count,
           sample.processes.empty() ? 0 : sample.processes.front().memory);
      break;
    case Holder::shared_memory: name("memory.held-by-files", 0, pool.shared.value_or(0)); break;
    case Holder::others: name("memory.held-by-others", 0, shares.by_others); break;
  }
  verdict.evidence.push_back({std::move(message)});
}

Note describe_history(const MemoryHistory& history, Millis life, Count steps) {
  const Growth& growth = history.growth;
  switch (history.shape) {
    case Shape::leak:
      return {{growth.with_steps ? "memory.leak-per-step" : "memory.leak",
               {{"rate", rate_phrase(growth.bytes, growth.period)}, {"period", growth.period}}}};
    case Shape::spike: return {{"memory.spike", {{"usual", Size{history.usual}}, {"life", life}}}};
    case Shape::at_the_edge: return {{"memory.at-the-edge", {{"usual", Size{history.usual}}}}};
    case Shape::from_start: break;
  }
  return {{steps > 0 ? "memory.from-start" : "memory.from-start-no-step", {{"life", life}}}};
}

// What it would have needed is unknown, so this is a round first try, not a prediction.
Note more_memory_advice(const Timeline& timeline, const MemoryPool& pool) {
  if (pool.name == kHostPool) return advice("fix.more-ram");
  const Count gibibytes = (pool.limit.value_or(0) * 2 + kGiB - 1) / kGiB;
  const char* id = "fix.raise-memory";
  if (timeline.run.platform == Platform::slurm) id = "fix.raise-memory-slurm";
  if (timeline.run.platform == Platform::kubernetes) id = "fix.raise-memory-kubernetes";
  if (timeline.run.platform == Platform::container) id = "fix.raise-memory-docker";
  return {{id, {{"gib", gibibytes}, {"limit", Size{pool.limit.value_or(0)}}}}};
}

void add_smaller_batch(const Timeline& timeline, const ProcessSeen& process, Verdict& verdict) {
  const auto batch = find_setting(timeline, process, Knob::batch_size);
  if (!batch) {
    verdict.fixes.push_back(advice("fix.smaller-batch"));
  } else {
    verdict.fixes.push_back(batch->value > 1 ? change_advice(*batch, batch->value / 2)
                                             : advice("fix.smaller-model"));
  }
}

Note fewer_workers_advice(const Timeline& timeline, const ProcessSeen& process) {
  const auto workers = find_setting(timeline, process, Knob::workers);
  return workers && workers->value > 0 ? change_advice(*workers, workers->value / 2)
                                       : advice("fix.fewer-workers");
}

void add_memory_fixes(const Timeline& timeline, const Death& death, const MemoryShares& shares, Shape shape,
                      Verdict& verdict) {
  if (shares.main == Holder::shared_memory) verdict.fixes.push_back(advice("fix.tmpfs-files"));
  if (shape == Shape::leak)
    verdict.fixes.push_back(advice(shares.main == Holder::workers ? "fix.worker-leak" : "fix.leak"));
  if (shape == Shape::spike) verdict.fixes.push_back(advice("fix.spike"));
  const bool batch_may_help =
      shape == Shape::spike || steps_between(timeline, death.process.time, death.end.time) == 0;
  if (shares.main == Holder::workers || (shares.workers > 1 && death.process.role == Role::worker)) {
    verdict.fixes.push_back(fewer_workers_advice(timeline, death.process));
  } else if (shape == Shape::from_start || shape == Shape::at_the_edge ||
             (batch_may_help && find_setting(timeline, death.process, Knob::batch_size))) {
    add_smaller_batch(timeline, death.process, verdict);
  }
}

void add_history(const Timeline& timeline, const Death& death, const MemoryShortage& shortage,
                 Verdict& verdict) {
  if (!shortage.history) return;
  const Millis died = death.onset();
  verdict.evidence.push_back(describe_history(*shortage.history, died - shortage.born,
                                              steps_between(timeline, shortage.born, died)));
  add_last_progress(timeline, shortage.born, died, verdict);
  add_memory_fixes(timeline, death, shortage.shares, shortage.history->shape, verdict);
}

void add_pool(const Timeline& timeline, const Death& death, const MemoryShortage& shortage,
              Verdict& verdict) {
  const MemoryPool* pool = shortage.pool;
  if (pool == nullptr) {
    add_smaller_batch(timeline, death.process, verdict);
    return;
  }
  if (pool->name != kHostPool && pool->name != death.process.cgroup)
    verdict.evidence.push_back({{"memory.limit-above", {{"cgroup", pool->name}}}});
  add_holders(*shortage.sample, *pool, shortage.shares, death, verdict);
  if (shortage.hog == MemoryHog::others) {
    add_last_progress(timeline, death.process.time, death.end.time, verdict);
    verdict.fixes.push_back(advice("fix.other-programs"));
  }
  add_history(timeline, death, shortage, verdict);
  verdict.fixes.push_back(more_memory_advice(timeline, *pool));
}

Argument limit_of(const MemoryPool* pool) {
  return pool != nullptr ? limit_phrase(pool->name, pool->limit.value_or(0)) : nested({"limit.unknown"});
}

Verdict account_of_kill(const Finding& finding, const MemoryShortage& shortage) {
  const Timeline& timeline = finding.job->timeline;
  const Death& death = death_of(finding);
  const char* id = had_oom_counter(timeline, death) ? "oom.no-counter-rose" : "oom.no-counter";
  if (const OomKills* counter = death.oom ? death.oom->counter : nullptr)
    id = counter->pool == kHostPool ? "oom.host-counter" : "oom.cgroup-counter";
  const Message ending{death.end.signal ? "oom.sigkill" : "oom.vanished"};
  const bool counted = death.oom && death.oom->certainty == Certainty::confirmed;
  Verdict verdict{.summary = {counted ? "summary.oom-kill" : "summary.oom-kill-inferred",
                              {{"who", who(death.process)}, {"limit", limit_of(shortage.pool)}}},
                  .evidence = {{{id, {{"ending", nested(ending)}}}, death.end.time}}};
  add_command(death, verdict);
  add_notice(death, verdict);
  add_pool(timeline, death, shortage, verdict);
  add_last_line(timeline, death, verdict);
  return verdict;
}

Verdict account_of_loss_to_memory(const Finding& finding, const MemoryShortage& shortage) {
  const Timeline& timeline = finding.job->timeline;
  const Death& death = death_of(finding);
  const Sample& last = timeline.samples.back();
  Verdict verdict{.summary = {"summary.lost-to-memory", {{"limit", limit_of(shortage.pool)}}},
                  .evidence = {{{"oom.everything-killed"}, last.time}},
                  .identity = {title_of(death.process)}};
  if (const auto& place = last.place_of_largest)
    verdict.evidence.push_back(
        {{"evidence.largest-in", {{"who", who(death.process)}, {"frame", frame_phrase(*place)}}}});
  add_command(death, verdict);
  add_pool(timeline, death, shortage, verdict);
  return verdict;
}

Verdict account_of_refusal(const Finding& finding, const MemoryShortage& shortage) {
  const Timeline& timeline = finding.job->timeline;
  const Death& death = death_of(finding);
  Verdict verdict{.summary = {"summary.allocation-failed", {{"who", who(death.process)}}}};
  if (shortage.sign == Sign::refused_by_ulimit) {
    const Rlimits& limits = death.process.limits;
    const std::string flag = limits.address_space ? "-v" : "-d";
    const Bytes cap = limits.address_space.value_or(limits.data.value_or(0));
    verdict.evidence.push_back({{"memory.rlimit", {{"limit", Size{cap}}, {"flag", flag}}}});
    add_history(timeline, death, shortage, verdict);
    verdict.fixes.push_back({{"fix.or-lift-ulimit", {{"flag", flag}}}});
  } else if (shortage.sign == Sign::one_request) {
    if (shortage.pool != nullptr)
      verdict.evidence.push_back(
          {{"memory.one-request", {{"free", Size{headroom(*shortage.sample, *shortage.pool).value_or(0)}}}}});
    verdict.fixes.push_back(advice("fix.one-allocation"));
    add_smaller_batch(timeline, death.process, verdict);
  } else {
    add_pool(timeline, death, shortage, verdict);
  }
  if (finding.match != nullptr) {
    add_error(*finding.match, death, verdict);
  } else {
    verdict.evidence.insert(verdict.evidence.begin(), how_it_ended(death));
    add_last_line(timeline, death, verdict);
  }
  return verdict;
}

}  // namespace

Verdict account_of(const Finding& finding, const MemoryShortage& facts) {
  if (facts.sign == Sign::killed) return account_of_kill(finding, facts);
  return facts.sign == Sign::lost ? account_of_loss_to_memory(finding, facts)
                                  : account_of_refusal(finding, facts);
}

Verdict account_of(const Finding& finding, const KilledEarlier& facts) {
  const ProcessSeen& process = death_of(finding).process;
  if (facts.oom_kills == 0)
    return {.summary = {"summary.killed-earlier", {{"who", who(process)}}},
            .fixes = {advice("fix.find-killer")}};
  Verdict verdict{
      .summary = {"summary.oom-kill-inferred", {{"who", who(process)}, {"limit", limit_of(facts.pool)}}},
      .evidence = {{{"oom.counted-earlier", {{"count", facts.oom_kills}}}}},
      .fixes = {advice(process.role == Role::worker ? "fix.fewer-workers" : "fix.smaller-batch")}};
  if (facts.pool != nullptr) verdict.fixes.push_back(more_memory_advice(finding.job->timeline, *facts.pool));
  return verdict;
}

Verdict account_of(const Finding& /*finding*/, const MemoryRunningOut& facts) {
  const MemoryForecast& forecast = *facts.forecast;
  return {.summary = {"warning.forecast",
                      {{"rate", rate_phrase(forecast.growth, forecast.period)},
                       {"limit", limit_phrase(forecast.pool, forecast.limit)},
                       {"left", facts.left}}}};
}

}  // namespace jobmedic
