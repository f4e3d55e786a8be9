#include <gmock/gmock.h>

#include "dice.h"
#include "heap_image.h"
#include "stacks/objects/locals.h"

namespace jobmedic {
namespace {

TEST(HeapWalk, NamesAListThatHasGrownInEveryLayout) {
  for (const PythonLayout& layout : kPythonLayouts) {
    if (!layout.has_objects()) continue;
    HeapImage image(layout);
    image.resize_list(1000);
    const Landmarks earlier = landmarks_of(ImageWalk(image).heap);
    image.resize_list(3000);
    ImageWalk later(image);
    const HeapChange change = compare_heaps(later.reader, later.heap, earlier);
    ASSERT_EQ(change.hoards.size(), 1U) << layout.minor;
    const Hoard& hoard = change.hoards.front();
    EXPECT_EQ(std::tie(hoard.path, hoard.item, hoard.gained_items), std::tuple("kept", "bytes", 2000));
    EXPECT_NEAR(static_cast<double>(hoard.gained) / (2000 * HeapImage::kItemSize), 1.07, 0.02);
  }
}

TEST(HeapWalk, ReadsNoMoreOfALargerContainer) {
  const auto fetches_for = [](Count items) {
    HeapImage image(kPythonLayouts.back());
    image.resize_list(items);
    const ImageWalk walk(image);
    return image.fetches();
  };
  EXPECT_LE(fetches_for(200'000), 2 * fetches_for(20'000));
}

TEST(HeapWalk, EndsOnAHeapThatHasChangedUnderIt) {
  for_seeds(200, [](Dice& dice) {
    HeapImage image(kPythonLayouts.at(3 + dice.up_to(kPythonLayouts.size() - 4)));
    image.resize_list(50);
    const auto place = [&] {
      return HeapImage::kStart + dice.up_to((image.end() - HeapImage::kStart) / 8 - 1) * 8;
    };
    for (int i = 0; i < 300; ++i)
      image.put(place(), 0, dice.one_in(2) ? place() : Address{1} << dice.up_to(63));
    ImageWalk walk(image);
    EXPECT_LE(compare_heaps(walk.reader, walk.heap, {}).hoards.size(), 12U);
    EXPECT_LE(image.fetches(), ImageWalk::kFetches);
  });
}

TEST(Locals, KeepAPathButNoOtherText) {
  for (const char* path : {"a.jpg", "shards/7.txt", "/data/my scans/7", "../x/y", "数据/猫.png"})
    EXPECT_TRUE(looks_like_path("x", path)) << path;
  for (const char* text :
       {"and/or", "Hello. It is me.", "me@example.org", "3.14", "hello", "jane.doe", "a line\\x0aof.text"})
    EXPECT_FALSE(looks_like_path("x", text)) << text;
  EXPECT_FALSE(looks_like_path("profile", "likes a/b"));
  EXPECT_TRUE(looks_like_path("image_dir", "my scans/train"));
}

}  // namespace
}  // namespace jobmedic
