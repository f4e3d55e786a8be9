#include <unistd.h>

#include "base/error.h"
#include "catalogue/catalogue.h"
#include "cli/commands.h"
#include "present/json.h"
#include "present/terminal.h"

namespace jobmedic {
namespace {

std::string suggestion(const std::string& id) {
  std::string similar;
  for (const auto& cause : Catalogue::built_in().causes()) {
    if (!id.empty() && contains(cause.id, lower_case(id)))
      similar += (similar.empty() ? "" : ", ") + cause.id;
  }
  return similar.empty() ? "`jobmedic causes` lists them all" : "did you mean: " + similar;
}

}  // namespace

int causes_command(const std::optional<std::string>& id, bool json) {
  const Catalogue& catalogue = Catalogue::built_in();
  const Style style = Style::of(STDOUT_FILENO);
  if (!id) {
    print(json ? causes_json(catalogue.causes()) : render_causes(catalogue.causes(), style));
  } else if (const Cause* cause = catalogue.find_cause(*id)) {
    print(json ? causes_json({cause, 1}) : render_cause(*cause, style));
  } else {
    throw Error("no cause is called `" + *id + "`; " + suggestion(*id));
  }
  return kNothingWrong;
}

}  // namespace jobmedic
