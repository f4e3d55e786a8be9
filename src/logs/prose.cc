#include "logs/prose.h"

#include <re2/re2.h>

#include <ranges>
#include <string>

#include "base/regex.h"
#include "base/text.h"

namespace jobmedic {
namespace {

constexpr std::size_t kLongestBlock = 12;  // lines of data under one heading

constexpr const char* kDataWord =
    R"((?:\b(?:samples?|prompts?|generat(?:ed|ions?)|completions?|responses?|repl(?:y|ies)|answers?|captions?|)"
    R"(transcri\w+|translations?|pred(?:ictions?|icted|s)?|refs?|references?|hyps?|hypothes[ie]s|targets?|)"
    R"(src|tgt|source|decoded|texts?|sentences?|utt\w*|inputs?|labels?|reviews?|query|tweet|story|gold|)"
    R"(user|assistant|human|bot|speaker|customer|agent|instruction|chosen|rejected|(?:model|sample) output)\b|)"
    R"(样本|样例|示例|生成|识别结果|转写|转录|预测|译文|原文|输入|回答|回复|文本|用户|助手|客服|评论|标签|字幕))";

// A logger's stamp, a table's row, a record with fields, a subtitle, or a string in quotes.
bool has_machine_form(std::string_view line) {
  static const RE2 kForm(
      R"(^\W{0,2}(?:\d{2,4}[-/]\d\d[-/]\d\d|\d\d?:\d\d[:.]\d\d)|^\[\s*\d[^\]]*\]|^[{|]|^[\[(]["'{]|^["'“].*["'”],?$|)"
      R"(\S\t+\S| \| .* \| |^[\w.-]+,[^\s,]|,[\w.-]+$|["']\w+["']: ?["'\[]|\w=["'][^"']* |-->|<\|\w+\|>|</?s>|)"
      R"(^[A-Za-z]*[\d_-]{4,}\w*:? |^[A-Z]-\d+\s|^[QA]\d*[:：])");
  return holds(line, kForm);
}

// "Generated samples:" or "=== predictions ===", with the data on the lines below.
bool heads_data(std::string_view line) {
  static const RE2 kHeading(std::string(R"((?i)^(?:[-=*#\[ ]*(?:\w+ ){0,3}|\p{Han}{0,4}))") + kDataWord +
                            R"([^:：,，.。]{0,24}(?:[:：\]]|[-=*#]{2,})$)");
  return holds(line, kHeading);
}

bool ends_block(std::string_view line) {
  static const RE2 kProgress(R"((?i)^```|\b(?:step|epoch|iter\w*|loss)\W{1,3}\d|\d/\d|^Traceback )");
  return holds(line, kProgress);
}

}  // namespace

bool is_labelled_as_data(std::string_view line) {
  static const RE2 kLabel(std::string(R"((?i)^(?:(?:[^:：,，。]{0,24}[\s\[|>#*_-])?|\p{Han}{0,4}))") +
                          kDataWord +
                          R"((?:[ _]\w+|\p{Han}{1,3})?[\s#\[(]*[\d/]*[\])]?\s*(?:[:：\]]|=>|->)|)"
                          R"(^(?:output|summary|result|example|question|输出)[ #\[]*\d+\]?[:：])");
  return holds(line, kLabel);
}

bool is_job_text(std::string_view line, std::string_view output) {
  line = trim(line);
  if (has_machine_form(line) || is_labelled_as_data(line)) return true;
  const auto lines = split(output, '\n');
  for (const auto earlier :
       lines | std::views::reverse | std::views::drop(1) | std::views::take(kLongestBlock)) {
    if (heads_data(trim(earlier))) return true;
    if (ends_block(earlier)) break;
  }
  return false;
}

}  // namespace jobmedic
