#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace jobmedic {

// "SIGKILL", or "signal 40" for one without a name.
std::string signal_name(int signal);

// Reads "9", "SIGKILL", "Killed" or "已杀死": the ways that shells and launchers report a signal.
std::optional<int> parse_signal(std::string_view text);

// SIGTERM, SIGINT, SIGHUP or SIGQUIT.
bool is_request_to_end(int signal);

}  // namespace jobmedic
