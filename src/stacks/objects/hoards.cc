#include "stacks/objects/hoards.h"

#include <fmt/format.h>

#include <map>
#include <numeric>

namespace jobmedic {
namespace {

constexpr std::size_t kNearestLandmarks = 2500;
constexpr std::size_t kHeaviestLandmarks = 1500;
constexpr std::size_t kMostHoards = 3;
constexpr int kLongestPathInSteps = 16;
constexpr std::size_t kLongestStep = 48;
constexpr Count kMostNamedKeys = 64;
constexpr Count kFewestCopiedItems = 1000;
constexpr double kMostOfIt = 0.7;
constexpr double kLargestWeight = 1e15;

// Less is not worth following. In the order of Weight.
constexpr std::array<double, 4> kLeastGain{64 * kKiB, 64 * kKiB, 2, 2};

Count whole(double weight) { return static_cast<Count>(std::clamp(weight, 0.0, kLargestWeight)); }
Address type_address(const HeapNode& node) { return node.type != nullptr ? node.type->address : 0; }
bool holds_items(const HeapNode& node) {
  return node.type != nullptr && Object{.type = node.type}.is_container();
}

// The blocks inside one mean nothing to its user.
bool is_table(const HeapNode& node) {
  return node.type != nullptr && is_one_of<std::string_view>(node.type->name, {"DataFrame", "Series"});
}

class Tree {
 public:
  Tree(ObjectReader& reader, const Heap& heap)
      : reader_(&reader),
        heap_(&heap),
        first_child_(heap.nodes.size(), HeapNode::kNone),
        next_(first_child_) {
    for (auto i = static_cast<std::uint32_t>(heap.nodes.size()); i-- > 0;) {
      if (node(i).parent != HeapNode::kNone) next_[i] = std::exchange(first_child_[node(i).parent], i);
    }
  }

  [[nodiscard]] const HeapNode& node(std::uint32_t index) const { return heap_->nodes[index]; }

  [[nodiscard]] std::vector<std::uint32_t> children(std::uint32_t index) const {
    std::vector<std::uint32_t> found;
    for (auto child = first_child_[index]; child != HeapNode::kNone; child = next_[child])
      found.push_back(child);
    return found;
  }

  [[nodiscard]] Hoard describe(std::uint32_t index, Weight weight) const {
    Hoard hoard{.weight = weight,
                .item = heaviest_type(index, weight),
                .items = node(index).items,
                .address = node(index).address};
    if (const auto object = reader_->at(node(index).address)) hoard.most_items = reader_->most_items(*object);
    // What lies inside a C object, such as the dict of an lru_cache, goes by that object's name.
    while (node(index).via == Via::unnamed && node(index).type != nullptr &&
           node(node(index).parent).type != nullptr)
      index = node(index).parent;
    if (node(index).type != nullptr) {
      hoard.type = node(index).type->name;
      if (const ObjectType* owner = node(node(index).parent).type) hoard.owner = owner->name;
    }
    for (; node(index).type != nullptr; index = node(index).parent) {
      if (const auto variable = closure_variable(node(index))) {
        hoard.path.insert(0, variable->name);
        hoard.frame = variable->frame;
        return hoard;
      }
      hoard.path.insert(0, step_to(node(index)));
    }
    const Scope& scope = heap_->scopes[node(index).label];
    hoard.path = scope.prefix.empty() && hoard.path.starts_with('.') ? hoard.path.substr(1)
                                                                     : scope.prefix + hoard.path;
    hoard.frame = scope.frame;
    return hoard;
  }

 private:
  // A cell lies in a tuple, which a function has.
  [[nodiscard]] std::optional<Local> closure_variable(const HeapNode& cell) const {
    const HeapNode& cells = node(cell.parent);
    if (cell.type->kind != ObjectKind::cell || cell.via != Via::index || cells.type == nullptr)
      return std::nullopt;
    const auto function = reader_->at(node(cells.parent).address);
    auto variable = function ? reader_->free_variable(*function, static_cast<Count>(cell.label), cells.items)
                             : std::nullopt;
    return variable && !variable->frame.is_in_library() ? variable : std::nullopt;
  }

