#include "stacks/objects/heap_walk.h"

#include <bit>
#include <deque>
#include <ranges>

#include "stacks/objects/arrays.h"
#include "stacks/python/python_fields.h"

namespace jobmedic {
namespace {

// An object goes under the path that costs least, and each step costs one. A frame that lasts makes a better
// name than one that comes and goes.
constexpr std::size_t kCostOfInnerFrame = 3;
constexpr std::size_t kMostFrameCost = 9;
constexpr std::size_t kCostOfUsersScope = 2;
constexpr std::size_t kCostOfLibraryFrame = 16;
constexpr std::size_t kCostOfLibrary = 32;
constexpr std::size_t kMostCost = 63;

constexpr std::uint16_t kFullAllowance = 4096;
constexpr std::size_t kMostSampled = 512;
constexpr std::size_t kFewestSampled = 8;
constexpr std::size_t kMostMethodsAsked = 24;
constexpr Count kUsualSharing = 4;
constexpr Bytes kSmallestNamedLeaf = 16 * kKiB;
constexpr Bytes kPageSize = 4 * kKiB;
constexpr double kLargestScale = 1e9;

std::uint64_t mix(std::uint64_t hash, std::uint64_t more) {
  return ((hash << 7U | hash >> 57U) ^ more) * 0x9E3779B97F4A7C15U;
}

class AddressSet {
 public:
  explicit AddressSet(std::size_t most) : slots_(std::bit_ceil(most * 3 / 2 + 2)), room_(most) {}

  // Once it is full, nothing is new.
  bool insert(Address address) {
    for (std::size_t at = mix(0, address) >> 32U; room_ > 0; ++at) {
      Address& slot = slots_[at & (slots_.size() - 1)];
      if (slot == address) return false;
      if (slot != 0) continue;
      slot = address;
      --room_;
      return true;
    }
    return false;
  }

  [[nodiscard]] bool is_full() const { return room_ == 0; }

 private:
  std::vector<Address> slots_;
  std::size_t room_;
};

// What many refer to is no more numerous for being in a sample.
double scale_for(double scale, Count references) {
  return references <= kUsualSharing ? scale : std::max(1.0, scale / static_cast<double>(references));
}

class Walker {
 public:
  Walker(ObjectReader& reader, const WalkPlan& plan)
      : reader_(&reader), plan_(&plan), seen_(plan.most_nodes * 2) {
    heap_.nodes.reserve(plan.most_nodes);
  }

  Heap walk(const PythonStacks& stacks) {
    for (const auto& [tid, stack] : stacks) add_frames(stack);
    for (cost_ = 0; cost_ <= kMostCost; ++cost_) {
      for (auto& waiting = waiting_.at(cost_); !waiting.empty(); waiting.pop_front()) expand(waiting.front());
    }
    heap_.is_whole = heap_.is_whole && !seen_.is_full();
    for (const HeapNode& node : heap_.nodes | std::views::reverse) {
      if (node.parent == HeapNode::kNone) continue;
      auto& above = heap_.nodes[node.parent].weights.by_kind;
      std::ranges::transform(above, node.weights.by_kind, above.begin(), std::plus{});
    }
    return std::move(heap_);
  }

 private:
  void add_frames(const PythonStack& stack) {
    const Stack frames = stack.frames();
    std::size_t own_cost = 0;
    for (std::size_t i = 0; i < std::min(frames.size(), stack.addresses.size()); ++i) {
      const Frame& frame = frames[i];
      const Address globals = reader_->globals(stack.addresses[i]);
      add_module(globals, 0);
      // Every function refers to these, and none owns them.
      if (const auto builtins =
              i == 0 ? reader_->find(reader_->names_in(globals), "__builtins__") : std::nullopt)
        add_module(dict_of_module(*builtins), 0);
      if (frame.function == "<module>" && frame.is_in_library()) continue;
      add_scope({"", frame}, stack.addresses[i], frame.is_in_library() ? kCostOfLibraryFrame : own_cost,
                false);
      if (!frame.is_in_library() && frame.function != "<module>")
        own_cost = std::min(own_cost + kCostOfInnerFrame, kMostFrameCost);
    }
  }

