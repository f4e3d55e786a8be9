// PaddleOCR: lines of an image's path, a tab, and either its text or a JSON list of regions.

#include <nlohmann/json.hpp>

#include <set>

#include "datacheck/formats/format.h"
#include "datacheck/formats/json.h"
#include "datacheck/formats/lines.h"
#include "datacheck/formats/locate.h"
#include "datacheck/geometry.h"

namespace jobmedic::datacheck {
namespace {

constexpr Count kDefaultLongestText = 25;

using Dictionary = std::set<std::string, std::less<>>;

bool is_detection(std::string_view line) {
  return contains(line, "\"points\"") || contains(line, "'points'");
}

bool names_image(std::string_view line) {
  return !line.starts_with('{') && !listed_path(line, Medium::image).empty();
}

Fit judge_paddleocr(const Glimpse& text, bool has_images) {
  const auto name = lower_case(base_name(text.path));
  // PPOCRLabel's note of which images are done.
  if (name == "filestate.txt" || is_one_of<std::string>(extension_of(name), {"xml", "yaml", "yml"}))
    return Fit::none;
  const bool named = contains(name, "label") || name.starts_with("rec_gt") || split_of(name) == Split::train;
  if (text.head.empty()) return named && has_images ? Fit::faint : Fit::none;
  if (!text.most_lines(names_image)) return Fit::none;
  if (text.most_lines(is_detection)) return Fit::certain;
  // Lists for classification look the same, but for a number in place of the text.
  if (text.most_lines([](auto line) { return fields_of(line, "\t").size() == 2; }))
    return text.most_lines([](auto line) { return parse_int(fields_of(line, "\t").back()).has_value(); })
               ? Fit::likely
               : Fit::certain;
  const auto has_text = [](std::string_view line) {
    const auto rest = trim(line.substr(listed_path(line, Medium::image).size()));
    return !rest.empty() && !parse_int(rest);
  };
  return text.most_lines(has_text) ? Fit::faint : Fit::none;
}

Claim detect_paddleocr(const DataSet& /*set*/, const Survey& survey) {
  return claim_indexes(survey,
                       [&](const Glimpse& text) { return judge_paddleocr(text, !survey.images.empty()); });
}

// Only where the set has exactly one is it clear which is meant.
Dictionary read_dictionary(DataSet& set, const Survey& survey) {
  const Words found = survey.texts_where([](const Glimpse& text) {
    const auto name = lower_case(base_name(text.path));
    return (contains(name, "dict") || contains(name, "keys")) &&
           text.most_lines([](auto line) { return count_characters(line) == 1; });
  });
  Dictionary dictionary;
  if (found.size() != 1) return dictionary;
  set.sources.push_back(found.front());
  read_lines(set, found.front(), {},
             [&](std::string_view line, Count) { dictionary.insert(lower_case(line)); });
  return dictionary;
}

void read_text(DataSet& set, Sample& sample, std::string_view text, const Dictionary& dictionary) {
  sample.teaches = !trim(text).empty();
  if (!sample.teaches) {
    set.error_if_common(sample, "defect.empty-text");
    return;
  }
  if (count_characters(text) > kDefaultLongestText) set.warning(sample, "defect.text-too-long", quote(text));
  bool known = dictionary.empty();
  for (auto rest = text; !known && !rest.empty(); rest.remove_prefix(first_character(rest).size()))
    known = dictionary.contains(lower_case(first_character(rest)));
  if (!known) set.error_if_common(sample, "defect.not-in-dictionary", quote(text));
}

void read_regions(DataSet& set, Sample& sample, std::string_view label) {
  const auto regions = parse_json(set, sample, label);
  if (!regions) return;
  if (!regions->is_array()) {
    set.error(sample, "defect.paddle-region", quote(label));
    return;
  }
  for (const Json& region : *regions) {
    const auto points = items_in(member(region, "points"));
    std::vector<Point> corners;
    for (const Json& point : points) {
      if (items_in(point).size() == 2 && is_finite(point[0]) && is_finite(point[1]))
        corners.push_back({point[0].get<double>(), point[1].get<double>()});
    }
    const Json& text = member(region, "transcription");
    if (!text.is_string() || corners.size() < 3 || corners.size() < points.size()) {
      set.error(sample, "defect.paddle-region", quote(text.is_string() ? "points" : "transcription"));
    } else {
      add_text_region(set, sample, corners, text_in(text), sample.line);
    }
  }
}

// One label may stand for a JSON list of images, of which training picks one.
void name_images(DataSet& set, Sample& sample, std::string_view field, std::vector<Sample*>& alternatives) {
  if (!field.starts_with("[\"")) {
    sample.media = field;
    return;
  }
  const Json names = parse_json(set, sample, field).value_or(Json());
  for (const Json& name : items_in(names)) {
    if (sample.media.empty()) {
      sample.media = text_in(name);
    } else {
      alternatives.push_back(&set.add({.media = std::string(text_in(name)),
                                       .label = sample.label,
                                       .line = sample.line,
                                       .split = sample.split,
                                       .alternative = true}));
    }
  }
}

void read_paddleocr(DataSet& set, const Survey& survey, const Words& claimed) {
  const Quirks quirks{.bom = {"detail.bom-paddleocr"}, .blank_line = {"detail.blank-paddleocr"}};
  const Dictionary dictionary = read_dictionary(set, survey);
  for (const auto& path : claimed) {
    const auto glimpse = std::ranges::find(survey.texts, path, &Glimpse::path);
    const bool detection = glimpse != survey.texts.end() && glimpse->most_lines([](auto line) {
      return is_detection(line) || contains(line, "\t[{") || trim(line).ends_with("\t[]");
    });
    std::vector<Sample*> alternatives;
    auto samples = read_records(set, path, quirks, [&](Sample& sample, std::string_view line) {
      const auto fields = fields_of(line, "\t");
      if (fields.size() < 2 || fields[0].empty()) {
        set.error(sample, "defect.no-tab", quote(line));
        return;
      }
      name_images(set, sample, fields[0], alternatives);
      // Lists for multi-scale training add the width and the height.
      if (fields.size() > 2 && !trim(fields[2]).empty() && !parse_number(fields[2]))
        set.error_if_common(sample, "defect.extra-tab", quote(line));
      if (detection) {
        read_regions(set, sample, fields[1]);
        return;
      }
      read_text(set, sample, fields[1], dictionary);
    });
    samples.insert(samples.end(), alternatives.begin(), alternatives.end());
    locate_media(set, path, samples);
  }
}

}  // namespace

Format paddleocr_format() { return {"paddleocr", Medium::image, detect_paddleocr, read_paddleocr}; }

}  // namespace jobmedic::datacheck
