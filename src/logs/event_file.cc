#include "logs/event_file.h"

#include <fmt/core.h>
#include <tensorboard.pb-c.h>

#include <bit>
#include <boost/crc.hpp>
#include <cmath>
#include <cstring>
#include <memory>
#include <span>

#include "base/text.h"
#include "record/losses.h"

namespace jobmedic {
namespace {

// A record is a length, its checksum, an event, and that one's checksum.
constexpr std::size_t kLengthSize = sizeof(std::uint64_t);
constexpr std::size_t kSumSize = sizeof(std::uint32_t);
constexpr std::size_t kRecordHead = kLengthSize + kSumSize;
constexpr std::uint64_t kLargestEvent = 64 * kKiB;  // larger ones are images and graphs
constexpr std::size_t kMostTags = 1024;
constexpr int kFloatType = 1;
constexpr int kDoubleType = 2;

static_assert(std::endian::native == std::endian::little);

template <class T>
T stored_at(const void* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Whether the last four bytes are the masked CRC-32C of the others.
bool has_right_sum(std::string_view bytes) {
  constexpr std::uint32_t kMask = 0xA282EAD8;
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size() - kSumSize);
  const auto sum = static_cast<std::uint32_t>(crc.checksum());
  return std::rotr(sum, 15) + kMask == stored_at<std::uint32_t>(&bytes[bytes.size() - kSumSize]);
}

template <class T>
std::string printed_scalar(T value) {
  return std::isnan(value) ? "nan" : fmt::format("{}", value);
}

// PyTorch writes a simple value, and TensorFlow 2 a tensor. Empty for anything but one number.
std::string scalar_of(const Tb__Value& value) {
  if (value.has_simple != 0) return printed_scalar(value.simple);
  if (value.tensor == nullptr) return {};
  const Tb__Tensor& tensor = *value.tensor;
  if (tensor.n_floats == 1) return printed_scalar(*tensor.floats);
  if (tensor.n_doubles == 1) return printed_scalar(*tensor.doubles);
  if (tensor.dtype == kFloatType && tensor.content.len == sizeof(float))
    return printed_scalar(stored_at<float>(tensor.content.data));
  if (tensor.dtype == kDoubleType && tensor.content.len == sizeof(double))
    return printed_scalar(stored_at<double>(tensor.content.data));
  return {};
}

// Keras writes the same tags in train/ and validation/, and PyTorch's add_scalars in Loss_train/ and
// Loss_test/.
bool lies_in_validation_folder(std::string_view path) {
  path.remove_suffix(std::min(base_name(path).size() + 1, path.size()));
  const std::string words = spaced_words(base_name(path));
  const auto ends_with = [&](std::string_view word) { return words.ends_with(word); };
  return std::ranges::any_of(std::array{" val ", " valid ", " validation ", " eval "}, ends_with) ||
         (ends_with(" test ") && contains(words, "loss"));
}

}  // namespace

bool starts_as_event_file(std::string_view start) {
  return start.size() >= kRecordHead && has_right_sum(start.substr(0, kRecordHead));
}

EventFile::EventFile(std::string_view path) : prefix_(lies_in_validation_folder(path) ? "val_" : "") {}

void EventFile::feed(std::string_view bytes, const Sink& sink) {
  if (broken_) return;
  std::string_view rest = pending_.append(bytes);
  for (std::size_t taken = 1; taken > 0; rest.remove_prefix(taken)) {
    taken = to_skip_ > 0 ? std::min<std::size_t>(to_skip_, rest.size()) : 0;
    to_skip_ -= taken;
    if (taken == 0) taken = read_record(rest, sink);
  }
  pending_ = broken_ ? std::string() : std::string(rest);
  end_row(sink);
}

// Returns how many bytes it took.
std::size_t EventFile::read_record(std::string_view bytes, const Sink& sink) {
  if (bytes.size() < kRecordHead) return 0;
  broken_ = !starts_as_event_file(bytes);
  if (broken_) return 0;
  const auto length = std::min<std::uint64_t>(stored_at<std::uint64_t>(bytes.data()), 1024 * kGiB);
  if (length > kLargestEvent || !sink) {
    ++records_;
    to_skip_ = length + kSumSize;
    return kRecordHead;
  }
  const auto body = bytes.substr(kRecordHead, length + kSumSize);
  if (body.size() < length + kSumSize) return 0;
  ++records_;
  if (has_right_sum(body)) {
    read_event(body.substr(0, length), sink);
  } else {
    spoilt_ = true;
  }
  return kRecordHead + body.size();
}

void EventFile::read_event(std::string_view payload, const Sink& sink) {
  constexpr double kLatestTime = 1e11;
  const auto release = [](Tb__Event* event) { tb__event__free_unpacked(event, nullptr); };
  const auto* bytes =
      static_cast<const std::uint8_t*>(static_cast<const void*>(payload.data()));  // NOLINT(*-through-void)
  const std::unique_ptr<Tb__Event, decltype(release)> event(tb__event__unpack(nullptr, payload.size(), bytes),
                                                            release);
  if (!event || event->summary == nullptr) return;
  if (event->step != step_) end_row(sink);
  step_ = event->step;
  const bool has_time = event->wall_time > 0 && event->wall_time < kLatestTime;
  place_.since_epoch = Millis(has_time ? std::llround(event->wall_time * 1000) : 0);
  for (const Tb__Value* value : std::span(event->summary->values, event->summary->n_values)) {
    if (value->tag != nullptr) add_scalar(value->tag, scalar_of(*value), sink);
  }
}

void EventFile::add_scalar(const std::string& tag, std::string value, const Sink& sink) {
  if (value.empty()) return;
  if (tags_.size() >= kMostTags)
    std::erase_if(tags_, [](const auto& entry) { return entry.second.values < 2; });
  if (tags_.size() >= kMostTags) tags_.clear();
  const auto [entry, is_new] = tags_.try_emplace(tag.substr(0, 200));
  Tag& known = entry->second;
  if (is_new) known.column = column_named(entry->first);
  if (!is_one_of(known.column, {Column::loss, Column::gauge, Column::rate, Column::reward})) return;
  const std::string name = contains(lower_case(entry->first), "val") ? entry->first : prefix_ + entry->first;
  // A writer that is given no step puts every value at 0.
  if (row_.size() == kMostTags || std::ranges::count(row_, name, &Cell::name) > 0) end_row(sink);
  if (known.column == Column::loss && row_values_ == 0) place_.record = records_;
  if (row_.empty()) place_.record = records_;
  if (known.column == Column::loss) row_values_ = std::max(row_values_, ++known.values);
  row_.push_back({name, known.column, std::move(value)});
}

void EventFile::end_row(const Sink& sink) {
  if (row_.empty()) return;
  // Each tag has an axis of its own, and a rare one that lags far behind counts epochs.
  const bool is_main = row_values_ >= main_values_;
  const bool of_epochs = (!is_main && row_values_ > 0 && step_ < main_step_ / 2) ||
                         std::ranges::any_of(row_, [&](const Cell& cell) {
                           return cell.name == prefix_ + "epoch_loss" && step_ < row_values_ + 1;
                         });
  if (is_main) main_step_ = step_;
  main_values_ = std::max(main_values_, std::exchange(row_values_, 0));
  row_.push_back({"step", of_epochs ? Column::epoch : Column::step, std::to_string(step_)});
  const std::string text = wording_.word(row_);
  row_.clear();
  if (!text.empty() && sink) sink({place_.record, place_.since_epoch, text});
}

}  // namespace jobmedic
