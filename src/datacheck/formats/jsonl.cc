// Chat, instruction and plain text for language models: a JSON object on each line, or a .json list of them.

#include <nlohmann/json.hpp>

#include <set>

#include "datacheck/formats/format.h"
#include "datacheck/formats/json.h"
#include "datacheck/formats/lines.h"

namespace jobmedic::datacheck {
namespace {

bool holds_list(const Glimpse& text) {
  const auto start = trim(text.head);
  return start.starts_with('[') &&
         (extension_of(text.path) == "json" || trim(start.substr(1)).starts_with('{'));
}

Claim detect_jsonl(const DataSet& /*set*/, const Survey& survey) {
  const bool has_media = !survey.images.empty() || !survey.sounds.empty();
  return claim_indexes(survey, [&](const Glimpse& text) {
    const auto mentions = [&](std::initializer_list<std::string_view> keys) {
      return std::ranges::any_of(keys, [&](auto key) { return contains(text.head, key); });
    };
    if (mentions({"\"audio_filepath\"", "\"audio_filename\""})) return Fit::none;
    const bool by_name = is_one_of<std::string>(extension_of(text.path), {"jsonl", "ndjson"});
    const bool by_lines = text.most_lines([](auto line) { return line.starts_with("{\""); });
    if (!by_name && !by_lines && !(holds_list(text) && extension_of(text.path) == "json")) return Fit::none;

    if (mentions({"\"messages\":", "\"conversations\":", "\"instruction\":", "\"completion\":"}))
      return Fit::certain;
    if (has_media) return by_name ? Fit::faint : Fit::none;
    const bool has_text =
        mentions({"\"text\":", "\"prompt\":", "\"question\":"}) && !mentions({"\"images\":"});
    return by_name || has_text ? Fit::likely : Fit::none;
  });
}

Count characters_in(const Json& value) {
  if (value.is_primitive()) return count_characters(trim(text_in(value)));
  Count count = 0;
  for (const Json& item : value) count += characters_in(item);
  return count;
}

// The library's hash of a list or an object often collides where small numbers differ.
std::uint64_t hash_of(const Json& value) {
  if (value.is_primitive()) return std::hash<Json>{}(value);
  std::uint64_t hash = value.size();
  for (const Json& item : value) hash = mix(hash, hash_of(item));
  return hash;
}

bool may_hold_text(const Json& value) { return value.is_string() || value.is_structured(); }

class FileReader {
 public:
  explicit FileReader(DataSet& set) : set_(&set) {}

  void read(Sample& sample, const Json& record) {
    sample.size = static_cast<double>(characters_in(record));
    sample.content = hash_of(record);
    compare_types(sample, record);
    const auto turns = first_key(record, {"messages", "conversations"});
    const auto answer = first_key(record, {"output", "completion", "response", "chosen", "answer", "text"});
    if (!turns.empty() && (!member(record, turns).is_null() || answer.empty())) {
      read_turns(sample, record, turns, !answer.empty());
    } else if (!answer.empty()) {
      read_answer(sample, record, answer);
    } else if (record.contains("instruction") && sample.split != Split::test) {
      set_->error(sample, "defect.missing-key", quote("output"));
    } else {
      strangers_.push_back(&sample);
      return;
    }
    ++known_;
  }

  // A file that has keys of its own throughout is for a loader that we do not know.
  void finish() {
    if (known_ < std::ssize(strangers_)) set_->warning(*strangers_.front(), "defect.unknown-keys");
    for (Sample* sample : strangers_) {
      sample->teaches = known_ < std::ssize(strangers_);
      if (!sample->teaches) set_->error(*sample, "defect.odd-record");
    }
    for (const auto& [key, prompts] : prompts_) {
      if (prompts.present < prompts.absent.size()) continue;
      for (Sample* sample : prompts.absent)
        set_->error(*sample, "defect.odd-record", quote("instruction, prompt"));
    }
  }

 private:
  struct Prompts {
    std::size_t present = 0;
    std::vector<Sample*> absent;
  };

  // Arrow gives each column one type.
  void compare_types(Sample& sample, const Json& record) {
    for (const auto& [key, field] : record.get_ref<const Json::object_t&>()) {
      const std::string_view type = field.is_binary() ? "number" : field.type_name();
      if (!field.is_null() && types_.try_emplace(key, type).first->second != type &&
          drifting_.insert(key).second)
        set_->warning(sample, "defect.type-drift", quote(key));
    }
  }

