// ICDAR 2015 and MLT: a text file for each image, with four corners and the text on each line.

#include <set>

#include "base/encoding.h"
#include "datacheck/formats/format.h"
#include "datacheck/formats/lines.h"
#include "datacheck/formats/locate.h"
#include "datacheck/geometry.h"
#include "datacheck/progress.h"

namespace jobmedic::datacheck {
namespace {

constexpr std::size_t kCoordinates = 8;
// Curved text has six points or more. Fewer numbers are a quadrilateral whose text is "1,299,000".
constexpr std::size_t kCurvedCoordinates = 12;

std::vector<double> leading_numbers(std::span<const std::string_view> fields) {
  std::vector<double> numbers;
  for (const auto field : fields) {
    const auto number = parse_number(field);
    if (!number) break;
    numbers.push_back(*number);
  }
  return numbers;
}

bool looks_like_icdar_row(std::string_view line) {
  return leading_numbers(fields_of(line, ",")).size() >= kCoordinates - 1;
}

bool has_prefix(std::string_view path) { return lower_case(base_name(path)).starts_with("gt_"); }

Claim detect_icdar(const DataSet& /*set*/, const Survey& survey) {
  std::set<std::string_view> stems;
  for (const auto& image : survey.images) stems.insert(stem_of(image));
  Claim claim;
  for (const auto& text : survey.texts) {
    if (extension_of(text.path) != "txt") continue;
    const auto stem = stem_of(text.path);
    const bool named = has_prefix(text.path) && stems.contains(stem.substr(3));
    if (text.most_lines(looks_like_icdar_row)) {
      const bool paired = named || stems.contains(stem) || medium_of(stem) == Medium::image;
      if (paired) return {Fit::certain, {text.path}};
      claim = {std::max(claim.fit, has_prefix(text.path) ? Fit::likely : Fit::faint), {text.path}};
    } else if (named) {
      claim = {Fit::likely, {text.path}};
    } else if (claim.fit == Fit::none && stems.contains(stem) && !contains(text.path, "/labels/") &&
               (text.head.empty() || text.most_lines([](auto line) { return is_digit(line.front()); }))) {
      claim = {Fit::faint, {text.path}};
    }
  }
  return claim;
}

// ICDAR 2013 has the same file names, but gives left, top, right, bottom and the text in quotes.
bool read_upright_row(DataSet& set, Sample& sample, std::string_view row, Count line) {
  const auto opening = row.find('"');
  if (opening == std::string_view::npos) return false;
  std::string start(row.substr(0, opening));
  std::ranges::replace(start, ',', ' ');
  const auto words = words_of(start);
  const auto edges = leading_numbers(words);
  if (words.size() != 4 || edges.size() != 4) return false;
  sample.teaches = true;
  add_box(set, sample, box_of(edges[0], edges[1], edges[2], edges[3], line));
  return true;
}

void read_row(DataSet& set, Sample& sample, std::string_view row, Count line) {
  if (read_upright_row(set, sample, row, line)) return;
  const auto fields = fields_of(row, ",");
  auto numbers = leading_numbers(fields);
  if (numbers.size() < kCoordinates) {
    set.error({sample, line}, "defect.icdar-row", quote(row));
    return;
  }
  if (fields.size() == kCoordinates) set.warning({sample, line}, "defect.no-transcription", quote(row));
  const auto before_text = std::min(numbers.size(), fields.size() - 1);
  numbers.resize(before_text >= kCurvedCoordinates ? numbers.size() / 2 * 2 : kCoordinates);
  std::vector<Point> corners;
  for (std::size_t at = 0; at < numbers.size(); at += 2) corners.push_back({numbers[at], numbers[at + 1]});
  auto text = trim(fields.back());
  if (text.size() > 2 && text.starts_with('"') && text.ends_with('"')) text = text.substr(1, text.size() - 2);
  add_text_region(set, sample, corners, text == "?" ? "###" : text, line);
}

void read_label(DataSet& set, Sample& sample) {
  static const Quirks kQuirks{.blank_line = {"detail.blank-psenet"}};
  bool empty = true;
  const bool whole = read_lines(set, sample, kQuirks, [&](std::string_view row, Count line) {
    empty = false;
    read_row(set, sample, row, line);
  });
  if (whole && empty) set.error_if_common(sample, "defect.empty-label");
}

// PSENet looks beside the image, and replaces the extension's letters wherever they are in the path.
std::optional<Message> why_psenet_fails(const DataSet& set, const Sample& sample) {
  const auto name = base_name(sample.media);
  const auto type = name.substr(name.rfind('.') + 1);
  if (stem_of(sample.label) != stem_of(name) || folder_of(sample.label) != folder_of(sample.media))
    return Message{"detail.psenet-name", {{"name", std::string(stem_of(name)) + ".txt"}}};
  if (!is_one_of<std::string_view>(type, {"jpg", "png", "jpeg", "JPG"})) return Message{"detail.psenet-type"};
  const auto shown = set.shown(sample.media);
  if (contains(stem_of(name), ".") || shown.find(type) < shown.size() - type.size())
    return Message{"detail.psenet-dots"};
  return std::nullopt;
}

void pair_up(DataSet& set, const Survey& survey) {
  Partners labels(set);
  for (const auto& path : set.tree().files) {
    if (extension_of(path) != "txt") continue;
    labels.add(stem_of(path), path);
    if (has_prefix(path)) labels.add(stem_of(path).substr(3), path);
  }
  for (const auto& image : survey.images) {
    const std::string* label = labels.find(stem_of(image), image);
    if (label == nullptr) label = labels.find(base_name(image), image);
    set.add({.media = image,
             .label = label != nullptr ? *label : "",
             .split = set.split_named_by(folder_of(image))});
  }
}

void report_unpaired(DataSet& set, const Words& claimed) {
  std::set<std::string_view> used;
  std::set<std::string_view> label_folders;
  std::set<std::string_view> labelled_folders;
  for (const auto& path : claimed) label_folders.insert(folder_of(path));
  for (const auto& sample : set.samples) {
    if (sample.label.empty()) continue;
    used.insert(sample.label);
    label_folders.insert(folder_of(sample.label));
    labelled_folders.insert(folder_of(sample.media));
  }
  for (auto& sample : set.samples) {
    if (!sample.label.empty()) continue;
    // A folder with no labels at all is a test set, or holds pictures for people.
    const bool aside =
        !used.empty() && !labelled_folders.contains(folder_of(sample.media)) && sample.split != Split::train;
    set.report({sample, sample.media}, {"defect.no-label", {}, aside ? Severity::warning : Severity::error});
  }
  for (const auto& path : set.tree().files) {
    if (extension_of(path) != "txt" || used.contains(path) || !label_folders.contains(folder_of(path)))
      continue;
    const std::string head = read_at(open_regular(path).fd, 0, 256);
    if (has_prefix(path) ||
        looks_like_icdar_row(std::string_view(head).substr(head.starts_with(kBom) ? kBom.size() : 0)))
      set.error_if_common(path, "defect.no-image");
  }
}

void read_icdar(DataSet& set, const Survey& survey, const Words& claimed) {
  if (set.is_one_file()) {
    read_label(set, set.add({.label = set.target()}));
    return;
  }
  pair_up(set, survey);
  report_unpaired(set, claimed);
  Progress progress({"dataset.reading"}, std::ssize(set.samples));
  in_parallel(progress, set.samples.size(), [&](std::size_t at) {
    if (!set.samples[at].label.empty()) read_label(set, set.samples[at]);
  });
  std::set<std::string> told;
  for (const auto& sample : set.samples) {
    const auto why = sample.label.empty() ? std::nullopt : why_psenet_fails(set, sample);
    if (why && told.insert(why->id).second) set.warning(sample.label, "defect.psenet", *why);
  }
}

}  // namespace

Format icdar_format() { return {"icdar", Medium::image, detect_icdar, read_icdar}; }

}  // namespace jobmedic::datacheck
