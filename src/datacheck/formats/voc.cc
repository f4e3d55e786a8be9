// Pascal VOC: an XML file for each image, and perhaps lists of ids for the splits.

#include <pugixml.hpp>
#include <set>

#include "base/encoding.h"
#include "datacheck/formats/format.h"
#include "datacheck/formats/lines.h"
#include "datacheck/formats/locate.h"
#include "datacheck/geometry.h"
#include "datacheck/progress.h"

namespace jobmedic::datacheck {
namespace {

constexpr Bytes kLargestDocument = 32 * kMiB;
constexpr int kDeepestXml = 200;

Claim detect_voc(const DataSet& /*set*/, const Survey& survey) {
  Claim claim;
  for (const auto& text : survey.texts) {
    if (extension_of(text.path) != "xml") continue;
    // CVAT's own format starts with <annotations>.
    if (contains(text.head, "<annotation>") || contains(text.head, "<annotation "))
      return {Fit::certain, {text.path}};
    if (!survey.images.empty()) claim = {Fit::faint, {text.path}};
  }
  return claim;
}

struct DepthGauge : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node& /*node*/) override { return depth() < kDeepestXml; }
};

// Where an & starts no entity. pugixml lets that pass, and Python does not.
std::size_t bare_ampersand(std::string_view xml) {
  if (contains(xml, "<!")) return std::string_view::npos;  // comments and CDATA may hold one
  for (auto at = xml.find('&'); at != std::string_view::npos; at = xml.find('&', at + 1)) {
    const auto name = xml.substr(at + 1, 12).substr(0, xml.substr(at + 1, 12).find(';'));
    if (!name.starts_with('#') && !is_one_of<std::string_view>(name, {"amp", "lt", "gt", "quot", "apos"}))
      return at;
  }
  return std::string_view::npos;
}

class Annotation {
 public:
  Annotation(DataSet& set, Sample& sample, std::string text)
      : set_(&set), sample_(&sample), text_(std::move(text)) {}

  // Returns the name of the image, as the file gives it.
  std::string read() {
    if (!parse()) return {};
    const auto root = document_.document_element();
    read_size(root.child("size"));
    // The <part>s of an object have boxes too, which loaders pass over.
    for (const auto object : root.children("object")) read_object(object);
    return std::string(trim(root.child_value("filename")));
  }

 private:
  Place at(std::ptrdiff_t offset) {
    const auto end = std::min(static_cast<std::size_t>(std::max<std::ptrdiff_t>(offset, 0)), text_.size());
    if (end < counted_) line_ = 1, counted_ = 0;
    line_ += std::ranges::count(std::string_view(text_).substr(counted_, end - counted_), '\n');
    counted_ = end;
    return {*sample_, line_};
  }

  bool fail(std::ptrdiff_t offset, std::string_view kind, Message detail = {}) {
    set_->error(at(offset), kind, std::move(detail));
    return false;
  }

  bool parse() {
    const auto outcome =
        document_.load_buffer(text_.data(), text_.size(), pugi::parse_default | pugi::parse_declaration);
    if (!outcome) return fail(outcome.offset, "defect.xml-syntax", quote(outcome.description()));
    if (DepthGauge gauge; !document_.traverse(gauge))
      return fail(0, "defect.too-deep", {"detail.levels", {{"limit", Count{kDeepestXml}}}});
    if (const auto second = document_.document_element().next_sibling(); second.type() == pugi::node_element)
      return fail(second.offset_debug(), "defect.xml-syntax", quote(second.name()));
    if (outcome.encoding != pugi::encoding_utf8) return true;

    const auto declared = lower_case(document_.first_child().attribute("encoding").value());
    if (declared.starts_with("gb") || declared == "big5" || declared == "shift_jis") {
      set_->warning(at(0), "defect.xml-encoding", quote(declared));
    } else if ((declared.empty() || declared.starts_with("utf")) && !is_utf8(text_)) {
      set_->error(*sample_, "defect.not-utf8");
    }
    const auto bare = bare_ampersand(text_);
    return bare == std::string::npos ||
           fail(static_cast<std::ptrdiff_t>(bare), "defect.xml-syntax", quote("&"));
  }

  void read_size(pugi::xml_node size) {
    if (!size) {
      set_->warning(*sample_, "defect.no-size");
      return;
    }
    const auto width = parse_number(size.child_value("width"));
    const auto height = parse_number(size.child_value("height"));
    if (!width || !height) {
      set_->error(at(size.offset_debug()), "defect.not-a-number", quote("width, height"));
      return;
    }
    sample_->extent = {*width, *height};
  }

  void read_object(pugi::xml_node object) {
    const Place place = at(object.offset_debug());
    const auto name = trim(object.child_value("name"));
    if (name.empty()) set_->error(place, "defect.missing-key", quote("name"));
    if (!name.empty()) set_->count_class(name);
    sample_->teaches = true;
    const auto box = object.child("bndbox");
    if (!box) {
      // Some tools outline an object in other ways.
      const bool outlined = !object.child("polygon").empty() || !object.child("robndbox").empty();
      set_->report(place,
                   {"defect.missing-key", quote("bndbox"), outlined ? Severity::warning : Severity::error});
      return;
    }
    std::vector<double> edges;
    for (const char* key : {"xmin", "ymin", "xmax", "ymax"}) {
      const auto edge = parse_number(box.child_value(key));
      if (!edge) {
        set_->error(place, box.child(key).empty() ? "defect.missing-key" : "defect.not-a-number", quote(key));
        return;
      }
      edges.push_back(*edge);
    }
    if (edges[0] < 1 || edges[1] < 1) set_->warning(place, "defect.zero-based");
    add_box(*set_, *sample_, box_of(edges[0], edges[1], edges[2], edges[3], place.line));
  }

