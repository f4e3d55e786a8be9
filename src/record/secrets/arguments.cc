#include "record/secrets/arguments.h"

#include <array>
#include <utility>

#include "record/secrets/names.h"
#include "record/secrets/values.h"

namespace jobmedic::secrets {
namespace {

using Arguments = std::span<const std::string_view>;

constexpr std::size_t kMostArguments = 64;

enum class Place : std::uint8_t {
  value,       // of the flag, attached or as the next word
  attached,    // alone, the flag asks at the terminal
  after_user,  // the flag's value is a user, a mark and the password
  wrapper,     // as `value`, but only before the command that this one runs
  operand,     // the first word after the subcommand that is no flag
  last,        // of the command
  setting,     // follows a telling name
};

struct Usage {
  std::string_view programs;
  std::string_view subcommand;
  std::string_view flags;
  Place place;
};

// Flags with telling names, such as --password, need no entry.
constexpr auto kUsages = std::to_array<Usage>({
    {"curl", "", "-u -U --user --proxy-user", Place::after_user},
    {"curl", "", "-b", Place::value},
    {"http https", "", "-a --auth", Place::after_user},
    {"lftp", "", "-u", Place::after_user},
    {"smbclient", "", "-U --user", Place::after_user},
    {"skopeo", "", "--creds --src-creds --dest-creds", Place::after_user},
    {"mysql mysqldump mysqladmin mysqlimport mariadb 7z 7za unrar", "", "-p", Place::attached},
    {"docker podman nerdctl buildah skopeo helm oras crane apptainer singularity az oc", "login", "-p",
     Place::value},
    {"mongo mongosh mongodump mongorestore mongoexport mongoimport twine", "", "-p", Place::value},
    {"sshpass", "", "-p", Place::wrapper},
    {"redis-cli valkey-cli", "", "-a", Place::value},
    {"ossutil ossutil64", "", "-i -k -t", Place::value},
    {"obsutil coscli", "", "-i -k", Place::value},
    {"coscmd", "config", "-a -s", Place::value},
    {"zip unzip sqlcmd ipmitool mosquitto_pub mosquitto_sub", "", "-P", Place::value},
    {"ldapsearch", "", "-w", Place::value},
    {"openssl", "", "-k -K -passin -passout", Place::value},
    {"swanlab", "login", "-k", Place::value},
    {"wandb swanlab vault huggingface-cli hf", "login", "", Place::operand},
    {"ngrok", "authtoken", "", Place::operand},
    {"ngrok", "add-authtoken", "", Place::operand},
    {"mc", "alias", "", Place::last},
    {"htpasswd", "-b", "", Place::last},
    {"aws npm yarn git dvc conda pip poetry rclone gcloud redis-cli", "", "", Place::setting},
});

bool is_known_program(std::string_view word) {
  static const auto kSorted = [] {
    std::vector<std::string_view> all;
    for (const Usage& usage : kUsages) std::ranges::copy(split(usage.programs, ' '), std::back_inserter(all));
    std::ranges::sort(all);
    return all;
  }();
  return std::ranges::binary_search(kSorted, word);
}

std::string_view unquoted(std::string_view value) { return take_quoted(value).value_or(value); }

// The value of `flag`, if the first of `words` is that flag.
std::optional<std::string_view> value_of(std::string_view flag, Arguments words, bool only_attached) {
  if (!words[0].starts_with(flag)) return std::nullopt;
  const auto rest = words[0].substr(flag.size());
  if (rest.starts_with('=')) return unquoted(rest.substr(1));
  if (!rest.empty()) return flag.size() == 2 ? std::optional(unquoted(rest)) : std::nullopt;
  return words.size() > 1 && !only_attached ? std::optional(words[1]) : std::nullopt;
}

// Short flags may be joined, as in -sSu.
bool ends_with_flag(std::string_view word, std::string_view flag) {
  return flag.size() == 2 && word.starts_with('-') && word.ends_with(flag[1]) &&
         std::ranges::all_of(word.substr(1), is_letter);
}

void consider_login(std::string_view login, Found& found) {
  const auto mark = login.find_first_of(contains(login, ":") ? ":" : "%,");
  if (mark == std::string_view::npos) return;
  consider(login.substr(mark + 1), Secrecy::phrase, found);
  // Some services take their key as the user.
  consider(login.substr(0, mark), Secrecy::doubtful, found);
}

void find_flags(const Usage& usage, Arguments words, Found& found) {
  const auto flags = split(usage.flags, ' ');
  for (; !words.empty(); words = words.subspan(1)) {
    if (usage.place == Place::wrapper && !words[0].starts_with('-')) return;
    for (const auto flag : flags) {
      auto value = value_of(flag, words, usage.place == Place::attached);
      if (usage.place == Place::after_user && words.size() > 1 && ends_with_flag(words[0], flag))
        value = words[1];
      if (!value) continue;
      if (usage.place == Place::after_user) {
        consider_login(*value, found);
      } else {
        consider(*value, Secrecy::phrase, found);
      }
    }
  }
}

void find_operand(Arguments words, Found& found) {
  for (const auto word : words) {
    if (word.starts_with('-') || contains(word, "://") || contains(word, "=")) continue;
    // Advice to run the command goes on in words.
    if (!is_plain_word(word)) consider(word, Secrecy::likely, found);
    return;
  }
}

void find_settings(Arguments words, Found& found) {
  const auto verb =
      std::ranges::find_if(words, [](auto word) { return is_listed(word, "set SET config modify"); });
  for (auto word = verb; word != words.end() && word + 1 != words.end(); ++word) {
    if (!contains(*word, "=") && !word->starts_with('-')) consider(word[1], secrecy_of(*word), found);
  }
}

// `words` follow the program.
void apply(const Usage& usage, Arguments words, Found& found) {
  if (!usage.subcommand.empty()) {
    const auto subcommand = std::ranges::find(words, usage.subcommand);
    if (subcommand == words.end()) return;
    words = {subcommand + 1, words.end()};
  }
  if (usage.place == Place::operand) {
    find_operand(words, found);
  } else if (usage.place == Place::setting) {
    find_settings(words, found);
  } else if (usage.place == Place::last) {
    if (words.size() > 2) consider(words.back(), Secrecy::phrase, found);
  } else {
    find_flags(usage, words, found);
  }
}

bool is_user_flag(std::string_view word) { return word == "-u" || word == "--user"; }

// Looks at the first of `words`, and at those that belong to it.
void find_at(Arguments words, Found& found) {
  const std::string_view word = words[0];
  if (!word.starts_with('-')) {
    if (!is_known_program(base_name(word))) return;
    for (const Usage& usage : kUsages) {
      if (is_listed(base_name(word), usage.programs))
        apply(usage, words.subspan(1, std::min(words.size() - 1, kMostArguments)), found);
    }
    return;
  }
  if (words.size() < 2 || contains(word, "=") || words[1].starts_with("--")) return;
  if (!is_user_flag(word)) {
    const bool next_is_flag = words[1].size() == 2 && words[1][0] == '-';
    if (!next_is_flag && !word.starts_with("--no-")) consider_argument(words[1], secrecy_of(word), found);
    return;
  }
  // For any other program it may be a user and a group, or a module and a function.
  const auto colon = words[1].find(':');
  const auto password = colon != std::string_view::npos ? words[1].substr(colon + 1) : "";
  if (std::ranges::any_of(password, is_digit) && std::ranges::any_of(password, is_letter) &&
      !password.starts_with('/') && !contains(password, " "))
    consider(password, Secrecy::likely, found);
}

// The next word of a command that a shell printed, or Python as a list.
std::optional<std::string_view> take_argument(std::string_view& text) {
  if (text.starts_with(',')) {
    text.remove_prefix(1);
  } else if (!text.starts_with(' ') && !text.starts_with('\t')) {
    return std::nullopt;
  }
  text = skip_spaces(text);
  if (text.size() > 1 && contains("bu$", text.substr(0, 1)) && quote_length(text.substr(1)) > 0)
    text.remove_prefix(1);
  if (const auto quoted = take_quoted(text)) return quoted;
  const std::string_view start = text;
  // -p'two words'
  if (text.starts_with('-') && text.size() > 2 && quote_length(text.substr(2)) > 0) {
    text.remove_prefix(2);
    take_quoted(text);
    return start.substr(0, start.size() - text.size());
  }
  const auto word = take_bare(text);
  return word.empty() || is_listed(word, "| || && & > >> 2>&1 < # \\") ? std::nullopt : std::optional(word);
}

}  // namespace

std::string command_hints() {
  std::string programs;
  for (const Usage& usage : kUsages) {
    if (usage.place == Place::setting || usage.subcommand == "login") continue;
    for (const auto program : split(usage.programs, ' ')) programs.append("|").append(program);
  }
  return R"(login|-u(?:ser)?[\\"', ]+[^\s]+:|\b(?:)" + programs.substr(1) + R"()[\\"' ])";
}