  void read_answer(Sample& sample, const Json& record, std::string_view key) {
    const Json& answer = member(record, key);
    const bool scalar = !may_hold_text(answer) && !answer.is_null();
    sample.teaches = characters_in(answer) > 0 || scalar || has_items(answer);
    for (const std::string_view prompt : {"instruction", "prompt"}) {
      if (record.contains(prompt) && !may_hold_text(member(record, prompt)))
        set_->error(sample, "defect.not-text", quote(prompt));
    }
    Prompts& prompts = prompts_[std::string(key)];
    if (record.contains("instruction") || record.contains("prompt")) {
      ++prompts.present;
    } else {
      prompts.absent.push_back(&sample);
    }
    if (sample.split == Split::test) return;
    if (answer.is_null() || (scalar && key != "answer")) {
      set_->error(sample, "defect.not-text", quote(key));
    } else if (!sample.teaches && key == "text") {
      // Corpora such as WikiText keep their blank lines.
      set_->warning(sample, "defect.empty-text");
    } else if (!sample.teaches) {
      set_->error_if_common(sample, "defect.empty-answer");
    }
  }

  // Returns whether it is the model's turn.
  bool read_turn(Sample& sample, const Json& turn) {
    const Json& speaker = member(turn, turn.contains("role") ? "role" : "from");
    if (!speaker.is_string()) {
      set_->error(sample, "defect.missing-key", quote("role"));
      return true;
    }
    const auto role = lower_case(text_in(speaker));
    const bool answers = is_one_of<std::string_view>(
        role, {"assistant", "gpt", "model", "bot", "chatgpt", "bing", "bard", "function_call", "tool_call"});
    const bool asks =
        is_one_of<std::string_view>(role, {"user", "human", "system", "developer", "tool", "function",
                                           "observation", "ipython", "tool_response", "function_response"});
    if (!answers && !asks) set_->error_if_common(sample, "defect.unknown-role", quote(text_in(speaker)));
    set_->count_class(role);

    const auto content = first_key(turn, {"content", "value"});
    const Json& tool_calls = member(turn, "tool_calls");
    const bool calls =
        has_items(tool_calls) || !member(turn, "function_call").is_null() || characters_in(tool_calls) > 0;
    if (calls) {
      sample.teaches = true;
      return answers;
    }
    if (content.empty()) {
      set_->error(sample, "defect.missing-key", quote("content"));
    } else if (!may_hold_text(member(turn, content))) {
      set_->error(sample, "defect.not-text", quote(role + ": " + std::string(content)));
    } else if (answers && characters_in(member(turn, content)) == 0) {
      set_->error_if_common(sample, "defect.empty-answer");
    } else if (answers) {
      sample.teaches = true;
    }
    return answers;
  }

  void read_turns(Sample& sample, const Json& record, std::string_view key, bool answered_elsewhere) {
    const Json& turns = member(record, key);
    if (!turns.is_array()) {
      set_->error(sample, "defect.not-a-list", quote(key));
      return;
    }
    // Some sets leave the roles to the order of the turns.
    const bool bare = !turns.empty() && std::ranges::all_of(items_in(turns), &Json::is_string);
    sample.teaches = answered_elsewhere || bare;
    if (bare) {
      set_->warning(sample, "defect.unknown-keys");
      return;
    }
    bool answered = answered_elsewhere;
    for (const Json& turn : turns) answered = read_turn(sample, turn) || answered;
    if (!answered && sample.split != Split::test) set_->error_if_common(sample, "defect.no-answer");
  }

  DataSet* set_;
  Count known_ = 0;
  std::vector<Sample*> strangers_;
  std::map<std::string, Prompts> prompts_;  // by the answer's key
  std::map<std::string, std::string_view> types_;
  std::set<std::string> drifting_;
};

void read_jsonl(DataSet& set, const Survey& survey, const Words& claimed) {
  const Words lists = survey.texts_where(holds_list);
  for (const auto& path : claimed) {
    FileReader reader(set);
    if (std::ranges::binary_search(lists, path)) {
      if (extension_of(path) != "json") set.error({path, 1}, "defect.json-list");
      const Split split = set.split_named_by(path);
      stream_json(set, path, [&](std::string_view /*list*/, const Json& record, Count line) {
        Sample& sample = set.add({.label = path, .line = line, .split = split});
        if (!record.is_object()) {
          set.error(sample, "defect.not-an-object");
          return;
        }
        reader.read(sample, record);
      });
    } else {
      read_records(set, path, {.bom = {"detail.bom-json"}}, [&](Sample& sample, std::string_view line) {
        if (const auto record = parse_record(set, sample, line)) reader.read(sample, *record);
      });
    }
    reader.finish();
  }
}

}  // namespace

Format jsonl_format() { return {"jsonl", Medium::none, detect_jsonl, read_jsonl}; }

}  // namespace jobmedic::datacheck
