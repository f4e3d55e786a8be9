// PPASR's and NeMo's manifests: a JSON object for each clip, with its path, duration and transcript.

#include <nlohmann/json.hpp>

#include "datacheck/formats/format.h"
#include "datacheck/formats/json.h"
#include "datacheck/formats/lines.h"
#include "datacheck/formats/locate.h"

namespace jobmedic::datacheck {
namespace {

Claim detect_audio_manifest(const DataSet& /*set*/, const Survey& survey) {
  return claim_indexes(survey, [](const Glimpse& text) {
    if (contains(text.head, "\"audio_filepath\"") || contains(text.head, "\"audio_filename\""))
      return Fit::certain;
    const bool named = contains(lower_case(base_name(text.path)), "manifest");
    if (contains(text.head, "audio_filepath") && trim(text.head).starts_with('{')) return Fit::likely;
    return named && (text.head.empty() || contains(text.head, "\"duration\"")) ? Fit::faint : Fit::none;
  });
}

// Nothing if it is absent or null, or once a bad one is reported.
std::optional<double> seconds_in(DataSet& set, Sample& sample, const Json& record, const char* key) {
  const Json& value = member(record, key);
  if (is_finite(value) && value.get<double>() >= 0) return value.get<double>();
  if (!value.is_null()) set.error(sample, "defect.bad-seconds", quote(key));
  return std::nullopt;
}

void read_clip(DataSet& set, Sample& sample, const Json& record) {
  if (member(record, "duration").is_null()) {
    set.error(sample, "defect.missing-key", quote("duration"));
    return;
  }
  auto duration = seconds_in(set, sample, record, "duration");
  auto start = seconds_in(set, sample, record, "offset");
  if (const auto end = seconds_in(set, sample, record, "end_time")) {
    start = seconds_in(set, sample, record, "start_time").value_or(0);
    duration = *end - *start;
  }
  if (!duration) return;
  if (*duration <= 0) {
    set.error(sample, "defect.bad-seconds", quote(figure(*duration) + " s"));
    return;
  }
  sample.clip = {start, *duration};
}

void read_transcript(DataSet& set, Sample& sample, const Json& record) {
  const auto key = first_key(record, {"text", "normalized_text"});
  if (key.empty()) {
    // Manifests for speakers, diarisation and enhancement have other targets.
    sample.teaches =
        !first_key(record, {"text_filepath", "label", "rttm_filepath", "target_filepath", "answer"}).empty();
    if (const Json& label = member(record, "label"); label.is_string()) set.count_class(text_in(label));
    if (!sample.teaches && sample.split != Split::test)
      set.error(sample, "defect.missing-key", quote("text"));
    return;
  }
  const Json& text = member(record, key);
  if (!text.is_string() && !text.is_array()) {
    set.error(sample, "defect.not-text", quote(key));
    return;
  }
  sample.characters = count_characters(trim(text_in(text)));
  sample.teaches = sample.characters > 0 || has_items(text) || record.contains("label");
  const bool is_noise = contains(lower_case(base_name(sample.label)), "noise");
  if (!sample.teaches && !is_noise && sample.split != Split::test)
    set.error_if_common(sample, "defect.empty-text");
}

void read_manifest(DataSet& set, const std::string& path) {
  const Quirks quirks{
      .bom = {"detail.bom-json"}, .blank_line = {"detail.blank-manifest"}, .blank_within = Severity::error};
  std::deque<Sample> transcripts;
  bool tarred = false;
  const auto samples = read_records(set, path, quirks, [&](Sample& sample, std::string_view line) {
    const auto record = parse_record(set, sample, line);
    if (!record) return;
    const Json& audio =
        member(*record, record->contains("audio_filename") ? "audio_filename" : "audio_filepath");
    // A list has a file for each channel.
    const auto name = text_in(items_in(audio).empty() ? audio : audio.front());
    if (name.empty()) {
      set.error(sample, "defect.missing-key", quote("audio_filepath"));
    } else if (record->contains("shard_id")) {
      tarred = true;
      ++set.unchecked;
    } else {
      sample.media = name;
    }
    read_clip(set, sample, *record);
    read_transcript(set, sample, *record);
    if (const Json& file = member(*record, "text_filepath"); file.is_string() && !record->contains("text"))
      transcripts.push_back({.media = file.get<std::string>(), .line = sample.line});
  });
  locate_media(set, path, samples);
  if (tarred) set.warning(path, "defect.unchecked", quote("tar"));

  std::vector<Sample*> named;
  named.reserve(transcripts.size());
  for (auto& transcript : transcripts) named.push_back(&transcript);
  locate_media(set, path, named);
  for (const auto& transcript : transcripts) {
    Sample& sample = **std::ranges::lower_bound(samples, transcript.line, {}, &Sample::line);
    set.sources.push_back(transcript.media);
    read_lines(set, {sample, transcript.media}, {},
               [&](std::string_view text, Count) { sample.characters += count_characters(text); });
  }
}

void read_audio_manifest(DataSet& set, const Survey& /*survey*/, const Words& claimed) {
  for (const auto& path : claimed) read_manifest(set, path);
}

}  // namespace

Format audio_manifest_format() {
  return {"audio-manifest", Medium::audio, detect_audio_manifest, read_audio_manifest};
}

}  // namespace jobmedic::datacheck
