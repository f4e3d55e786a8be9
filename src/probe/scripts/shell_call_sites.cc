// Follows the status of each command in a shell script to whatever looks at it.
// NOLINTBEGIN(misc-no-recursion): a shell's grammar nests, and kDeepest bounds it

#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "probe/scripts/call_sites.h"
#include "probe/scripts/shell_tokens.h"

namespace jobmedic {
namespace {

constexpr int kDeepest = 40;
constexpr std::size_t kMostSites = 4096;

// The sites whose failure becomes the status of some part of the script.
using Givers = std::set<std::size_t>;

struct Command {
  CallSite site;
  std::string source{};
  std::string keeps_status_in{};  // for `code=$?`
  bool writes_a_file = false;
};

struct Function {
  std::string name;
  Givers givers;
  std::size_t first = 0;  // of its commands
  std::size_t end = 0;
};

bool is_assignment(const ShellToken& word) {
  const auto equals = word.source.find('=');
  return equals != std::string_view::npos && equals > 0 &&
         std::ranges::all_of(word.source.substr(0, equals),
                             [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '+'; });
}

bool reads_status(std::string_view source) {
  return contains(source, "$?") || contains(source, "${?") || contains(source, "PIPESTATUS");
}

bool is_test(const Command& command) {
  return command.source.starts_with("((") ||
         (!command.site.words.empty() &&
          is_one_of<std::string>(command.site.words[0], {"[", "[[", "test", "case"}));
}

class Reader {
 public:
  explicit Reader(std::string_view script) : pipes_fail_(contains(script, "pipefail")) {
    read_script(script);
  }

  CallSites sites() {
    follow_kept_statuses();
    for (const Function& function : functions_ | std::views::reverse) follow_calls(function);
    CallSites found;
    for (Command& command : commands_) {
      if (!command.site.words.empty() && !command.source.starts_with("(("))
        found.push_back(std::move(command.site));
    }
    return found;
  }

 private:
  [[nodiscard]] bool is_over() const { return at_ >= tokens_.size() || commands_.size() >= kMostSites; }

  [[nodiscard]] bool sees(std::initializer_list<std::string_view> texts, std::size_t ahead = 0) const {
    if (at_ + ahead >= tokens_.size()) return false;
    const ShellToken& token = tokens_[at_ + ahead];
    return is_one_of(token.is_operator ? std::string_view(token.text) : token.source, texts);
  }

  bool takes(std::string_view text) {
    const bool found = sees({text});
    at_ += found ? 1 : 0;
    return found;
  }

  void skip_line_ends() {
    while (takes(";")) {
    }
  }

  [[nodiscard]] bool sees_an_end() const {
    return is_over() || sees({"then", "elif", "else", "fi", "do", "done", "esac", "}", ")", ";;"});
  }

  [[nodiscard]] std::string_view program_at(std::size_t index) const {
    return index < commands_.size() && !commands_[index].site.words.empty()
               ? std::string_view(commands_[index].site.words[0])
               : "";
  }

  [[nodiscard]] bool may_fail_on_purpose(std::size_t first) const {
    for (std::size_t i = first; i < commands_.size(); ++i) {
      const Words& words = commands_[i].site.words;
      const bool leaves = is_one_of<std::string_view>(program_at(i), {"exit", "return", "false"});
      if ((leaves && (words.size() < 2 || words[1] != "0")) || failing_functions_.contains(program_at(i)))
        return true;
    }
    return false;
  }

  // The commands from `handler` on are what the script does about it.
  void check(const Givers& givers, std::size_t handler) {
    const Handling handling = may_fail_on_purpose(handler) ? Handling::passed_on : Handling::checked;
    for (const std::size_t giver : givers) {
      if (commands_[giver].site.handling != Handling::passed_on) commands_[giver].site.handling = handling;
    }
  }

  Givers read_script(std::string_view script) {
    auto outer_tokens = std::exchange(tokens_, shell_tokens(script));
    const std::size_t outer_at = std::exchange(at_, 0);
    Givers givers;
    for (; !is_over(); ++at_) givers = read_list();
    tokens_ = std::move(outer_tokens);
    at_ = outer_at;
    return givers;
  }

  Givers read_list() {
    Givers last;
    Givers last_pipeline;
    if (++depth_ > kDeepest) at_ = tokens_.size();
    for (skip_line_ends(); !sees_an_end(); skip_line_ends()) {
      const std::size_t first = commands_.size();
      const std::size_t started_at = at_;
      Givers givers = read_chain();
      if (first < commands_.size() && reads_status(commands_[first].source))
        use_status(contains(commands_[first].source, "PIPESTATUS") ? last_pipeline : last, first,
                   givers.contains(first));
      last_pipeline = pipeline_;
      last = std::move(givers);
      if (takes("&")) background_.merge(std::exchange(last, {}));
      if (at_ == started_at) ++at_;
    }
    --depth_;
    return last;
  }

  // Printing a status, or exiting with it, is not dealing with it.
  void use_status(const Givers& givers, std::size_t user, bool user_gives_status) {
    const Command& command = commands_[user];
    if (is_test(command) || command.writes_a_file) check(givers, user);
    // `[ $? = 0 ] && next` fails in its turn.
    for (const std::size_t giver : is_test(command) && user_gives_status ? givers : Givers{})
      commands_[giver].site.handling = Handling::passed_on;
    if (!command.keeps_status_in.empty()) kept_statuses_.emplace(user, givers);
  }

  Givers read_chain() {
    Givers givers = read_pipeline();
    while (sees({"&&", "||"})) {
      const bool on_failure = tokens_[at_++].text == "||";
      skip_line_ends();
      const std::size_t first = commands_.size();
      Givers next = read_pipeline();
      const bool tries_in_turn =
          is_one_of<std::string_view>(program_at(first), {"break", "continue", "exit", "return"});
      if (on_failure || tries_in_turn) check(givers, first);
      if (on_failure) givers.clear();
      givers.merge(next);
    }
    return givers;
  }