  void add_scope(Scope scope, Address address, std::size_t cost, bool in_library) {
    if (in_library && !plan_->into_libraries) return;
    const auto name = scope.frame ? scope.frame->file + scope.frame->function : scope.prefix;
    if (add({.address = address,
             .label = heap_.scopes.size(),
             .path_hash = std::hash<std::string>{}(name),
             .allowance = kFullAllowance,
             .in_library = in_library},
            in_library ? kCostOfLibrary : cost))
      heap_.scopes.push_back(std::move(scope));
  }

  bool add(const HeapNode& node, std::size_t cost) {
    heap_.is_whole = heap_.nodes.size() < plan_->most_nodes;
    if (!heap_.is_whole) return false;
    waiting_.at(std::clamp(cost, cost_, kMostCost)).push_back(static_cast<std::uint32_t>(heap_.nodes.size()));
    heap_.nodes.push_back(node);
    return true;
  }

  std::string text_in(const References& names, std::string_view name) {
    const auto object = reader_->find(names, name);
    return object ? reader_->text(*object) : "";
  }

  [[nodiscard]] Address dict_of_module(const Object& module) const {
    return module.kind() == ObjectKind::module
               ? pointer_at(reader_->memory(), module.address, reader_->layout().object_size)
               : module.address;
  }

  // Returns whether it is one of the job's own.
  bool add_module(Address dict, std::size_t cost) {
    const auto [known, is_new] = is_users_.try_emplace(dict);
    if (!is_new) return known->second;
    const References names = reader_->names_in(dict);
    const std::string name = text_in(names, "__name__");
    const Frame source{.file = text_in(names, "__file__")};
    known->second = source.file.empty() ? name == "__main__" : !source.is_in_library();
    const bool is_script = name == "__main__" || name == "__mp_main__";
    if (!name.empty() && seen_.insert(dict)) add_scope({is_script ? "" : name}, dict, cost, !known->second);
    return known->second;
  }

  bool add_module_of(const Object& function) {
    const auto globals = reader_->attribute(function, "__globals__");
    return globals && add_module(globals->address, cost_ + kCostOfUsersScope);
  }

  void add_class(Address address) {
    const auto type = seen_.insert(address) ? reader_->at(address) : std::nullopt;
    const ObjectType* itself = type ? reader_->type_at(address) : nullptr;
    if (!type || itself == nullptr || !itself->is_written_in_python()) return;
    const References names = reader_->attributes(*type);
    const bool is_users =
        text_in(names, "__module__") == "__main__" ||
        std::ranges::any_of(names | std::views::take(kMostMethodsAsked), [&](const Reference& name) {
          const auto method = reader_->at(name.target);
          return method && method->kind() == ObjectKind::function && add_module_of(*method);
        });
    add_scope({itself->name}, address, cost_ + kCostOfUsersScope, !is_users);
  }

  void expand(std::uint32_t index) {
    const HeapNode node = heap_.nodes[index];
    const auto object = reader_->at(node.address);
    if (node.type == nullptr && heap_.scopes[node.label].frame) {
      follow_frame(index, node.address);
    } else if (node.type == nullptr && object) {
      follow(index, object->kind() == ObjectKind::type ? reader_->attributes(*object)
                                                       : reader_->names_in(node.address));
    } else if (object && object->type == node.type) {
      follow_object(index, *object);
    }
  }

  // The iterator of a `for` has no name, and may keep all that it has given.
  void follow_frame(std::uint32_t index, Address frame) {
    follow(index, reader_->locals(frame));
    for (const Object& operand : reader_->operands(frame)) {
      // Every class has a slot for __next__, if only to refuse.
      if (operand.type->is_iterator &&
          (!operand.type->is_written_in_python() || contains(operand.type->name, "Iter")))
        visit(index, {Via::unnamed, operand.type->address, operand.address}, 1, kFullAllowance);
    }
  }

  void follow_object(std::uint32_t index, const Object& object) {
    const std::size_t allowance = heap_.nodes[index].allowance;
    const ItemSample sample = reader_->items(object, std::clamp(allowance, kFewestSampled, kMostSampled));
    const auto each = static_cast<std::uint16_t>(allowance / std::max<std::size_t>(sample.items.size(), 1));
    for (const Reference& item : sample.items) {
      visit(index, item, sample.scale, each);
      if (item.via == Via::key) visit(index, {.target = item.label}, sample.scale, each);
    }
    if (const Address frame = reader_->frame_of(object)) follow_frame(index, frame);
    if (const auto array = read_array(*reader_, object); array && array->base != 0)
      visit(index, {.target = array->base}, 1, each);
    if (object.type->is_written_in_python()) add_class(object.type->address);
    if (object.kind() == ObjectKind::function) add_module_of(object);
    const bool has_attributes =
        is_one_of(object.kind(), {ObjectKind::instance, ObjectKind::function, ObjectKind::cell}) ||
        (object.is_container() && object.type->is_written_in_python());
    if (has_attributes) follow(index, reader_->attributes(object));
  }

