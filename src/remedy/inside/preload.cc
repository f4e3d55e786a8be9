// Loaded into every program of a job, before its main(), to reach what a shell script has written down.
// It uses only old parts of the C library, since the job may bring a C++ library of its own.

#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "protocol.h"

namespace jobmedic::inside {
namespace {

// A copy of a variable, cut up in place.
class Fields {
 public:
  explicit Fields(const char* variable) {
    const char* value = std::getenv(variable);
    rest_ = copy_ = value != nullptr ? ::strdup(value) : nullptr;
  }
  Fields(const Fields&) = delete;
  Fields& operator=(const Fields&) = delete;
  ~Fields() { std::free(copy_); }

  // Null at the end of a rule, which it then passes.
  char* next() {
    char* end = has_more() && *rest_ != kEndOfRule ? std::strchr(rest_, kEndOfField) : nullptr;
    if (end == nullptr) {
      rest_ = has_more() && *rest_ == kEndOfRule ? rest_ + 1 : nullptr;
      return nullptr;
    }
    char* field = rest_;
    *end = '\0';
    rest_ = end + 1;
    return field;
  }

  [[nodiscard]] bool has_more() const { return rest_ != nullptr && *rest_ != '\0'; }
  [[nodiscard]] std::size_t size() const { return has_more() ? std::strlen(rest_) : 0; }

 private:
  char* copy_;
  char* rest_;
};

bool is(const char* a, const char* b) { return std::strcmp(a, b) == 0; }

bool is_named(const char* path, const char* name) {
  const char* slash = std::strrchr(path, '/');
  return name != nullptr && is(slash != nullptr ? slash + 1 : path, name);
}

bool is_meant(Fields& rule, char* const* words) {
  const bool same_executable = is_named(words[0], rule.next());
  const char* program = rule.next();
  for (; same_executable && *words != nullptr; ++words) {
    if (is_named(*words, program)) return true;
  }
  return false;
}

// Takes away `first` to `last`.
void take_out(char** first, char* const* last) {
  while ((*first++ = *++last) != nullptr) {
  }
}

bool rewrite(Fields& rules, char** words) {
  bool changed = false;
  while (rules.has_more()) {
    const bool meant = is_meant(rules, words);
    const char* before = rules.next();
    const char* old_word = rules.next();
    char* new_word = rules.next();
    rules.next();
    for (char** word = words + 1; meant && new_word != nullptr && *word != nullptr; ++word) {
      if (!is(*word, old_word) || (*before != '\0' && !is(word[-1], before))) continue;
      changed = true;
      if (*new_word != '\0') {
        *word = new_word;
        continue;
      }
      char** first = *before != '\0' && word - 1 != words ? word - 1 : word;
      take_out(first, word);
      word = first - 1;
    }
  }
  return changed;
}

bool append(Fields& rule, char** words) {
  if (!rule.has_more() || !is_meant(rule, words)) return false;
  int count = 0;
  while (words[count] != nullptr) ++count;
  int added = 0;
  while ((words[count + added] = rule.next()) != nullptr) ++added;
  bool has_them = count > added;
  for (int i = 0; has_them && i < added; ++i) has_them = is(words[count - added + i], words[count + i]);
  if (has_them) words[count] = nullptr;
  return !has_them;
}

// Starting over, rather than changing the words in place, makes /proc and `ps` show what really runs.
void start_over_if_changed(int count, char* const* given) {
  Fields rewrites(kRewrites);
  Fields appended(kAppended);
  // Without a base, the executable is the dynamic linker itself.
  if ((!rewrites.has_more() && !appended.has_more()) || count < 1 || ::getauxval(AT_BASE) == 0) return;
  auto* words =
      static_cast<char**>(std::calloc(static_cast<std::size_t>(count) + appended.size() + 1, sizeof(char*)));
  if (words == nullptr) return;
  for (int i = 0; i < count; ++i) words[i] = given[i];
  const bool rewritten = rewrite(rewrites, words);
  std::array<char, PATH_MAX> self{};
  if ((append(appended, words) || rewritten) &&
      ::readlink("/proc/self/exe", self.data(), self.size() - 1) > 0)
    ::execv(self.data(), words);
  std::free(static_cast<void*>(words));
}

void keep_python_path() {
  const char* ours = std::getenv(kPythonPath);
  const char* given = std::getenv("PYTHONPATH");
  if (given == nullptr) given = "";
  if (ours == nullptr || std::strncmp(given, ours, std::strlen(ours)) == 0) return;
  auto* both = static_cast<char*>(std::malloc(std::strlen(ours) + std::strlen(given) + 2));
  if (both == nullptr) return;
  ::stpcpy(::stpcpy(::stpcpy(both, ours), *given != '\0' ? ":" : ""), given);
  ::setenv("PYTHONPATH", both, 1);
  std::free(both);
}

void raise_open_files() {
  const char* digits = std::getenv(kOpenFiles);
  rlim_t wanted = 0;
  for (; digits != nullptr && *digits != '\0'; ++digits)
    wanted = wanted * 10 + static_cast<rlim_t>(*digits - '0');
  rlimit files{};
  if (wanted == 0 || ::getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= wanted) return;
  files.rlim_cur = wanted < files.rlim_max ? wanted : files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

// glibc passes main()'s arguments to constructors.
[[gnu::constructor]] void before_main(int count, char** words) {
  keep_python_path();
  raise_open_files();
  start_over_if_changed(count, words);
}

}  // namespace
}  // namespace jobmedic::inside
