#pragma once

#include <string>
#include <string_view>

#include "base/text.h"
#include "record/secrets/found.h"
#include "record/secrets/known.h"

namespace jobmedic {

// Whether a variable, flag or key of this name holds a credential. "max_tokens" and "eos_token" do not.
bool names_a_secret(std::string_view name);

// Removes credentials from text. It remembers the values that it finds in the environment, in arguments and
// in lines of output, so they are also masked where they stand bare.
class SecretMask {
 public:
  void learn_variable(std::string_view name, std::string_view value);
  void learn_own_environment();

  // For consecutive lines, of which only some will be shown.
  void learn_line(std::string_view line);

  [[nodiscard]] Words mask_command(const Words& command);
  [[nodiscard]] std::string mask_text(std::string text) const;

  // Like mask_text for consecutive lines, in which a value may stand below its name.
  [[nodiscard]] std::string mask_line(std::string line);

  // Masks only remembered values, for text that was masked before they were known.
  [[nodiscard]] std::string mask_known(std::string text) const;

  // Rises with each value that is remembered.
  [[nodiscard]] std::size_t lessons() const { return known_.lessons(); }

 private:
  void remember(const secrets::Found& found);
  secrets::Found read_line(std::string_view line);

  secrets::Known known_;
  secrets::Sequel sequel_;
};

}  // namespace jobmedic