  [[nodiscard]] std::string step_to(const HeapNode& child) const {
    const HeapNode& parent = node(child.parent);
    if (child.via == Via::index) return fmt::format("[{}]", child.label);
    if (child.via == Via::unnamed) return parent.type == nullptr ? fmt::format("<{}>", child.type->name) : "";
    if (child.via != Via::key) return "." + shorten(reader_->name_of({child.via, child.label}), kLongestStep);
    // Any other key may be data.
    const auto key = parent.items <= kMostNamedKeys ? reader_->at(child.label) : std::nullopt;
    if (key && reader_->is_written_in_source(*key))
      return fmt::format("['{}']", shorten(reader_->text(*key), kLongestStep));
    const auto number = key ? reader_->small_number(*key) : std::nullopt;
    return number ? fmt::format("[{}]", *number) : "[...]";
  }

  // Past the plumbing of a cache, an item is known by its own type.
  [[nodiscard]] std::string heaviest_type(std::uint32_t index, Weight weight) const {
    std::map<std::string_view, double> by_type;
    for (auto child : holds_items(node(index)) ? children(index) : std::vector<std::uint32_t>{}) {
      const auto inner =
          node(child).type->name.starts_with("functools.") ? children(child) : std::vector<std::uint32_t>{};
      if (!inner.empty()) child = inner.back();
      by_type[node(child).type->name] += node(child).weights[weight];
    }
    const auto most = std::ranges::max_element(by_type, {}, &decltype(by_type)::value_type::second);
    if (most != by_type.end() && most->second * 2 >= node(index).weights[weight])
      return std::string(most->first);
    // Small strings and numbers have no nodes.
    const auto object = reader_->at(node(index).address);
    const auto items = object ? reader_->items(*object, 1).items : References{};
    const auto item = items.empty() ? std::nullopt : reader_->at(items.front().target);
    return item ? item->type->name : "";
  }

  ObjectReader* reader_;
  const Heap* heap_;
  std::vector<std::uint32_t> first_child_;
  std::vector<std::uint32_t> next_;
};

class Comparison {
 public:
  Comparison(const Tree& tree, const Landmarks& earlier) : tree_(&tree) {
    for (const Landmark& landmark : earlier) {
      by_address_.emplace(landmark.address, &landmark);
      by_path_.emplace(landmark.path_hash, &landmark);
    }
  }

  // An array that is built anew at each step is known by its path. A container whose shortest path depends
  // on where the thread happens to be is known by its address.
  [[nodiscard]] const Landmark* before(std::uint32_t index) const {
    const HeapNode& node = tree_->node(index);
    const auto fits = [&](auto found, const auto& all) {
      return found != all.end() && found->second->type == type_address(node);
    };
    const auto same = by_address_.find(node.address);
    const bool stays = node.type != nullptr && fits(same, by_address_);
    if (stays && holds_items(node)) return same->second;
    if (const auto found = by_path_.find(node.path_hash); fits(found, by_path_)) return found->second;
    return stays ? same->second : nullptr;
  }

  [[nodiscard]] double gain(std::uint32_t index, Weight weight) const {
    const Landmark* earlier = before(index);
    return tree_->node(index).weights[weight] - (earlier != nullptr ? earlier->weights[weight] : 0);
  }

  // Goes down for as long as one child has most of the gain, and into each attribute that has any.
  void explain(std::uint32_t index, Weight weight, int depth, std::vector<Hoard>& found) const {
    const HeapNode& node = tree_->node(index);
    const double gained = gain(index, weight);
    if (gained < kLeastGain.at(static_cast<std::size_t>(weight)) && node.type != nullptr) return;
    const Landmark* earlier = before(index);
    const bool has_more_items = earlier != nullptr && std::cmp_greater(node.items, earlier->items);
    std::vector<Hoard> below;
    for (const auto child :
         depth < kLongestPathInSteps ? tree_->children(index) : std::vector<std::uint32_t>{}) {
      const HeapNode& inner = tree_->node(child);
      const bool is_chained = inner.type == node.type && node.type->kind == ObjectKind::instance;
      const bool is_one_of_many =
          holds_items(node) && is_one_of(inner.via, {Via::index, Via::key, Via::unnamed}) &&
          (gain(child, weight) < kMostOfIt * gained || (has_more_items && before(child) == nullptr));
      if (inner.scale <= 1 && !is_chained && !is_table(node) && !is_one_of_many)
        explain(child, weight, depth + 1, below);
    }
    const auto explained = std::accumulate(below.begin(), below.end(), Count{0},
                                           [](Count sum, const Hoard& hoard) { return sum + hoard.gained; });
    if (node.type != nullptr && explained < whole(gained / 2)) {
      Hoard& hoard = below.emplace_back(tree_->describe(index, weight));
      hoard.gained = whole(gained);
      hoard.gained_items = std::max<Count>(hoard.items - (earlier != nullptr ? earlier->items : 0), 0);
      hoard.was_there = earlier != nullptr;
      below.erase(below.begin(), below.end() - 1);
    }
    std::ranges::move(below, std::back_inserter(found));
    std::ranges::stable_sort(found, std::greater{},
                             [](const Hoard& hoard) { return std::pair(hoard.was_there, hoard.gained); });
    found.resize(std::min(found.size(), kMostHoards));
  }

