#include "record/event_mask.h"

#include "record/event_fields.h"

namespace jobmedic {
namespace {

// Our own ids and file names. A password that happens to be such a word must not change the diagnosis.
bool is_our_vocabulary(std::string_view key) {
  return is_one_of<std::string_view>(key,
                                     {"id", "run", "version", "cause", "rule", "what", "remedy", "source"});
}

class Masker {
 public:
  explicit Masker(SecretMask& mask) : mask_(&mask) {}

  [[nodiscard]] bool changed() const { return changed_; }

  template <class T>
  void walk(T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      replace(value, mask_->mask_text(value));
    } else if constexpr (requires { fields(value, [](const char*, auto&) {}); }) {
      fields(value, [this](const char* key, auto& field) { this->walk_field(key, field); });
    } else if constexpr (requires { value.has_value(); }) {
      if (value) walk(*value);
    } else if constexpr (requires { value.second; }) {
      walk(value.second);
    } else if constexpr (requires { value.begin(); }) {
      for (auto&& item : value) walk(item);
    }
  }

 private:
  template <class T>
  void walk_field(const char* key, T& field) {
    if constexpr (std::is_same_v<T, Words>) {
      if (std::string_view(key) == "command") replace(field, mask_->mask_command(field));
    } else if constexpr (std::is_same_v<T, std::string>) {
      if (field.empty() || is_our_vocabulary(key)) return;
    }
    walk(field);
  }

  template <class T>
  void replace(T& value, T masked) {
    if (masked == value) return;
    value = std::move(masked);
    changed_ = true;
  }

  SecretMask* mask_;
  bool changed_ = false;
};

}  // namespace

bool mask_event(Event& event, SecretMask& mask) {
  Masker masker(mask);
  std::visit([&](auto& value) { masker.walk(value); }, event);
  return masker.changed();
}

bool mask_timeline(Timeline& timeline, SecretMask& mask) {
  Timeline masked;
  masked.abandoned = timeline.abandoned;
  bool changed = false;
  timeline.for_each_event([&](Event event) {
    changed = mask_event(event, mask) || changed;
    masked.apply(std::move(event));
  });
  if (changed) timeline = std::move(masked);
  return changed;
}

}  // namespace jobmedic
