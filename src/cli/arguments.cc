// Readers of arguments that several commands take.

#include <fmt/core.h>

#include <climits>

#include "catalogue/catalogue.h"
#include "cli/commands.h"
#include "logs/rule_check.h"
#include "record/reader.h"
#include "record/store.h"
#include "stacks/core_file.h"
#include "supervise/recorder/inspection.h"

namespace jobmedic {

std::optional<Millis> duration_option(const std::string& flag, const std::optional<std::string>& text) {
  const auto duration = text ? parse_duration(*text) : std::nullopt;
  if (text && duration.value_or(0ms) <= 0ms)
    throw Error(flag + " takes a duration such as 90s, 10m or 1h30m, not `" + *text + "`");
  return duration;
}

std::optional<Count> count_option(const std::string& flag, const std::optional<std::string>& text,
                                  Count least, Count most) {
  const auto count = text ? parse_int(*text) : std::nullopt;
  if (text && (!count || *count < least || *count > most))
    throw Error(fmt::format("{} needs a number from {} to {}, not `{}`", flag, least, most, *text));
  return count;
}

std::optional<Path> folder_option(const std::optional<std::string>& text) {
  if (text && text->empty()) throw Error("--record needs a folder, and was given an empty name");
  return text;
}

std::optional<int> parse_pid(const std::string& text) {
  const auto number = parse_int(text);
  return number && *number > 0 && *number <= INT_MAX ? std::optional(static_cast<int>(*number))
                                                     : std::nullopt;
}

Signatures rules_option(const Words& folders) {
  Signatures signatures = load_user_signatures(folders);
  std::ranges::for_each(signatures, check_rule);
  return signatures;
}

void choose_language(const std::optional<std::string>& name) {
  const auto language = name ? parse_language(*name) : language_of_locale();
  if (!language) throw Error("--lang takes `en` or `zh`, not `" + name.value_or("") + "`");
  Catalogue::choose(*language);
}

Path find_source(const std::optional<std::string>& source) {
  const auto store = Store::of_user();
  if (!source) {
    const auto runs = store ? store->newest_first() : std::vector<StoredRun>{};
    if (runs.empty()) throw Error("no run has been recorded yet; start one with: jobmedic run -- COMMAND...");
    return runs.front().folder;
  }
  const Path path = *source;
  std::error_code missing;
  if (const auto run = store && !std::filesystem::exists(path, missing) ? store->find(*source) : std::nullopt)
    return run->folder;
  const bool inside_record = path.filename() == kEventsFile || path.filename() == kVerdictFile;
  return inside_record ? std::filesystem::absolute(path, missing).parent_path() : path;
}

bool is_packed_core(const Path& path) {
  const std::string name = path.filename();
  return (name.starts_with("core.") || name.starts_with("core-")) && !contains(name, ".log") &&
         is_one_of<std::string>(path.extension(), {".zst", ".lz4", ".xz", ".gz"});
}

Timeline read_source(const Path& path) {
  if (is_elf_file(path)) return inspect_core(path);
  if (is_packed_core(path))
    throw Error(printable(path.native()) + " is compressed; unpack it, or use `coredumpctl dump -o core`");
  return read_record(path);
}

}  // namespace jobmedic
