#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/secrets/found.h"

namespace jobmedic::secrets {

// Values that were seen as secrets. They are found again whole, in pieces, and escaped or encoded, in one
// pass whose cost does not depend on their number.
class Known {
 public:
  // Once it is full, the oldest values stay and so do the newest.
  void add(std::string_view value);

  void find(std::string_view text, Found& found) const;

  [[nodiscard]] std::size_t lessons() const { return lessons_; }

 private:
  struct Form {
    std::string text;
    bool base64 = false;
  };

  struct Place {
    std::size_t form = 0;
    std::size_t offset = 0;
  };

  void index(const std::string& value);
  void index(Form form);
  void make_room();
  [[nodiscard]] std::string_view match(std::string_view text, std::size_t at, const Place& place) const;

  std::vector<std::string> values_;
  std::vector<Form> forms_;
  std::unordered_multimap<std::uint64_t, Place> places_;  // by the bytes that start there
  std::vector<std::uint64_t> sieve_;                      // a bit for each hash of a key of places_
  std::size_t bytes_ = 0;
  std::size_t lessons_ = 0;
  bool has_shortest_ = false;
};

}  // namespace jobmedic::secrets
