#include "logs/log_forms.h"

#include "base/text.h"
#include "record/losses.h"

namespace jobmedic {
namespace {

using Spellings = std::initializer_list<std::string_view>;

bool has_part(std::string_view text, Spellings parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

std::string plain_file_name(std::string_view path) {
  std::string name = lower_case(base_name(path));
  for (const std::string_view packing : {".gz", ".zst"}) {
    if (name.ends_with(packing)) name.resize(name.size() - packing.size());
  }
  return name;
}

std::string_view extension_of(std::string_view name) {
  const auto dot = name.rfind('.');
  return dot == std::string_view::npos ? "" : name.substr(dot + 1);
}

bool counts_steps(std::string_view name) {
  return is_one_of(name, Spellings{"step",
                                   "steps",
                                   "global step",
                                   "globalstep",
                                   "iter",
                                   "iters",
                                   "iteration",
                                   "iterations",
                                   "it",
                                   "batch",
                                   "batch idx",
                                   "batch id",
                                   "update",
                                   "updates",
                                   "num updates",
                                   "train step",
                                   "training step",
                                   "current steps",
                                   "global iter",
                                   "iter num",
                                   "training iteration",
                                   "trainer global step",
                                   "train global step",
                                   "total timesteps",
                                   "time total timesteps",
                                   "round",
                                   "episode",
                                   "步数",
                                   "迭代"});
}

bool tells_of_one_sample(std::string_view name) {
  if (is_one_of(name,
                Spellings{"id",         "uid",         "idx",       "sample",     "example",   "text",
                          "sentence",   "prompt",      "question",  "answer",     "response",  "input",
                          "output",     "completion",  "generated", "generation", "messages",  "instruction",
                          "label",      "labels",      "target",    "pred",       "preds",     "predict",
                          "prediction", "predictions", "predicted", "reference",  "truth",     "ground truth",
                          "gt",         "logits",      "file",      "filename",   "file name", "path",
                          "image",      "img",         "audio",     "x",          "y",         "x0",
                          "x1",         "feature 0",   "feature 1", "y true",     "y pred",    "y hat"}))
    return true;
  const auto space = name.rfind(' ');
  if (space == std::string_view::npos) return false;
  const auto last = name.substr(space + 1);
  if (is_one_of(last, Spellings{"id", "idx", "index"}))
    return has_part(name, {"sample", "example", "image", "item", "row", "user", "doc", "question", "record"});
  return is_one_of(last, Spellings{"text", "label", "prediction"});
}

Column measure_named(std::string_view words) {
  if (has_part(words, {"loss scal"}) || (contains(words, "grad") && contains(words, "norm")) ||
      words == " gnorm ")
    return Column::gauge;
  if (has_part(words, {"loss", "损失", " nll ", "crossentropy", "cross entropy"}) ||
      is_one_of(words, Spellings{" cost ", " avg cost ", " train cost "}))
    return Column::loss;
  if (has_part(words, {" lr ", "learning rate"})) return Column::rate;
  if (has_part(words, {"reward", " rew ", " return ", " returns "})) return Column::reward;
  return has_part(words, {" acc ", "accuracy", " ppl ", "perplexity", " auc ", " f1 "}) ? Column::score
                                                                                        : Column::other;
}

}  // namespace

std::optional<LogForm> form_by_name(std::string_view path) {
  const std::string name = plain_file_name(path);
  const auto extension = extension_of(name);
  if (contains(name, "tfevents"))
    return extension == "profile-empty" ? std::nullopt : std::optional(LogForm::events);
  if (is_one_of(extension, Spellings{"csv", "tsv"})) return LogForm::table;
  if (is_one_of(extension, Spellings{"jsonl", "ndjson", "jsonlines", "json"})) return LogForm::json_lines;
  const bool is_text = is_one_of(extension, Spellings{"log", "txt", "out", "err"}) ||
                       name.starts_with("workerlog.") || name.starts_with("log.txt.") ||
                       (extension.empty() && is_named_for_progress(name));
  return is_text ? std::optional(LogForm::text) : std::nullopt;
}

bool is_named_for_progress(std::string_view path) {
  return has_part(spaced_words(base_name(path)), {"log ", " logs ", " logg", "metric", "history", " loss ",
                                                  " losses ", "progress", "scalars", " stats ", "curve"});
}

bool is_named_for_data(std::string_view path) {
  const std::string words = spaced_words(base_name(path));
  return !has_part(words, {" log ", "metric", "history"}) &&
         has_part(words, {" data ", "dataset", " pred ", " preds ", "predict", "sample", "generat",
                          "completion", "submission", " labels ", "annot", "corpus", "vocab", "manifest"});
}

bool may_be_progress_log(std::string_view name) {
  const auto form = form_by_name(name);
  const auto extension = extension_of(name);
  // A scheduler's output files belong to whoever holds them open.
  if (!form || is_named_for_data(name) || is_one_of(extension, Spellings{"gz", "zst", "out", "err"}))
    return false;
  // Labels and settings come by the thousand under these.
  return !is_one_of(extension, Spellings{"txt", "json"}) || is_named_for_progress(name) ||
         has_part(lower_case(name), {"train", "result", "output", "record"});
}

Column column_named(std::string_view name) {
  const std::string words = spaced_words(trim(name));
  const auto whole = trim(words);
  if (is_one_of(whole, Spellings{"epoch", "epochs", "train epoch", "current epoch", "轮次"}))
    return Column::epoch;
  if (counts_steps(whole)) return Column::step;
  if (is_one_of(whole, Spellings{"fold", "trial", "stage", "phase", "mode", "split", "seed", "run", "model",
                                 "task", "client"}))
    return Column::part;
  if (is_one_of(whole, Spellings{"message", "msg", "@message", "log", "event", "error"}))
    return Column::message;
  if (is_one_of(whole, Spellings{"tag", "metric", "name", "key"})) return Column::tag;
  if (whole == "value") return Column::value;
  if (const Column measure = measure_named(words); measure != Column::other) return measure;
  return tells_of_one_sample(whole) ? Column::sample : Column::other;
}

}  // namespace jobmedic
