// The items of containers, and the attributes of everything else.

#include "stacks/objects/object_reader.h"
#include "stacks/python/python_fields.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostNames = 4096;
constexpr Count kDequeBlock = 64;
constexpr Count kMostDequeBlocks = 8192;
constexpr int kWord = sizeof(Address);

// One from each of `most` equal stretches, though not from the same place in each, since items often
// alternate. `read` gives the reference at an index, or one without a target for a hole.
template <class Read>
ItemSample spread_over(Count count, std::size_t most, Read read) {
  const Count taken = std::min(count, static_cast<Count>(most));
  ItemSample sample{.scale = taken > 0 ? static_cast<double>(count) / static_cast<double>(taken) : 1};
  for (Count i = 0; i < taken; ++i) {
    const Count first = i * count / taken;
    const Count width = (i + 1) * count / taken - first;
    const Reference item = read(static_cast<Address>(first + (i * 2654435761 / 16) % width));
    if (item.target != 0) sample.items.push_back(item);
  }
  return sample;
}

}  // namespace

ObjectReader::Keys ObjectReader::keys_at(Address keys) const {
  Keys found{.count = count_at(keys, layout_.keys_entries), .entry_size = 3 * kWord};
  if (layout_.keys_slots != kAbsent) {
    const Count slots = count_at(keys, layout_.keys_slots);
    found.index_size = slots * (1 + (slots > 0xFF ? 1 : 0) + (slots > 0xFFFF ? 2 : 0));
  } else {
    found.index_size = Bytes{1} << (field_at<std::uint8_t>(*memory_, keys, layout_.keys_index_bits) % 40U);
    // Where every key is a str, no hash is kept.
    if (field_at<std::uint8_t>(*memory_, keys, layout_.keys_kind) != 0) found.entry_size = 2 * kWord;
  }
  found.count = std::min(found.count, found.index_size);
  found.entries = keys + static_cast<Address>(layout_.keys_index + found.index_size);
  return found;
}

// Instances of one class share their keys, and each has only `values`.
ItemSample ObjectReader::entries(Address keys, Address values, Count capacity, std::size_t most) const {
  const Keys table = keys_at(keys);
  return spread_over(std::min(table.count, capacity), most, [&](Address i) {
    const Address end = table.entries + (i + 1) * static_cast<Address>(table.entry_size);
    return Reference{Via::key, word(end, -2 * kWord),
                     values != 0 ? word(values + i * kWord, layout_.values_items) : word(end, -kWord)};
  });
}

ItemSample ObjectReader::dict_entries(Address dict, std::size_t most) const {
  const Address values = word(dict, layout_.dict_values);
  const bool is_bounded = values != 0 && layout_.values_capacity != kAbsent;
  return entries(word(dict, layout_.dict_keys), values,
                 is_bounded ? field_at<std::uint8_t>(*memory_, values, layout_.values_capacity)
                            : std::numeric_limits<Count>::max(),
                 most);
}

// After its length come the first block, the last, and the index in the first. A block is a link, the
// items, and a link to the next.
ItemSample ObjectReader::deque_items(const Object& deque, std::size_t most) const {
  const Count count = length(deque);
  const Count reached = std::min(count, kDequeBlock * kMostDequeBlocks);
  const auto first =
      static_cast<Address>(count_at(deque.address, layout_.bytes_size + 3 * kWord) % kDequeBlock);
  Address block = word(deque.address, layout_.bytes_size + kWord);
  Address passed = 0;
  ItemSample sample = spread_over(reached, most, [&](Address i) {
    for (; block != 0 && first + i >= passed + kDequeBlock; passed += kDequeBlock)
      block = word(block, (kDequeBlock + 1) * kWord);
    return Reference{Via::index, i, word(block, static_cast<int>((first + i) % kDequeBlock + 1) * kWord)};
  });
  if (reached > 0) sample.scale *= static_cast<double>(count) / static_cast<double>(reached);
  return sample;
}

