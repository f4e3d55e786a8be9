#pragma once

#include <optional>
#include <string>
#include <vector>

#include "datacheck/dataset.h"

namespace jobmedic::datacheck {

// What a YOLO set's data.yaml says.
struct YoloConfig {
  struct Source {
    Split split;
    std::string path;  // a folder of images, a list of them, or one; it exists
  };

  std::vector<Source> sources;
  std::optional<Count> classes;
  Words names;
  std::size_t keypoints = 0;
  std::size_t values_per_keypoint = 0;
};

// Reports what is wrong with it, and returns the rest.
YoloConfig read_yolo_config(DataSet& set, const std::string& path);

}  // namespace jobmedic::datacheck
