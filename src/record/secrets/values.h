#pragma once

// What a value looks like, and where it ends.

#include <optional>
#include <string_view>

#include "record/secrets/found.h"

namespace re2 {
class RE2;
}

namespace jobmedic::secrets {

// The length of the match at the start of `text`.
std::optional<std::size_t> match_start(const re2::RE2& pattern, std::string_view text);

// Removes that match from `text`, if there is one.
bool skip(const re2::RE2& pattern, std::string_view& text);

std::string_view skip_spaces(std::string_view text);

// "university", "Mary"
bool is_plain_word(std::string_view value);

// That, or several words.
bool is_plain_text(std::string_view value);

// "ResNet50Backbone"
bool is_camel_case(std::string_view value);

// Whether it holds a stretch of letters and digits that no one would have as a name.
bool looks_random(std::string_view value, std::size_t shortest_stretch);

// Adds the value, if it can be the secret of a name that says this much.
void consider(std::string_view value, Secrecy secrecy, Found& found);

// For a value that only stands near such a name, and so must look like a secret whatever the name.
void consider_loosely(std::string_view value, Secrecy secrecy, Found& found);

// The length of the quotation mark that starts `text`, with any backslashes before it; or 0.
std::size_t quote_length(std::string_view text);

// Takes a string in quotes off the start of `text`, and returns what is between them. If it is cut short,
// that is all that is left.
std::optional<std::string_view> take_quoted(std::string_view& text);

// The same for text that began inside quotes of this kind.
std::string_view take_until_quote(std::string_view& text, std::string_view quote);

// Takes a word off the start of `text`, without the punctuation that closes what it stands in.
std::string_view take_bare(std::string_view& text);

// Whichever of the two stands there.
std::string_view take_value(std::string_view& text);

// Takes a table's cell and the bar that ends it.
std::string_view take_cell(std::string_view& text);
bool skip_bar(std::string_view& text);

// Takes `"value":` or `value=`, the second half of a pair.
bool skip_value_key(std::string_view& text);

std::size_t indentation_of(std::string_view line);

}  // namespace jobmedic::secrets
