#include "record/codec.h"

#include <nlohmann/json.hpp>

#include <type_traits>

#include "base/error.h"
#include "record/enum_names.h"
#include "record/event_fields.h"
#include "record/event_kinds.h"

namespace jobmedic {
namespace {

using Json = nlohmann::ordered_json;

template <class T, template <class...> class Template>
constexpr bool kIs = false;
template <template <class...> class Template, class... Parameters>
constexpr bool kIs<Template<Parameters...>, Template> = true;

template <class T>
concept Record = requires(T value) { fields(value, [](const char*, auto&) {}); };

template <class T>
Json pack(T& value);

template <Record T>
void pack_fields(T& value, Json& object) {
  fields(value, [&]<class Field>(const char* key, Field& field) {
    if constexpr (kIs<Field, std::optional>) {
      if (field) object[key] = pack(*field);
    } else {
      object[key] = pack(field);
    }
  });
}

template <class T>
Json pack(T& value) {
  if constexpr (std::is_same_v<T, Millis>) {
    return value.count();
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (kIs<T, std::vector>) {
    Json list = Json::array();
    for (auto& item : value) list.push_back(pack(item));
    return list;
  } else if constexpr (Record<T>) {
    Json object = Json::object();
    pack_fields(value, object);
    return object;
  } else {
    return value;
  }
}

// A record may come from anyone. Its numbers are held to what a run could reach, so that judging can add and
// scale them without overflow.
constexpr Count kLongestTime = Count{1} << 42U;  // 139 years
constexpr Count kLargestInt = Count{1} << 30U;
template <class Owner>
constexpr Count kLargestIn = Count{1} << (std::is_same_v<Owner, Volume> || std::is_same_v<Owner, Step> ||
                                                  std::is_same_v<Owner, Rlimits>
                                              ? 60U
                                              : 50U);

Count whole_number(const Json& json) {
  if (!json.is_number_integer()) throw Error("not a whole number");
  return json.get<Count>();
}

template <class T>
void unpack(const Json& json, T& value, Count largest = 0) {
  if constexpr (std::is_same_v<T, Millis>) {
    value = Millis(std::clamp(whole_number(json), -kLongestTime, kLongestTime));
  } else if constexpr (std::is_same_v<T, int>) {
    value = static_cast<int>(std::clamp(whole_number(json), -kLargestInt, kLargestInt));
  } else if constexpr (std::is_same_v<T, Count>) {
    value = std::clamp(whole_number(json), -kLargestInt, largest);
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    value = static_cast<T>(whole_number(json));
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = printable(json.get_ref<const std::string&>());
  } else if constexpr (kIs<T, std::map>) {
    for (const auto& [key, item] : json.items()) unpack(item, value[printable(key)]);
  } else if constexpr (std::is_enum_v<T>) {
    const auto parsed = parse_name<T>(json.get<std::string>());
    if (!parsed) throw Error("unknown name");
    value = *parsed;
  } else if constexpr (kIs<T, std::optional>) {
    unpack(json, value.emplace(), largest);
  } else if constexpr (kIs<T, std::vector>) {
    for (const auto& item : json) unpack(item, value.emplace_back(), largest);
  } else if constexpr (Record<T>) {
    fields(value, [&](const char* key, auto& field) {
      if (const auto found = json.find(key); found != json.end()) unpack(*found, field, kLargestIn<T>);
    });
  } else {
    json.get_to(value);
  }
}

std::optional<Event> blank_event(std::string_view name) {
  std::optional<Event> event;
  for_each_kind([&]<class Kind>(const Kind& kind) {
    if (kind.name == name) event.emplace(typename Kind::Type{});
  });
  return event;
}

}  // namespace

std::string encode(const Event& event) {
  Json object;
  const auto pack_event = [&]<class E>(E& value) {
    object["kind"] = kind_of<E>().name;
    pack_fields(value, object);
  };
  // NOLINTNEXTLINE(*-const-cast): `fields` is shared with reading; packing changes nothing.
  std::visit(pack_event, const_cast<Event&>(event));
  return object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::optional<Event> decode(std::string_view line) {
  try {
    const auto object = Json::parse(line);
    auto event = blank_event(object.at("kind").get<std::string>());
    if (event) std::visit([&](auto& value) { unpack(object, value); }, *event);
    return event;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace jobmedic
