#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "record/codec.h"

namespace jobmedic {
namespace {

using Json = nlohmann::json;

void expect_nothing_lost(const std::string& line) {
  const auto event = decode(line);
  const auto kept = (event ? Json::parse(encode(*event)) : Json::object()).flatten();
  const auto stored = Json::parse(line).flatten();
  for (const auto& [key, value] : stored.items()) EXPECT_EQ(kept.value(key, Json()), value) << key << line;
}

TEST(StoredRecords, EveryValueOfEveryEventIsStillRead) {
  int events = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(RECORDS)) {
    if (entry.path().filename() != "events.jsonl") continue;
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line); ++events) expect_nothing_lost(line);
  }
  EXPECT_GT(events, 0);
}

}  // namespace
}  // namespace jobmedic
