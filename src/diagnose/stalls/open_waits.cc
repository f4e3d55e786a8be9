#include "diagnose/job/recovery.h"
#include "diagnose/stalls/scene.h"
#include "record/command_line.h"

namespace jobmedic {
namespace {

using enum WaitKind;

// Libraries keep threads that wait on the outside for the whole of a healthy job.
bool does_the_jobs_work(const Actor& actor) {
  return actor.process->role != Role::helper && (actor.is_main() || actor.runs_own_code());
}

Actors needed_and_waiting(const Scene& scene, std::initializer_list<WaitKind> kinds) {
  if (!scene.working.empty()) return {};
  return those(scene.graph.needed(),
               [&](const Actor& actor) { return actor.waits_for(kinds) && does_the_jobs_work(actor); });
}

bool looks_like_prompt(std::string_view line) {
  line = trim(line);
  const auto lower = lower_case(line);
  return line.ends_with('?') || line.ends_with(':') || line.ends_with('>') || line.ends_with("：") ||
         line.ends_with("？") || contains(lower, "y/n") || contains(lower, "yes/no") ||
         contains(lower, "press ");
}

// A shell or an interpreter that was given nothing to run is there to wait for its user, and so is a
// program that needs the terminal to itself.
bool is_interactive(const Timeline& timeline, const ProcessSeen& process) {
  const Words& command = process.command;
  if (std::ranges::find(timeline.gaps, "gap.no-capture", &Gap::what) != timeline.gaps.end()) return true;
  const bool bare = std::ranges::all_of(command.begin() + (command.empty() ? 0 : 1), command.end(),
                                        [](const std::string& word) { return word.starts_with('-'); });
  return (bare && (process.role == Role::shell || is_python(command))) ||
         is_one_of<std::string_view>(program_of(command),
                                     {"ipython", "gdb", "less", "more", "vi", "vim", "nano", "tmux"});
}

bool has_served_only(const Scene& scene) {
  const Progress progress = scene.timeline.progress_at(scene.survey.time);
  return progress.steps <= 1 || (progress.step && progress.step->text.starts_with("request"));
}

bool awaits_callers(const Scene& scene) {
  return scene.lead.waits_for({callers}) ||
         (has_served_only(scene) && std::ranges::any_of(scene.graph.all(), [](const Actor& actor) {
            return actor.waits_for({callers}) && !actor.is_routine();
          }));
}

bool speaks_of_a_lock(std::string_view name) {
  auto lower = lower_case(name);
  for (const std::string_view word : {"block", "clock"}) {
    for (auto at = lower.find(word); at != std::string::npos; at = lower.find(word))
      lower.erase(at, word.size());
  }
  return contains(lower, "lock") || contains(lower, "baton") || lower.ends_with(".lck");
}

}  // namespace

MaybeBlockage find_stop(const Scene& scene) {
  const auto is_stopped = [](const Actor& actor) { return actor.is_main() && actor.waits_for({stopped}); };
  Actors culprits = those(scene.graph.needed(), is_stopped);
  if (culprits.empty() || !scene.working.empty()) return std::nullopt;
  return scene.blockage(Root::stopped,
                        is_stopped(scene.lead) ? Doubt::slight : scene.unless_hopeful(Doubt::slight, {}),
                        std::move(culprits));
}

MaybeBlockage find_exit(const Scene& scene) {
  const Actor& lead = scene.lead;
  if (!lead.is_exiting() || awaits_callers(scene)) return std::nullopt;
  // A script may end as soon as it has started the thread that trains.
  const Millis now = scene.survey.time;
  const bool stepped_since =
      steps_between(scene.timeline, now - lead.view->delegated + kSameMoment * 3, now) > 0;
  const bool goes_on = (!scene.working.empty() && !lead.is_working()) ||
                       (stepped_since && lead.view->delegated > 0ms && !includes(scene.stuck, lead));
  if (goes_on && !had_completed(scene.timeline, now)) return std::nullopt;
  const Actors alive = those(scene.graph.needed(), [&](const Actor& actor) {
    return actor.thread != lead.thread && !actor.is_routine() && !actor.beside_python &&
           actor.process->role != Role::helper;
  });
  const Actors culprits = those(alive, std::mem_fn(&Actor::runs_own_code));
  Blockage found = scene.blockage(Root::exit, Doubt::much, culprits.empty() ? alive : culprits);
  if (!scene.working.empty()) {
    found.doubt = Doubt::at_work;
  } else if (includes(scene.graph.stuck({}), lead)) {
    found.doubt = Doubt::slight;
    found.closed = scene.is_closed(found.culprits);
  }
  return found;
}

MaybeBlockage find_prompt(const Scene& scene) {
  // A thread that listens for keys holds nobody up.
  Actors readers = those(needed_and_waiting(scene, {terminal, input}),
                         [](const Actor& actor) { return actor.is_main() || actor.is_in_debugger(); });
  if (readers.empty()) return std::nullopt;
  const Actor reader = readers.front();
  if (is_interactive(scene.timeline, *reader.process))
    return scene.blockage(Root::serving, Doubt::at_work, std::move(readers));
  const Progress progress = scene.timeline.progress_at(scene.survey.time);
  const bool asked =
      looks_like_prompt(scene.survey.open_line) ||
      (!scene.survey.open_line.empty() && !progress.last_line_is_step) ||
      (progress.last_line && !progress.last_line_is_step && looks_like_prompt(progress.last_line->text));
  // Standard input may be a slow source of data, and at a terminal somebody may be typing.
  Doubt doubt = reader.is_in_debugger() || asked ? Doubt::slight : Doubt::much;
  if (reader.waits_for({terminal})) doubt = Doubt::some;
  Blockage found = scene.blockage(
      Root::prompt, reader.wait().timed ? Doubt::much : scene.unless_hopeful(doubt, {}), std::move(readers));
  if (reader.thread == scene.lead.thread) found.held = std::min(reader.thread->calm, reader.thread->unfed);
  return found;
}

MaybeBlockage find_fifo(const Scene& scene) {
  Actors openers = needed_and_waiting(scene, {fifo_open});
  if (openers.empty()) return std::nullopt;
  // Any part of the job may be about to open the other end.
  const bool doubtful =
      Scene::has_hope(scene.graph.all()) || (!openers.front().is_main() && scene.lead.wait().timed);
  return scene.blockage(Root::fifo, doubtful ? Doubt::much : Doubt::slight, std::move(openers));
}

MaybeBlockage find_server(const Scene& scene) {
  if (!scene.working.empty() || !awaits_callers(scene) || scene.lead.waits_for({socket, connect, file}))
    return std::nullopt;
  return scene.blockage(Root::serving, Doubt::at_work, those(scene.graph.all(), [](const Actor& actor) {
                          return actor.waits_for({callers}) && !actor.is_routine();
                        }));
}

MaybeBlockage find_polled_file(const Scene& scene) {
  for (const auto& actor : needed_and_waiting(scene, {sleep})) {
    if (!actor.leads() || !actor.polls()) continue;
    const auto& calls = actor.thread->calls;
    const Frame* frame = innermost_python_frame(actor.stack());
    const bool in_lock_code =
        frame != nullptr && (speaks_of_a_lock(base_name(frame->file)) || speaks_of_a_lock(frame->function) ||
                             contains(frame->file, "/filelock/"));
    const Progress progress = scene.timeline.progress_at(scene.survey.time);
    const bool says_so =
        progress.repeats_since && progress.last_line && speaks_of_a_lock(progress.last_line->text);
    const bool for_lock = in_lock_code || says_so || (calls && calls->locker) ||
                          (calls && !calls->missing && speaks_of_a_lock(base_name(calls->path)));
    if (!for_lock && !fails_on_files(actor)) continue;
    // Reading the lock file is part of the wait.
    Blockage found = scene.blockage(for_lock ? Root::polled_lock : Root::polled_file, Doubt::much, {actor});
    found.held = actor.thread->calm;
    return found;
  }
  return std::nullopt;
}

// A lead that polls for its child's end never reads. It may also be polling for something else, though.
MaybeBlockage find_unread_pipe(const Scene& scene) {
  if (!scene.lead.polls() || !scene.lead.waits_for({sleep})) return std::nullopt;
  Actors writers = those(needed_and_waiting(scene, {pipe_write}), [&](const Actor& actor) {
    return actor.wait().stream && !actor.wait().outside &&
           actor.wait().peers == std::vector{scene.lead.view->pid};
  });
  return writers.empty() ? std::nullopt
                         : MaybeBlockage(scene.blockage(Root::full_pipe, Doubt::much, std::move(writers)));
}

MaybeBlockage find_input_output(const Scene& scene) {
  Actors waiters = those(
      needed_and_waiting(scene, {file, socket, connect, output, pipe_read, pipe_write, file_lock}),
      [&](const Actor& actor) {
        const bool for_a_program = actor.waits_for({pipe_read}) && actor.leads() &&
                                   std::ranges::none_of(scene.graph.all(), [](const Actor& other) {
                                     return other.process->role == Role::worker;
                                   });
        return actor.wait().outside ||
               (actor.waits_for({socket, connect}) && actor.wait().timed && !actor.wait().name.empty()) ||
               for_a_program;
      });
  if (waiters.empty()) return std::nullopt;
  // The nearest waits on the others, so the farthest is the root.
  const WaitKind kind =
      waiters.back().waits_for({socket}) ? waiters.front().wait().kind : waiters.back().wait().kind;
  std::erase_if(waiters, [&](const Actor& actor) { return actor.wait().kind != kind; });
  if (kind == socket) waiters.resize(1);
  Blockage found =
      scene.blockage(kind == file_lock ? Root::held_lock : Root::input_output, Doubt::much, waiters);
  const auto& peers = waiters.front().wait().peers;
  found.others = those(scene.graph.needed(), [&](const Actor& actor) {
    return does_the_jobs_work(actor) && std::ranges::find(peers, actor.view->pid) != peers.end();
  });
  return found;
}

}  // namespace jobmedic