ItemSample ObjectReader::items(const Object& container, std::size_t most) {
  const Address address = container.address;
  const auto in_array = [&](Address array, Count count) {
    return spread_over(count, most,
                       [&](Address i) { return Reference{Via::index, i, word(array + i * kWord, 0)}; });
  };
  switch (container.kind()) {
    case ObjectKind::list: return in_array(word(address, layout_.list_items), length(container));
    case ObjectKind::tuple:
      return in_array(address + static_cast<Address>(layout_.tuple_items), length(container));
    case ObjectKind::dict: return dict_entries(address, most);
    case ObjectKind::deque: return deque_items(container, most);
    case ObjectKind::set: {
      const Address table = word(address, layout_.set_table);
      return spread_over(count_at(address, layout_.set_mask) + 1, 2 * most, [&](Address i) {
        return Reference{Via::unnamed, i, word(table + i * 2 * kWord, 0)};
      });
    }
    default: break;
  }
  // From 3.13 it is a ring, after a flag and two indices: the items, their room and their count.
  if (container.is("_queue.SimpleQueue") && layout_.minor >= 13)
    return in_array(word(address, layout_.object_size + 3 * kWord),
                    count_at(address, layout_.object_size + 4 * kWord));
  return {};
}

std::optional<Count> ObjectReader::most_items(const Object& container) const {
  const Count most =
      container.kind() == ObjectKind::deque ? count_at(container.address, layout_.bytes_size + 6 * kWord) : 0;
  return most > 0 ? std::optional(most) : std::nullopt;
}

References ObjectReader::names_in(Address dict) {
  const auto object = at(dict);
  if (!object || object->kind() != ObjectKind::dict) return {};
  References names = dict_entries(dict, kMostNames).items;
  for (auto& name : names) name.via = Via::attribute;
  return names;
}

References ObjectReader::instance_dict(const Object& object) {
  const ObjectType& type = *object.type;
  const auto has = [&](int flag) {
    return flag != kAbsent && (type.flags & static_cast<unsigned>(flag)) != 0;
  };
  if (type.kind == ObjectKind::type) return names_in(word(object.address, layout_.type_dict));
  if (!has(layout_.managed_dict_flag))
    return type.dict_offset > 0 ? names_in(word(object.address, type.dict_offset)) : References{};

  // From 3.11 there is no dict until someone asks for it. Each release keeps the values elsewhere.
  const Address dict = word(object.address, -layout_.managed_dict_before);
  Address values = dict % 2 != 0 ? dict + 1 : 0;
  Count capacity = kMostNames;
  if (layout_.managed_values_before != kAbsent) values = word(object.address, -layout_.managed_values_before);
  if (const Address own = object.address + static_cast<Address>(type.basic_size);
      has(layout_.inline_values_flag) && field_at<std::uint8_t>(*memory_, own, layout_.values_valid) != 0) {
    values = own;
    capacity = field_at<std::uint8_t>(*memory_, own, layout_.values_capacity);
  }
  if (values == 0) return names_in(dict);
  References names = entries(type.shared_keys, values, capacity, kMostNames).items;
  for (auto& name : names) name.via = Via::attribute;
  return names;
}

References ObjectReader::attributes(const Object& object) {
  References found = instance_dict(object);
  if (is_one_of(object.kind(), {ObjectKind::type, ObjectKind::module})) return found;
  for (const Member& member : object.type->members) {
    if (const Address target = word(object.address, member.offset))
      found.push_back({Via::member, member.name, target});
  }
  for (const int offset : object.type->unnamed) {
    if (const Address target = word(object.address, offset))
      found.push_back({Via::unnamed, static_cast<Address>(offset), target});
  }
  return found;
}

std::optional<Object> ObjectReader::find(const References& references, std::string_view name) {
  for (const Reference& reference : references) {
    const bool may_fit =
        reference.via == Via::member ||
        (reference.via == Via::attribute && word(reference.label, layout_.text_length) == name.size());
    if (may_fit && name_of(reference) == name) return at(reference.target);
  }
  return std::nullopt;
}

std::optional<Object> ObjectReader::attribute(const Object& object, std::string_view name) {
  return find(attributes(object), name);
}

}  // namespace jobmedic