  void follow(std::uint32_t index, const References& references) {
    for (const Reference& reference : references) visit(index, reference, 1, heap_.nodes[index].allowance);
  }

  Weights weigh(const Object& object, double scale) {
    Weights weights;
    weights[Weight::host] = static_cast<double>(reader_->own_size(object)) * scale;
    // Only the head is written to when it is read. A container's table lies elsewhere, and stays shared.
    if (plan_->is_unshared && plan_->is_unshared(object.address))
      weights[Weight::copied] =
          static_cast<double>(std::min(reader_->own_size(object),
                                       object.is_container() ? object.type->basic_size + 16 : kPageSize)) *
          scale;
    if (const auto array = read_array(*reader_, object)) {
      weights[Weight::graph] = static_cast<double>(array->graph_depth) * scale;
      if (array->storage == object.address || (array->storage != 0 && seen_.insert(array->storage)))
        weights[array->on_device ? Weight::device : Weight::host] +=
            static_cast<double>(array->size) * scale_for(scale, array->sharers);
    } else if (object.kind() == ObjectKind::instance) {
      const auto [known, is_new] = is_native_.try_emplace(object.type);
      if (is_new) known->second = plan_->holds_native_memory && plan_->holds_native_memory(object.type->base);
      if (known->second) weights[Weight::native] = scale;
    }
    return weights;
  }

  // Modules and classes are scopes of their own, and a library's functions hold nothing.
  bool is_set_apart(const Object& object, bool in_library) {
    if (object.kind() == ObjectKind::type) add_class(object.address);
    if (object.kind() == ObjectKind::module) add_module(dict_of_module(object), cost_ + kCostOfUsersScope);
    return is_one_of(object.kind(), {ObjectKind::type, ObjectKind::module}) ||
           (in_library && object.kind() == ObjectKind::function);
  }

  void visit(std::uint32_t index, const Reference& reference, double sampled, std::uint16_t allowance) {
    const auto object = reader_->at(reference.target);
    HeapNode& parent = heap_.nodes[index];
    if (!object || is_set_apart(*object, parent.in_library)) return;
    const bool is_leaf = is_one_of(
        object->kind(), {ObjectKind::atom, ObjectKind::integer, ObjectKind::text, ObjectKind::bytes});
    if ((!is_leaf || object->references != 1) && !seen_.insert(object->address)) return;
    const double scale = std::min(scale_for(parent.scale * sampled, object->references), kLargestScale);
    const Weights weights = weigh(*object, scale);
    if (is_leaf && reader_->own_size(*object) < kSmallestNamedLeaf) {
      parent.weights[Weight::host] += weights[Weight::host];
      parent.weights[Weight::copied] += weights[Weight::copied];
      return;
    }
    add({.address = object->address,
         .type = object->type,
         .label = reference.label,
         .path_hash = mix(parent.path_hash, reference.label + 1),
         .weights = weights,
         .scale = static_cast<float>(scale),
         .items = object->is_container() ? static_cast<std::uint32_t>(reader_->length(*object)) : 0,
         .parent = index,
         .allowance = allowance,
         .via = reference.via,
         .in_library = parent.in_library},
        cost_ + 1);
  }

  ObjectReader* reader_;
  const WalkPlan* plan_;
  Heap heap_;  // its nodes are reserved, so a reference to one lasts
  AddressSet seen_;
  std::array<std::deque<std::uint32_t>, kMostCost + 1> waiting_;
  std::size_t cost_ = 0;
  std::unordered_map<Address, bool> is_users_;  // by a module's dict
  std::unordered_map<const ObjectType*, bool> is_native_;
};

}  // namespace

Heap walk_heap(ObjectReader& reader, const PythonStacks& stacks, const WalkPlan& plan) {
  return Walker(reader, plan).walk(stacks);
}

}  // namespace jobmedic