 private:
  const Tree* tree_;
  std::unordered_map<Address, const Landmark*> by_address_;
  std::unordered_map<std::uint64_t, const Landmark*> by_path_;
};

}  // namespace

Landmarks landmarks_of(const Heap& heap) {
  std::vector<const HeapNode*> nodes;
  for (const HeapNode& node : heap.nodes) {
    const bool is_item = node.parent != HeapNode::kNone && heap.nodes[node.parent].items > kMostNamedKeys;
    if (node.scale <= 1 && !is_item) nodes.push_back(&node);
  }
  const auto nearest = nodes.begin() + static_cast<std::ptrdiff_t>(std::min(nodes.size(), kNearestLandmarks));
  std::ranges::stable_sort(nearest, nodes.end(), std::greater{}, [](const HeapNode* node) {
    const Weights& weights = node->weights;
    return weights[Weight::host] + weights[Weight::device] +
           (weights[Weight::graph] + weights[Weight::native]) * kMiB;
  });
  nodes.resize(std::min(nodes.size(), kNearestLandmarks + kHeaviestLandmarks));
  Landmarks landmarks;
  landmarks.reserve(nodes.size());
  for (const HeapNode* node : nodes)
    landmarks.push_back({node->address, type_address(*node), node->path_hash, node->weights, node->items});
  return landmarks;
}

HeapChange compare_heaps(ObjectReader& reader, const Heap& heap, const Landmarks& earlier) {
  const Tree tree(reader, heap);
  const Comparison comparison(tree, earlier);
  HeapChange change;
  double traced = 0;
  for (const Weight weight : {Weight::host, Weight::device, Weight::graph, Weight::native}) {
    std::vector<Hoard> hoards;
    for (std::uint32_t scope = 0; scope < heap.nodes.size(); ++scope) {
      if (tree.node(scope).type != nullptr) continue;
      // The earlier walk may have kept out of libraries, and a frame may be new.
      const bool was_there = comparison.before(scope) != nullptr;
      if (was_there && weight == Weight::host) traced += comparison.gain(scope, weight);
      if (was_there || !tree.node(scope).in_library) comparison.explain(scope, weight, 0, hoards);
    }
    std::ranges::move(hoards, std::back_inserter(change.hoards));
  }
  change.traced = whole(traced);
  return change;
}

std::optional<Hoard> find_copied(ObjectReader& reader, const Heap& heap, ObjectReader& parent) {
  std::optional<std::uint32_t> most;
  for (std::uint32_t index = 0; index < heap.nodes.size(); ++index) {
    const HeapNode& node = heap.nodes[index];
    if (node.items < kFewestCopiedItems || node.scale > 1 ||
        node.weights[Weight::copied] <= (most ? heap.nodes[*most].weights[Weight::copied] : 0))
      continue;
    const auto original = parent.at(node.address);
    if (original && original->type->address == node.type->address && parent.length(*original) == node.items)
      most = index;
  }
  if (!most) return std::nullopt;
  Hoard hoard = Tree(reader, heap).describe(*most, Weight::copied);
  hoard.gained = whole(heap.nodes[*most].weights[Weight::copied]);
  hoard.was_there = true;
  return hoard;
}

}  // namespace jobmedic
