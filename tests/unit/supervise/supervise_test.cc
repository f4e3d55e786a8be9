#include <gtest/gtest.h>

#include "supervise/job/ring.h"
#include "supervise/recorder/pace.h"

namespace jobmedic {
namespace {

void write_to(Ring& ring, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto space = ring.space();
    const auto length = bytes.copy(space.data(), space.size());
    ring.publish(length);
    bytes.remove_prefix(length);
  }
}

// How many samples a quiet job gets in a minute, with this much of 100 GiB in use.
int samples_a_minute(Bytes used, Bytes growth_a_second) {
  Pace pace;
  int samples = 0;
  for (Millis now = 1min; now < 2min; now += pace.until_next_tick(now)) {
    const Bytes size = used + growth_a_second * (now - 1min).count() / 1000;
    pace.glanced(now, size, {});
    if (!pace.sample_due(now)) continue;
    pace.sampled({.time = now, .memory = {{.name = "host", .limit = 100 * kGiB, .used = size}}}, {});
    ++samples;
  }
  return samples;
}

TEST(Ring, HandsOverEverythingAcrossTheWrap) {
  const auto ring = Ring::create();
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    const std::string bytes = std::string(700'001, letter) + "end";
    write_to(*ring, bytes);
    const auto backlog = ring->take();
    EXPECT_TRUE(backlog.bytes == bytes && !backlog.after_loss);
  }
}

TEST(Ring, LosesTheOldestAndSaysSo) {
  const auto ring = Ring::create();
  write_to(*ring, "first" + std::string(3 * Ring::kSize, 'x') + "last");
  const auto backlog = ring->take();
  EXPECT_TRUE(backlog.after_loss && backlog.bytes.ends_with("last"));
  EXPECT_FALSE(ring->take().after_loss);
}

TEST(Pace, SamplesFasterAsHeadroomShrinks) {
  EXPECT_EQ(samples_a_minute(10 * kGiB, 0), 60);
  EXPECT_GT(samples_a_minute(80 * kGiB, 0), 90);
  EXPECT_GT(samples_a_minute(95 * kGiB, 0), samples_a_minute(80 * kGiB, 0));
  EXPECT_GT(samples_a_minute(10 * kGiB, kGiB), 2 * samples_a_minute(10 * kGiB, 0));
}

}  // namespace
}  // namespace jobmedic