  DataSet* set_;
  Sample* sample_;
  std::string text_;
  pugi::xml_document document_;
  std::size_t counted_ = 0;
  Count line_ = 1;
};

// A devkit may hold several years, each with its own ImageSets/Main.
void read_list(DataSet& set, const std::string& path, const std::map<std::string, Sample*>& by_id) {
  const Split split = split_of(stem_of(path));
  const std::string year(folder_of(folder_of(folder_of(path))));
  set.sources.push_back(path);
  Count listed = 0;
  const bool whole =
      read_lines(set, path, {.bom = {"detail.bom-voc"}}, [&](std::string_view text, Count line) {
        ++listed;
        auto found = by_id.find(join(year, trim(text)));
        if (found == by_id.end()) found = by_id.find(join(year, stem_of(words_of(text).front())));
        if (found == by_id.end()) {
          // The answers for a challenge's test set are withheld.
          set.report({path, line}, {"defect.unknown-id", quote(text),
                                    split == Split::test ? Severity::warning : Severity::error});
        } else if (conflict(found->second->split, split)) {
          set.add(
              {.media = found->second->media, .label = path, .line = line, .split = split, .teaches = true});
        } else if (split != Split::unknown) {
          found->second->split = split;
        }
      });
  if (whole && listed == 0 && split == Split::train) set.error(path, "defect.empty-file");
}

void read_lists(DataSet& set) {
  std::set<std::string> lists;
  std::set<std::string_view> years;
  for (const auto& path : set.tree().files) {
    if (lower_case(folder_of(path)).ends_with("/imagesets/main") && extension_of(path) == "txt" &&
        is_one_of<std::string_view>(lower_case(stem_of(path)), {"train", "val", "trainval", "test"}))
      years.insert(folder_of(folder_of(folder_of(*lists.insert(path).first))));
  }
  std::map<std::string, Sample*> by_id;
  for (const auto year : years) {
    for (auto& sample : set.samples) {
      if (!is_within(sample.label, year)) continue;
      // An id may have folders in it, and is then relative to Annotations.
      const auto inner = std::string_view(sample.label).substr(year.size() + 1);
      by_id[join(year, inner.substr(0, inner.rfind('.')).substr(inner.find('/') + 1))] = &sample;
      by_id.try_emplace(join(year, stem_of(inner)), &sample);
    }
  }
  for (const auto& path : lists) read_list(set, path, by_id);
}

bool is_mask(std::string_view image) { return contains(lower_case(image), "/segmentation"); }

void report_unlabelled(DataSet& set, const Words& images) {
  std::set<std::string_view> used;
  std::set<std::string_view> folders;
  for (const auto& sample : set.samples) folders.insert(folder_of(*used.insert(sample.media).first));
  for (const auto& image : images) {
    if (!used.contains(image) && folders.contains(folder_of(image))) set.warning(image, "defect.no-label");
  }
}

void read_voc(DataSet& set, const Survey& survey, const Words& /*claimed*/) {
  Partners images(set);
  for (const auto& path : set.tree().files) {
    if (medium_of(path) == Medium::image && !is_mask(set.shown(path).insert(0, "/")))
      images.add(stem_of(path), path);
    if (set.is_one_file() ? path == set.target() : extension_of(path) == "xml")
      set.add({.label = path, .split = set.split_named_by(folder_of(path))});
  }
  // Other programs leave XML about, but not among the annotations.
  std::set<std::string_view> folders;
  for (const auto& text : survey.texts) {
    if (contains(text.head, "<annotation")) folders.insert(folder_of(text.path));
  }
  std::erase_if(set.samples, [&](const Sample& sample) {
    return !folders.empty() && !folders.contains(folder_of(sample.label)) &&
           images.find(stem_of(sample.label), sample.label) == nullptr;
  });

  Progress progress({"dataset.reading"}, std::ssize(set.samples));
  in_parallel(progress, set.samples.size(), [&](std::size_t at) {
    Sample& sample = set.samples[at];
    auto text = read_document(set, sample, kLargestDocument);
    const std::string named = text ? Annotation(set, sample, std::move(*text)).read() : "";
    // Most loaders go by the XML's own name, and <filename> is often left over from before a renaming.
    const std::string* image = images.find(stem_of(sample.label), sample.label);
    if (image == nullptr) {
      image = images.find(stem_of(named), sample.label);
      if (image != nullptr) set.warning(sample, "defect.paired-by-filename", quote(named));
    }
    if (image == nullptr) {
      set.error(sample, "defect.no-image", named.empty() ? Message{} : quote(named));
      return;
    }
    sample.media = *image;
  });
  report_unlabelled(set, survey.images);
  if (!set.is_one_file()) read_lists(set);
}

}  // namespace

Format voc_format() { return {"voc", Medium::image, detect_voc, read_voc}; }

}  // namespace jobmedic::datacheck
