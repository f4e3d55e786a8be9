#include "stacks/objects/locals.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <ranges>

#include "base/regex.h"
#include "record/secrets.h"
#include "stacks/objects/arrays.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostTellingFrames = 3;
constexpr std::size_t kMostVariables = 200;
constexpr std::size_t kMostOfAKind = 3;
constexpr std::size_t kMostInside = 8;
constexpr Count kLongestPathValue = 300;
constexpr Count kNotableLength = 100;

struct Value {
  ValueKind kind;
  std::string text;
};

// Python's own path types keep their parts, under a name that changes with the release.
std::string text_of_path(ObjectReader& reader, const Object& path) {
  if (const auto whole = reader.attribute(path, "_str")) return reader.text(*whole);
  auto parts = reader.attribute(path, "_raw_paths");
  if (!parts) parts = reader.attribute(path, "_parts");
  std::filesystem::path joined;
  for (const Reference& item : parts ? reader.items(*parts, kMostVariables).items : References{}) {
    if (const auto part = reader.at(item.target)) joined /= reader.text(*part);
  }
  return joined;
}

// That of an open file or an image, through its buffers.
std::string name_of_file(ObjectReader& reader, Object file) {
  for (const char* layer : {"buffer", "raw"}) file = reader.attribute(file, layer).value_or(file);
  const auto name = reader.attribute(file, file.type->base.starts_with("_io.") ? "name" : "filename");
  return name ? reader.text(*name) : "";
}

std::optional<Value> describe_value(ObjectReader& reader, std::string_view name, const Object& object) {
  if (const auto number = reader.small_number(object))
    return Value{ValueKind::number, std::to_string(*number)};
  if (const auto array = read_array(reader, object); array && array->has_shape && !array->shape.empty())
    return Value{ValueKind::shape, array->describe()};
  const std::string& type = object.type->name;
  const Count length = reader.length(object);
  std::string path = length <= kLongestPathValue ? reader.text(object) : "";
  if (!looks_like_path(name, path)) path.clear();
  if (type.ends_with("PosixPath")) path = text_of_path(reader, object);
  if (type.starts_with("_io.") || type.ends_with("ImageFile") || type == "ZipFile")
    path = name_of_file(reader, object);
  if (!path.empty() && !path.starts_with('<'))
    return Value{ValueKind::path, shorten(path, kLongestPathValue)};
  if (length >= kNotableLength) return Value{ValueKind::length, fmt::format("{}[{}]", type, length)};
  return std::nullopt;
}

// A batch or a request is often a small dict or tuple of arrays, and a sample one with its path.
void add_items(ObjectReader& reader, const Local& whole, const Object& container, Locals& found) {
  if (!container.is_container() || reader.length(container) > Count{kMostInside}) return;
  for (const Reference& item : reader.items(container, kMostInside).items) {
    const auto key = item.via == Via::key ? reader.at(item.label) : std::nullopt;
    const std::string word = key && reader.is_written_in_source(*key) ? reader.text(*key) : "";
    const auto object = reader.at(item.target);
    const auto value = object && !names_a_secret(word) ? describe_value(reader, word, *object) : std::nullopt;
    // A list of files does not say which of them is at hand.
    if (!value || value->kind == ValueKind::number ||
        (value->kind == ValueKind::path && container.kind() == ObjectKind::list))
      continue;
    const std::string label = item.via == Via::index ? std::to_string(item.label) : "...";
    found.push_back({whole.frame, fmt::format("{}[{}]", whole.name, word.empty() ? label : "'" + word + "'"),
                     value->kind, value->text});
  }
}

bool is_constant(std::string_view name) {
  return lower_case(name) != name && std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
}

Locals read_frame_locals(ObjectReader& reader, const Frame& frame, Address address) {
  References variables = reader.locals(address);
  // A script's loop variables come last among its globals.
  if (frame.function == "<module>")
    std::ranges::reverse_copy(reader.names_in(reader.globals(address)), std::back_inserter(variables));
  Locals all;
  for (const Reference& variable : variables | std::views::take(kMostVariables)) {
    const Local local{frame, reader.name_of(variable)};
    const auto object = reader.at(variable.target);
    if (!object || local.name.empty() || local.name.starts_with("__") || is_constant(local.name) ||
        names_a_secret(local.name))
      continue;
    if (auto value = describe_value(reader, local.name, *object)) {
      all.push_back({frame, local.name, value->kind, std::move(value->text)});
    } else {
      add_items(reader, local, *object, all);
    }
  }
  std::ranges::stable_sort(all, {}, &Local::kind);
  Locals kept;
  for (Local& local : all) {
    const bool repeats =
        local.kind == ValueKind::path && std::ranges::count(kept, local.value, &Local::value) > 0;
    if (!repeats && std::cmp_less(std::ranges::count(kept, local.kind, &Local::kind), kMostOfAKind))
      kept.push_back(std::move(local));
  }
  return kept;
}

}  // namespace

bool looks_like_path(std::string_view name, std::string_view text) {
  static const RE2 kRooted(R"((?:\.{0,2}|~)/[^\s/]+/[^\\]*)");
  static const RE2 kWithExtension(R"([^\s@\\]*/[^\s@\\/]+\.[A-Za-z][A-Za-z0-9]{0,6}|[^\s@\\]+\.(?i:)"
                                  "jpe?g|png|bmp|gif|webp|tiff?|dcm|nii|exr|svs|wav|flac|mp[34]|ogg|opus|m4a|"
                                  "avi|mkv|mov|webm|txt|[ct]sv|jsonl?|xml|ya?ml|"
                                  "pdf|html?|np[yz]|pth?|pkl|pickle|bin|dat|h5|hdf5|nc|mat|parquet|arrow|tar|"
                                  "zip|gz|zst|tfrecords?|rec|ply|pcd|ckpt)");
  static const RE2 kNameOfPath("(?i)path$|(?:^|_)(?:file|dir|folder|shard)$|f(?:ile)?_?name$");
  if (text.empty() || contains(text, "\\x")) return false;
  return RE2::FullMatch(piece(text), kRooted) || RE2::FullMatch(piece(text), kWithExtension) ||
         (text.find_first_of("/.") != std::string_view::npos && !contains(text, ". ") &&
          holds(name, kNameOfPath));
}

Locals read_telling_locals(ObjectReader& reader, std::span<const Frame> stack,
                           std::span<const Address> addresses) {
  if (stack.size() != addresses.size()) return {};
  const std::size_t first = stack.size() - since_fork(stack).size();
  const bool has_own = !std::ranges::all_of(stack.subspan(first), &Frame::is_in_library);
  Locals found;
  for (std::size_t at = stack.size(), taken = 0; at-- > first && taken < kMostTellingFrames;) {
    if (has_own && stack[at].is_in_library()) continue;
    ++taken;
    std::ranges::move(read_frame_locals(reader, stack[at], addresses[at]), std::back_inserter(found));
  }
  return found;
}

}  // namespace jobmedic
