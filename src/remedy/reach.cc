#include "remedy/reach.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "remedy/inside/protocol.h"
#include "remedy/inside_files.h"

namespace jobmedic {
namespace {

constexpr const char* kLibrary = "libjobmedic-preload.so";
constexpr const char* kNotes = "notes";
constexpr const char* kAlarmLink = "not-copied";

// A file system may be mounted noexec.
bool can_be_loaded(const Path& library) {
  const Fd file = open_file(library, O_RDONLY);
  void* page = ::mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
  return page != MAP_FAILED && ::munmap(page, 1) == 0;
}

void remove_folder(const Path& folder) {
  std::error_code left_behind;
  if (!folder.empty()) std::filesystem::remove_all(folder, left_behind);
}

std::string rule(const Target& target, const Words& fields) {
  std::string text = target.executable + inside::kEndOfField + target.program + inside::kEndOfField;
  for (const auto& field : fields) text += field + inside::kEndOfField;
  return text + inside::kEndOfRule;
}

std::string wishes_of(const Treatment& treatment) {
  const LoaderChanges& loaders = treatment.loaders;
  const TrainerChanges& trainer = treatment.trainer;
  std::string text = fmt::format("batch_divisor={} flag_divisor={} smallest_batch={}", loaders.batch_divisor,
                                 loaders.flag_divisor, loaders.smallest_batch);
  for (const auto& [name, value] : {std::pair{"most_workers", loaders.most_workers},
                                    {"most_jobs", loaders.most_jobs},
                                    {"batch", loaders.batch},
                                    {"workers", loaders.workers}}) {
    if (value) text += fmt::format(" {}={}", name, *value);
  }
  for (const auto& [name, check] :
       {std::pair{"flag_num_workers", loaders.workers_flag}, {"flag_batch_size", loaders.batch_flag}}) {
    if (check)
      text += fmt::format(" {}={}{}{}", name, check->value, check->old.empty() ? "" : ",",
                          fmt::join(check->old, ","));
  }
  for (const auto& [name, count] : std::initializer_list<std::pair<const char*, Count>>{
           {"without_workers", loaders.without_workers},
           {"no_pinning", loaders.no_pinning},
           {"unless_trainer", loaders.unless_trainer},
           {"count_batches", loaders.count_batches},
           {"train_halvings", trainer.training_halvings},
           {"evaluation_halvings", trainer.evaluation_halvings},
           {"finished", trainer.trains_again},
           {"resume", trainer.resumes},
           {"must_resume", trainer.must_resume}}) {
    if (count > 0) text += fmt::format(" {}={}", name, count);
  }
  return text;
}

void read_note(const std::vector<std::string_view>& fields, LoaderNotes& notes) {
  const auto is = [&](std::string_view kind, std::size_t count) {
    return fields.size() == count && fields[0] == kind;
  };
  const auto number = [&](std::size_t at) { return parse_int(fields[at]).value_or(0); };
  if (is("loader", 5) || is("trainer", 5)) {
    const LoaderNote note{printable(fields[1]), printable(fields[2]), number(3), number(4),
                          fields[0] == "trainer"};
    // Every rank says the same.
    if (std::ranges::count(notes.settings, note) == 0) notes.settings.push_back(note);
  }
  if (is("followed", 2)) notes.followed.emplace(fields[1]);
  if (is("met", 2)) notes.met = known_trainer_in(fields[1]);
  if (is("refused", 3) && !notes.refusal) notes.refusal = {printable(fields[1]), printable(fields[2])};
  if (is("resumed", 3)) notes.resumed = {printable(fields[1]), number(2)};
}

void raise_open_files(Count wanted) {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = std::clamp(static_cast<rlim_t>(wanted), files.rlim_cur, files.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

Reach::Reach(Path preferred) : preferred_(std::move(preferred)) {
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const auto equals = text.find('='); equals != std::string_view::npos)
      given_.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
}

Reach::~Reach() { remove_folder(folder_); }

void Reach::write_files() {
  const auto temporary = given_.find("TMPDIR");
  for (const std::string& parent : Words{preferred_, temporary != given_.end() ? temporary->second : "",
                                         "/tmp", "/var/tmp", "/dev/shm"}) {
    // LD_PRELOAD has no way to quote these.
    std::string name = parent + "/.jobmedic-reach-XXXXXX";
    if (!parent.starts_with('/') || parent.find_first_of(" :") != std::string::npos ||
        ::mkdtemp(name.data()) == nullptr)
      continue;
    const Path folder = name;
    if (replace_file(folder / kLibrary, preload_library()) &&
        replace_file(folder / "sitecustomize.py", python_hook()) &&
        replace_file(folder / "site-packages", python_patchers()) && can_be_loaded(folder / kLibrary)) {
      folder_ = folder;
      return;
    }
    remove_folder(folder);
  }
  throw Error(
      "no folder can hold the library that reaches into the job; set TMPDIR to one that allows executables");
}

void Reach::reach_inside(const Treatment& treatment, const Guard* guard, Variables& variables) {
  Variables orders;
  for (const auto& [setting, value, target] : treatment.flags) {
    const auto [before, old_word] = words_of(setting, setting.value);
    if (target && value != setting.value)
      orders[inside::kRewrites] += rule(*target, {before, old_word, words_of(setting, value).second});
  }
  for (const auto& [words, target] : treatment.rewordings) {
    if (target) orders[inside::kRewrites] += rule(*target, {words.before, words.word, words.replacement});
  }
  if (treatment.appended_to && !treatment.appended.empty())
    orders[inside::kAppended] = rule(*treatment.appended_to, treatment.appended);
  // A script may lower the soft limit again.
  if (treatment.open_files) orders[inside::kOpenFiles] = std::to_string(*treatment.open_files);
  const bool is_hooked = treatment.needs_python_hook() || treatment.inspects;
  if (orders.empty() && !is_hooked && guard == nullptr) return;

  if (folder_.empty()) write_files();
  const auto put_first = [&](const char* name, const Path& ours) {
    const auto given = given_.find(name);
    variables[name] =
        ours.string() + (given != given_.end() && !given->second.empty() ? ":" + given->second : "");
  };
  put_first("LD_PRELOAD", folder_ / kLibrary);
  if (is_hooked) {
    put_first("PYTHONPATH", folder_);
    orders[inside::kPythonPath] = folder_;
  }
  if (treatment.needs_python_hook()) orders["JOBMEDIC_LOADERS"] = wishes_of(treatment);
  if (treatment.inspects) orders["JOBMEDIC_INSPECT"] = inspections();
  if (guard != nullptr) {
    orders[inside::kCopies] = guard->copies;
    orders[inside::kJobFolder] = guard->job_folder;
    orders[inside::kStarts] = fmt::format("{}", fmt::join(guard->starts, " "));
    orders[inside::kAlarm] = folder_ / kAlarmLink;
    if (treatment.trainer.resumes) orders[inside::kReleased] = folder_ / "released";
  }
  variables.merge(orders);
}

void Reach::apply(const Treatment& treatment, const Guard* guard) {
  for (const Path& answers : {folder_ / kNotes, inspections()}) {
    if (!folder_.empty()) ::unlink(answers.c_str());
  }
  Variables variables = treatment.variables;
  reach_inside(treatment, guard, variables);
  for (const auto& name : std::exchange(changed_, {})) {
    const auto given = given_.find(name);
    given != given_.end() ? ::setenv(name.c_str(), given->second.c_str(), 1) : ::unsetenv(name.c_str());
  }
  for (const auto& [name, value] : variables) {
    ::setenv(name.c_str(), value.c_str(), 1);
    changed_.push_back(name);
  }
  if (treatment.open_files) raise_open_files(*treatment.open_files);
}

void Reach::tell_of_first_attempt(const std::string& facts) {
  if (folder_.empty()) write_files();
  if (!replace_file(folder_ / "first-attempt", facts)) throw_errno("cannot write to " + folder_.native());
}

std::optional<std::string> Reach::read_alarm() const {
  std::error_code none;
  const Path path = folder_.empty() ? Path() : std::filesystem::read_symlink(folder_ / kAlarmLink, none);
  return path.empty() ? std::nullopt : std::optional(path.native());
}

LoaderNotes Reach::read_notes() const {
  LoaderNotes notes;
  const std::string text = folder_.empty() ? "" : read_file(folder_ / kNotes).value_or("");
  std::string_view first_taker;
  for (const auto line : split(std::string_view(text).substr(0, text.rfind('\n') + 1), '\n')) {
    const auto fields = split(line, '\t');
    read_note(fields, notes);
    if (fields.size() == 4 && fields[0] == "batch" && (first_taker.empty() || first_taker == fields[1])) {
      first_taker = fields[1];
      notes.batches.push_back(parse_int(fields[3]).value_or(0));
    }
  }
  return notes;
}

}  // namespace jobmedic
