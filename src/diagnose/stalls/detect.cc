#include "diagnose/deaths/examine.h"
#include "diagnose/detectors.h"
#include "diagnose/job/signature_choice.h"
#include "diagnose/stalls/flood.h"

namespace jobmedic {
namespace {

const char* cause_of(const Blockage& blockage) {
  switch (blockage.root) {
    case Root::stopped:
    case Root::prompt: return cause::kInput;
    case Root::own_lock:
    case Root::lost_pool:
    case Root::inherited_lock:
    case Root::forked_lock:
    case Root::abandoned_lock:
    case Root::lock_cycle:
    case Root::held_lock:
    case Root::polled_lock:
    case Root::full_pipe:
    case Root::nobody_left: return cause::kDeadlock;
    case Root::flood: return blockage.culprits.empty() ? cause::kStarved : cause::kBusyLoop;
    case Root::rendezvous: return cause::kRendezvous;
    case Root::dead_task:
    case Root::no_producer:
    case Root::starved: return cause::kStarved;
    case Root::exit: return cause::kExit;
    case Root::fifo:
    case Root::input_output:
    case Root::polled_file: return cause::kIo;
    case Root::failing_files: return cause::kBadSample;
    case Root::backtracking:
    case Root::busy: return cause::kBusyLoop;
    case Root::serving:
    case Root::collective:
    case Root::death:
    case Root::unknown: break;
  }
  return cause::kHang;
}

Certainty certainty_of(const Stall& stall, const Blockage& blockage) {
  const Actor& first = first_culprit(blockage);
  const bool named_by_kernel = blockage.root == Root::stopped || (blockage.hopeless && first.wait().owner);
  if (named_by_kernel || (blockage.root == Root::prompt && first.is_in_debugger()))
    return Certainty::confirmed;
  const bool likely = blockage.doubt <= Doubt::some || (blockage.doubt == Doubt::much && stall.overdue);
  return likely ? Certainty::likely : Certainty::possible;
}

void examine_blockage(const Stall& stall, const Blockage& blockage, Finding& finding) {
  const Timeline& timeline = finding.job->timeline;
  const auto places =
      timeline.survey ? places_of_ranks(timeline, *timeline.survey) : std::vector<RankPlace>{};
  Stalled facts{&stall};
  for (const auto& place : places) {
    if (place.waits) facts.waiting_ranks.push_back(place.rank);
  }
  if (blockage.root == Root::collective && !facts.waiting_ranks.empty()) {
    const Standoff& standoff =
        facts.standoff.emplace(compare_places(places, blockage.lead.process->world_size));
    finding.cause = cause::kCollective;
    finding.certainty = blockage.doubt == Doubt::at_work ? Certainty::possible : standoff.certainty();
  } else {
    finding.cause = cause_of(blockage);
    finding.certainty = certainty_of(stall, blockage);
    finding.culprit = first_culprit(blockage).process->id;
    finding.self_evident = blockage.root == Root::stopped && timeline.survey && timeline.survey->shell_knows;
  }
  if (blockage.root == Root::flood && timeline.survey && timeline.survey->flood) {
    const bool respawns = is_respawning(*timeline.survey->flood);
    if (respawns) finding.cause = cause::kException;
    if (!respawns && !stall.overdue) finding.certainty = Certainty::possible;
  }
  if (facts.standoff || facts.waiting_ranks.size() == places.size()) facts.waiting_ranks.clear();
  finding.facts = std::move(facts);
}

}  // namespace

void detect_stall(const Job& job, Findings& found) {
  if (!job.ending.stall) return;
  const Stall& stall = *job.ending.stall;
  Finding finding{.job = &job,
                  .standing = Standing::stalled,
                  .cause = cause::kHang,
                  .certainty = Certainty::possible,
                  .facts = Stalled{&stall},
                  .time = stall.since};
  if (stall.blockage) examine_blockage(stall, *stall.blockage, finding);
  if (is_in_doubt(stall)) finding.certainty = Certainty::possible;
  found.push_back(std::move(finding));
}

// An error of the machine or the network just before a stall is its cause.
void detect_error_before_stall(const Job& job, Findings& found) {
  const auto& stall = job.ending.stall;
  if (!stall || (stall->blockage && is_one_of(stall->blockage->root, {Root::stopped, Root::prompt}))) return;
  const SignatureMatch* match =
      unrecovered_signature(job.timeline, stall->since - kReportingLag, stall->time);
  if (match == nullptr) return;
  Finding& finding = found.emplace_back(examine_error(job, whole_job(job.timeline, match->time), *match));
  finding.certainty = is_in_doubt(*stall) ? Certainty::possible : Certainty::likely;
  finding.time = stall->since;
}

}  // namespace jobmedic
