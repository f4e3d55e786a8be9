#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace jobmedic {

inline constexpr std::string_view kMask = "***";

// Whether a variable, flag or key of this name holds a credential. "max_tokens" and "eos_token" do not.
bool names_a_secret(std::string_view name);

// Removes credentials from text on its way into a record. It remembers the values that it finds in
// arguments and the environment, so they are also masked where the job prints them bare.
class SecretMask {
 public:
  void learn_variable(std::string_view name, std::string_view value);

  [[nodiscard]] Words mask_command(const Words& command);
  [[nodiscard]] std::string mask_text(std::string text) const;

  // Like mask_text for consecutive lines, which may hold a private key.
  [[nodiscard]] std::string mask_line(std::string line);

 private:
  void remember(std::string_view value);

  Words known_;
  bool in_private_key_ = false;
};

}  // namespace jobmedic
