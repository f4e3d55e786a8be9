#include "catalogue/known_objects.h"

#include "catalogue/frame_pattern.h"
#include "catalogue/rule_table.h"

namespace jobmedic {
namespace {

struct KnownObjects {
  struct OffsetReader {
    Words paths;
    Words signs;
  };

  Words native_holders;
  std::vector<OffsetReader> offset_readers{};
};

KnownObjects load_known_objects() {
  using namespace rule_table;
  const toml::table file = parse_knowledge("objects.toml");
  allow_only(file, {"native_holders", "offset_reader"});
  KnownObjects known{text_list(file, "native_holders")};
  const toml::array* readers = file["offset_reader"].as_array();
  if (readers == nullptr) reject(file, "write `offset_reader` with two brackets");
  for (const auto& node : *readers)
    known.offset_readers.push_back({text_list(as_table(node), "paths"), text_list(as_table(node), "signs")});
  return known;
}

const KnownObjects& known_objects() {
  static const KnownObjects kKnown = load_known_objects();
  return kKnown;
}

}  // namespace

bool holds_native_memory(std::string_view type) { return fits_any(type, known_objects().native_holders); }

bool reads_by_offset(std::string_view path, const Traceback& error) {
  return std::ranges::any_of(known_objects().offset_readers, [&](const KnownObjects::OffsetReader& reader) {
    const auto is_sign = [&](const Frame& frame) { return fits_any(frame.file, reader.signs); };
    return fits_any(lower_case(path), reader.paths) &&
           (fits_any(error.type, reader.signs) || std::ranges::any_of(error.frames, is_sign));
  });
}

}  // namespace jobmedic
