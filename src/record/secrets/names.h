#pragma once

#include <string_view>

#include "base/text.h"
#include "record/secrets/found.h"

namespace jobmedic::secrets {

// Of a variable, flag or key, however it is spelled: api_key, --api-key, ApiKey, wandb.api.key.
Secrecy secrecy_of(std::string_view name);

inline bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
inline bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
inline bool is_alphanumeric(char c) { return is_letter(c) || is_digit(c); }
inline bool is_name_character(char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; }

// As the names of environment variables are.
inline bool is_in_capitals(std::string_view name) { return std::ranges::none_of(name, is_lower); }

// Whether `word` is among the words of `list`, which are separated by spaces.
bool is_listed(std::string_view word, std::string_view list);

}  // namespace jobmedic::secrets