void consider_argument(std::string_view value, Secrecy secrecy, Found& found) {
  consider(value, secrecy == Secrecy::likely && is_plain_text(value) ? Secrecy::certain : secrecy, found);
}

void find_in_arguments(Arguments words, Found& found) {
  for (std::string_view previous; !words.empty(); words = words.subspan(1)) {
    find_at(words, found);
    const bool is_script = is_listed(std::exchange(previous, words[0]), "-c -lc -ec -xc");
    // Here, unlike in text, it is known where the value ends.
    const auto equals = words[0].find('=');
    const auto name = words[0].substr(0, equals);
    if (!is_script && equals != std::string_view::npos && std::ranges::all_of(name, is_name_character))
      consider_argument(words[0].substr(equals + 1), secrecy_of(name), found);
  }
}

void find_in_printed_arguments(std::string_view text, std::string_view word, Found& found) {
  const bool is_flag = word.starts_with('-');
  if (!is_flag && !is_known_program(word)) return;
  auto rest = text.substr(static_cast<std::size_t>(word.end() - text.begin()));
  if (const auto quote = quote_length(rest); quote > 0 && rest.substr(quote).starts_with(','))
    rest.remove_prefix(quote);
  std::vector<std::string_view> words{word};
  while (words.size() <= (is_flag ? 1 : kMostArguments)) {
    const auto next = take_argument(rest);
    if (!next) break;
    words.push_back(*next);
  }
  // A usage message writes --api-key API_KEY, and advice writes "--token is required".
  const bool describes = is_flag && words.size() > 1 && !words[1].empty() &&
                         (is_listed(words[1], "is to or and must flag option argument instead with") ||
                          (is_in_capitals(words[1]) && std::ranges::none_of(words[1], is_digit) &&
                           secrecy_of(words[1]) == secrecy_of(word) && secrecy_of(word) != Secrecy::none));
  if (!describes) find_at(words, found);
}

}  // namespace jobmedic::secrets
