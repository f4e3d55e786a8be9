#include "catalogue/known_frames.h"

#include <ranges>

#include "catalogue/rule_table.h"

namespace jobmedic {

constexpr auto names_of(FrameMeaning /*tag*/) {  // NOLINT(misc-use-internal-linkage): found by its argument
  return std::array{"routine",  "sleeping-routine", "waiting", "joining",    "debugger",
                    "greenlet", "training",         "batch",   "collective", "network"};
}

namespace {

struct KnownFrame {
  Words files;
  Words functions;
  bool installed = false;
};

using KnownFrames = std::array<std::vector<KnownFrame>, names_of(FrameMeaning{}).size()>;

KnownFrames load_known_frames() {
  using namespace rule_table;
  KnownFrames known;
  for (const auto& [name, list] : parse_knowledge("frames.toml")) {
    auto& entries = known.at(static_cast<std::size_t>(one_of<FrameMeaning>(list, "a meaning", name.str())));
    if (!list.is_array()) reject(list, "write the meaning with two brackets");
    for (const auto& node : *list.as_array()) {
      const auto& table = as_table(node);
      allow_only(table, {"files", "functions", "installed"});
      entries.push_back(
          {text_list(table, "files"), text_list(table, "functions"), table["installed"].value_or(false)});
    }
  }
  return known;
}

bool fits_any(std::string_view name, const Words& patterns) {
  return patterns.empty() || std::ranges::any_of(patterns, [&](std::string_view pattern) {
           const bool open_start = pattern.starts_with('*');
           const bool open_end = pattern.ends_with('*');
           const auto fixed =
               pattern.substr(0, pattern.size() - (open_end ? 1 : 0)).substr(open_start ? 1 : 0);
           if (open_start) return open_end ? contains(name, fixed) : name.ends_with(fixed);
           return open_end ? name.starts_with(fixed) : name == fixed;
         });
}

}  // namespace

bool means(const Frame& frame, FrameMeaning meaning) {
  static const KnownFrames kKnown = load_known_frames();
  return std::ranges::any_of(kKnown.at(static_cast<std::size_t>(meaning)), [&](const KnownFrame& known) {
    return fits_any(frame.function, known.functions) && fits_any(frame.file, known.files) &&
           (!known.installed || frame.is_in_library());
  });
}

const Frame* outermost_meaning(std::span<const Frame> stack, FrameMeaning meaning) {
  for (const Frame& frame : stack) {
    if (means(frame, meaning)) return &frame;
  }
  return nullptr;
}

const Frame* innermost_meaning(std::span<const Frame> stack, FrameMeaning meaning) {
  for (const Frame& frame : stack | std::views::reverse) {
    if (means(frame, meaning)) return &frame;
  }
  return nullptr;
}

}  // namespace jobmedic
