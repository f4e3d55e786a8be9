#include "record/secrets/names.h"

namespace jobmedic::secrets {
namespace {

constexpr std::size_t kLongestName = 120;

// The word before "token" or "key".
constexpr std::string_view kOfAModel =
    "bos eos pad unk sep cls mask per next first last image img video audio vision special start end stop "
    "blank sos eot eod eol boi eoi new max min num n class query prompt placeholder decoder prefix suffix "
    "middle padding unknown delimiter delimeter instance ms sec patch lang";
constexpr std::string_view kOfAService =
    "hf hub huggingface api access auth oauth bearer refresh session security secret private personal "
    "github gh gitlab git ci job slack telegram wandb vault registry deploy upload pypi npm databricks sas";
constexpr std::string_view kOfACredential =
    "api access secret private priv auth app account license licence subscription client encryption signing "
    "master shared admin service wandb openai anthropic azure aws oss comet swanlab dashscope kaggle";
constexpr std::string_view kOfData =
    "sort cache primary foreign partition metric monitor label input output text image data state dict group "
    "object file s3 hash public pub host idempotency prng rng random missing unexpected sample";

// As in API_KEY_FILE, which says something about a secret and does not hold it.
constexpr std::string_view kAboutIt =
    "file path dir folder name id ids url uri env var type len length size count index idx str stdin hash py "
    "json txt yaml yml pem";

// Lower case, with one space between words, and without a number at the end.
std::string words_of(std::string_view name) {
  std::string words;
  char previous = ' ';
  for (const char c : name) {
    const bool breaks = !is_alphanumeric(c) || (is_upper(c) && is_lower(previous));
    if (breaks && !words.empty() && words.back() != ' ') words.push_back(' ');
    if (is_alphanumeric(c)) words.push_back(lower_case(c));
    previous = c;
  }
  return words.erase(words.find_last_not_of(" 0123456789") + 1);
}

// Two letters of each telling word. It rules out most other words at little cost.
bool may_hold_stem(std::string_view name) {
  const auto telling = [](char first, char second) {
    switch (lower_case(first)) {
      case 'k': return lower_case(second) == 'e' || lower_case(second) == 'i';  // key, token, cookie
      case 'p': return lower_case(second) == 'a' || lower_case(second) == 'w';  // pass, pat, pwd
      case 'c': return lower_case(second) == 'r';                               // secret, credential
      case 'a': return lower_case(second) == 'u' || lower_case(second) == 'k';  // auth, ak
      case 's': return lower_case(second) == 'i' || lower_case(second) == 'k';  // sig, session, sk
      default: return false;
    }
  };
  return std::ranges::adjacent_find(name, telling) != name.end();
}

std::string_view take_last(std::string_view& words) {
  const auto start = words.rfind(' ') + 1;
  const auto last = words.substr(start);
  words = words.substr(0, start > 0 ? start - 1 : 0);
  return last;
}

Secrecy of_token(std::string_view before) {
  if (is_listed(before, kOfAService)) return Secrecy::certain;
  // "bot" begins a text, but also runs a chat.
  if (before == "bot") return Secrecy::doubtful;
  return is_listed(before, kOfAModel) ? Secrecy::none : Secrecy::likely;
}

Secrecy of_key(std::string_view before) {
  if (is_listed(before, kOfACredential)) return Secrecy::certain;
  return is_listed(before, kOfData) ? Secrecy::none : Secrecy::doubtful;
}

Secrecy of_ending(std::string_view words) {
  std::string_view last = take_last(words);
  const std::string_view before = take_last(words);
  if (last == "tokens") return is_listed(before, kOfAService) ? Secrecy::likely : Secrecy::none;
  if (last == "keys" && !is_listed(before, kOfACredential)) return Secrecy::none;
  if (is_listed(last, "keys apikeys secrets passwords cookies credentials creds")) last.remove_suffix(1);
  for (const std::string_view stem : {"password", "passwd", "passphrase", "secret"}) {
    if (last.ends_with(stem)) return Secrecy::phrase;
  }
  // The words may also be run together, as in apikey.
  const auto qualifier = [&](std::string_view stem) {
    return last == stem ? before : last.substr(0, last.size() - stem.size());
  };
  if (last.ends_with("token")) return of_token(qualifier("token"));
  if (last.ends_with("key")) return last.ends_with("apikey") ? Secrecy::certain : of_key(qualifier("key"));
  if (is_listed(last, "authorization requirepass masterauth storepass keypass")) return Secrecy::certain;
  if (last == "pass" && is_listed(before, "forward backward first second single low high band per"))
    return Secrecy::none;
  if (is_listed(last, "pass pwd auth credential cred cookie")) return Secrecy::likely;
  if (!before.empty() && is_listed(last, "pw pat")) return Secrecy::likely;
  if (last == "id" && before == "key" && words.ends_with("access")) return Secrecy::certain;
  const bool session = last == "sessionid" || (last == "id" && before == "session");
  return session || is_listed(last, "sig signature ak sk") ? Secrecy::doubtful : Secrecy::none;
}

}  // namespace

bool is_listed(std::string_view word, std::string_view list) {
  for (auto at = word.empty() ? std::string_view::npos : list.find(word); at != std::string_view::npos;
       at = list.find(word, at + 1)) {
    const auto end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

Secrecy secrecy_of(std::string_view name) {
  if (name.size() > kLongestName || !may_hold_stem(name)) return Secrecy::none;
  const std::string all = words_of(name);
  std::string_view words = all;
  const Secrecy secrecy = of_ending(words);
  if (secrecy == Secrecy::likely && is_in_capitals(name) && words.ends_with(" token"))
    return Secrecy::certain;
  if (secrecy != Secrecy::none || is_listed(take_last(words), kAboutIt)) return secrecy;
  // API_KEY_PROD, SECRET_KEY_BASE
  return of_ending(words) >= Secrecy::certain ? Secrecy::doubtful : Secrecy::none;
}

}  // namespace jobmedic::secrets
