// torchvision's ImageFolder: a folder for each class, perhaps under a folder for each split.

#include <set>

#include "datacheck/formats/format.h"

namespace jobmedic::datacheck {
namespace {

// Those of `paths`, which are sorted, that lie below `folder`.
std::span<const std::string> below(const Words& paths, const std::string& folder) {
  const std::string stem = folder == "/" ? "" : folder;
  return {std::ranges::lower_bound(paths, stem + '/'),
          std::ranges::lower_bound(paths, stem + static_cast<char>('/' + 1))};
}

Words directly_in(const Words& paths, const std::string& folder) {
  Words found;
  std::ranges::copy_if(below(paths, folder), std::back_inserter(found),
                       [&](const auto& path) { return folder_of(path) == folder; });
  return found;
}

Claim detect_imagefolder(const DataSet& set, const Survey& survey) {
  std::set<std::string_view> folders;
  for (const auto& image : survey.images) {
    if (folder_of(image) != set.root()) folders.insert(folder_of(image));
  }
  // Such names belong to a set whose labels are lost or broken.
  const auto classes = std::ranges::count_if(folders, [](std::string_view folder) {
    return split_of(base_name(folder)) == Split::unknown &&
           !is_one_of<std::string_view>(lower_case(base_name(folder)), {"images", "imgs", "jpegimages"});
  });
  if (classes >= 2) return {Fit::likely};
  return {folders.empty() ? Fit::none : Fit::faint};
}

class Reader {
 public:
  Reader(DataSet& set, const Words& images) : set_(&set), images_(&images), tree_(&set.tree()) {}

  void read() {
    std::string top = set_->root();
    // An archive often unpacks into one more folder.
    for (Words inner = subfolders(top);
         inner.size() == 1 && !is_split(inner[0]) && holds_only_folders(inner[0]);) {
      top = inner[0];
      inner = subfolders(top);
    }
    const Words folders = subfolders(top);
    if (std::ranges::any_of(folders, [&](const auto& folder) { return is_split(folder); })) {
      read_splits(folders);
    } else {
      read_classes(top, Split::unknown);
    }
    // torchvision follows links, and would take these images dozens of times or not at all.
    for (const auto& [path, defect] : tree_->obstacles) set_->report(path, defect);
  }

 private:
  [[nodiscard]] Words subfolders(const std::string& folder) const {
    return directly_in(tree_->folders, folder);
  }

  [[nodiscard]] bool holds_only_folders(const std::string& folder) const {
    return !below(*images_, folder).empty() && directly_in(*images_, folder).empty();
  }

  // A class may be called "train" too, but then it holds images.
  [[nodiscard]] bool is_split(const std::string& folder) const {
    return split_of(base_name(folder)) != Split::unknown && holds_only_folders(folder);
  }

  void read_splits(const Words& folders) {
    std::map<std::string, Words> classes;
    const Words* trained = nullptr;
    for (const auto& folder : folders) {
      const Split split = split_of(base_name(folder));
      if (below(*images_, folder).empty() && split == Split::unknown) continue;
      const Words& own = classes[folder] = read_classes(folder, split);
      if (split == Split::train) trained = &own;
    }
    for (const auto& [folder, own] : classes) {
      const Split split = split_of(base_name(folder));
      if (trained != nullptr && conflict(split, Split::train)) compare_classes(folder, own, *trained, split);
    }
  }

  // Classes are numbered in the order of their names, in each split apart.
  void compare_classes(const std::string& folder, const Words& own, const Words& trained, Split split) {
    for (const auto& name : own) {
      if (!std::ranges::binary_search(trained, name)) {
        set_->report(
            join(folder, name),
            {"defect.unknown-class-folder", {}, split == Split::test ? Severity::warning : Severity::error});
      }
    }
    for (const auto& name : trained) {
      if (!own.empty() && name < own.back() && !std::ranges::binary_search(own, name))
        set_->warning(folder, "defect.absent-class", quote(name));
    }
  }

  Words read_classes(const std::string& top, Split split) {
    Words names;
    for (const auto& folder : subfolders(top)) {
      const auto images = below(*images_, folder);
      const std::string name(base_name(folder));
      if (images.empty()) {
        if (!is_obstacle(folder)) set_->error(folder, "defect.empty-class");
        continue;
      }
      names.push_back(name);
      set_->count_class(name, std::ssize(images));
      for (const auto& image : images)
        add({.media = image, .split = split, .teaches = true, .category = name});
    }
    const Words loose = directly_in(*images_, top);
    if (split == Split::test) {
      for (const auto& image : loose) add({.media = image, .split = split});
    } else if (!loose.empty()) {
      set_->warning(loose.front(), "defect.outside-classes",
                    {"detail.files", {{"count", Count{std::ssize(loose)}}}});
    } else if (names.empty() && split != Split::unknown) {
      set_->error(top, "defect.no-samples");
    }
    if (names.size() == 1 && !conflict(split, Split::train))
      set_->warning(join(top, names[0]), "defect.one-class");
    for (const auto& path : below(tree_->hidden, top)) {
      if (folder_of(path) == top ? is_folder(path) : medium_of(path) == Medium::image)
        set_->warning(path, "defect.hidden");
    }
    return names;
  }

  [[nodiscard]] bool is_obstacle(const std::string& folder) const {
    return std::ranges::any_of(tree_->obstacles,
                               [&](const auto& obstacle) { return is_within(obstacle.first, folder); });
  }

  void add(Sample image) {
    Sample& sample = set_->add(std::move(image));
    if (!is_one_of<std::string_view>(extension_of(sample.media),
                                     {"jpg", "jpeg", "png", "ppm", "bmp", "pgm", "tif", "tiff", "webp"}))
      set_->warning({sample, sample.media}, "defect.skipped-type");
  }

  DataSet* set_;
  const Words* images_;
  const Tree* tree_;
};

void read_imagefolder(DataSet& set, const Survey& survey, const Words& /*claimed*/) {
  if (!set.is_one_file()) Reader(set, survey.images).read();
}

}  // namespace

Format imagefolder_format() { return {"imagefolder", Medium::image, detect_imagefolder, read_imagefolder}; }

}  // namespace jobmedic::datacheck