  Givers read_pipeline() {
    takes("!");
    Givers last = read_command();
    Givers all = last;
    while (takes("|")) {
      skip_line_ends();
      last = read_command();
      all.insert(last.begin(), last.end());
    }
    pipeline_ = all;
    return pipes_fail_ ? all : last;
  }

  Givers read_until(std::string_view end) {
    Givers givers = read_list();
    takes(end);
    return givers;
  }

  Givers read_command() {
    if (takes("if")) return read_branches();
    if (takes("while") || takes("until")) {
      const Givers condition = read_until("do");
      const std::size_t body = commands_.size();
      Givers givers = read_until("done");
      check(condition, body);
      return givers;
    }
    if (takes("for") || takes("select")) {
      while (!is_over() && !takes("do")) ++at_;
      return read_until("done");
    }
    if (sees({"case"})) return read_cases();
    if (takes("{")) return read_until("}");
    if (takes("(")) return read_until(")");
    if (takes("function") || (sees({"("}, 1) && sees({")"}, 2))) return read_function();
    return read_simple_command();
  }

  Givers read_branches() {
    Givers conditions = read_until("then");
    const std::size_t body = commands_.size();
    Givers givers = read_list();
    while (takes("elif")) {
      conditions.merge(read_until("then"));
      givers.merge(read_list());
    }
    if (takes("else")) givers.merge(read_list());
    takes("fi");
    check(conditions, body);
    return givers;
  }

  Givers read_cases() {
    Command header{.site = {{"case"}}};
    while (!is_over() && !takes("in")) header.source += tokens_[at_++].source;
    commands_.push_back(std::move(header));
    Givers givers;
    for (skip_line_ends(); !is_over() && !takes("esac"); skip_line_ends()) {
      while (!is_over() && !takes(")")) ++at_;
      givers.merge(read_until(";;"));
    }
    return givers;
  }

  Givers read_function() {
    if (is_over()) return {};
    Function function{.name = tokens_[at_++].text, .first = commands_.size()};
    if (takes("(")) takes(")");
    skip_line_ends();
    if (sees({"{", "("})) function.givers = read_command();
    function.end = commands_.size();
    if (may_fail_on_purpose(function.first)) failing_functions_.insert(function.name);
    functions_.push_back(std::move(function));
    return {};
  }

  Givers read_simple_command() {
    Command command;
    std::vector<std::string_view> substituted;
    for (; !is_over() && !tokens_[at_].is_operator; ++at_) {
      const ShellToken& word = tokens_[at_];
      command.source.append(word.source).append(" ");
      command.writes_a_file = command.writes_a_file || word.is_redirected;
      substituted.insert(substituted.end(), word.commands.begin(), word.commands.end());
      if (is_assignment(word) && reads_status(word.source))
        command.keeps_status_in = word.source.substr(0, word.source.find_first_of("+="));
      if (!command.site.words.empty() || !is_assignment(word)) command.site.words.push_back(word.text);
    }
    const bool only_assigns = command.site.words.empty();
    const bool waits = command.site.words.size() > 1 && command.site.words[0] == "wait";
    Givers givers = waits ? background_ : Givers{commands_.size()};
    commands_.push_back(std::move(command));
    for (const std::string_view script : substituted) {
      Givers inner = read_script(script);
      if (only_assigns) givers = std::move(inner);
    }
    return givers;
  }

  void follow_kept_statuses() {
    for (const auto& [keeper, givers] : kept_statuses_) {
      const std::string& name = commands_[keeper].keeps_status_in;
      const auto tests_it = [&](const Command& later) {
        const bool names_it = contains(later.source, "$" + name) || contains(later.source, "${" + name);
        return (is_test(later) || later.writes_a_file) &&
               (names_it || (later.source.starts_with("((") && contains(later.source, name)));
      };
      if (std::any_of(commands_.begin() + static_cast<std::ptrdiff_t>(keeper), commands_.end(), tests_it))
        check(givers, keeper);
    }
  }

  void follow_calls(const Function& function) {
    // `try() { "$@" || echo failed; }` runs the words that it is called with.
    std::optional<Handling> of_its_words;
    for (std::size_t i = function.first; i < function.end; ++i) {
      if (commands_[i].source.starts_with("\"$@\"") || commands_[i].source.starts_with("$@"))
        of_its_words = commands_[i].site.handling;
    }
    std::optional<Handling> of_calls;
    for (std::size_t i = 0; i < commands_.size(); ++i) {
      if (program_at(i) != function.name) continue;
      CallSite& call = commands_[i].site;
      of_calls = either(of_calls.value_or(call.handling), call.handling);
      if (!of_its_words) continue;
      call.words.erase(call.words.begin());
      if (*of_its_words != Handling::ignored) call.handling = *of_its_words;
    }
    for (const std::size_t giver : function.givers) {
      Handling& handling = commands_[giver].site.handling;
      if (handling == Handling::ignored) handling = of_calls.value_or(handling);
    }
  }

  bool pipes_fail_;
  std::vector<ShellToken> tokens_;
  std::size_t at_ = 0;
  int depth_ = 0;
  std::vector<Command> commands_;
  std::vector<Function> functions_;
  std::set<std::string, std::less<>> failing_functions_;
  std::map<std::size_t, Givers> kept_statuses_;
  Givers pipeline_;  // all of the latest
  Givers background_;
};

}  // namespace

CallSites call_sites_in_shell(std::string_view script) { return Reader(script).sites(); }

}  // namespace jobmedic
// NOLINTEND(misc-no-recursion)
