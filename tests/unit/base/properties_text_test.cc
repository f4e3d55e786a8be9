// What holds for any text, size and secret.

#include "base/units.h"
#include "dice.h"
#include "record/secrets.h"

namespace jobmedic {
namespace {

std::string secret_from(Dice& dice) {
  return "Q" + dice.joined({"a", "Z", "9", "-", "_", "+"}, 30) + "x7Kp2";
}

// Keys, values and punctuation in no order.
std::string settings_from(Dice& dice) {
  return dice.joined({" token=", " api_key: ", " --password ", R"( "secret": "a b")",
                      " lr=", " Bearer abcdefgh1", " https://u:pw@h/", "?sig=abcdefgh", " 密码：", "hunter22",
                      " 0.1", " ", ",", "True", " hf_abcdefghijklmnopq"},
                     12);
}

TEST(AnyText, IsMadePrintableOnceAndForAll) {
  for_seeds(2000, [](Dice& dice) {
    const std::string raw = dice.bytes(12);
    const std::string clean = printable(raw);
    EXPECT_EQ(printable(clean), clean);
    EXPECT_EQ(clean == raw, is_printable(raw));
    for (const char* control : {"\x1b", "\n", "\r", "\b", "\x7F", "\xC2\x9B", "\xFF", "\xED\xA0"})
      EXPECT_FALSE(contains(clean, control)) << clean;
  });
}

TEST(AnyText, IsShortenedBetweenCharacters) {
  for_seeds(2000, [](Dice& dice) {
    const std::string text = printable(dice.bytes(20));
    const std::size_t longest = dice.up_to(40);
    const std::string cut = shorten(text, longest);
    EXPECT_LE(cut.size(), longest);
    EXPECT_TRUE(is_printable(cut));
    EXPECT_TRUE(text.starts_with(cut.substr(0, cut.find('.'))));
  });
}

TEST(AnySize, IsReadBackFromItsWordsWithinRounding) {
  for_seeds(2000, [](Dice& dice) {
    const Bytes size = dice.between(0, Count{1} << dice.up_to(58));
    EXPECT_LE(std::abs(parse_bytes(format_bytes(size)).value_or(-size) - size), size / 19) << size;
  });
}

TEST(AnyDuration, IsTheSumOfItsParts) {
  for_seeds(500, [](Dice& dice) {
    const std::array parts{dice.between(0, 999), dice.between(0, 99), dice.between(0, 9999)};
    const auto text =
        std::to_string(parts[0]) + "h" + std::to_string(parts[1]) + "m" + std::to_string(parts[2]) + "ms";
    EXPECT_EQ(parse_duration(text), parts[0] * 1h + parts[1] * 1min + parts[2] * 1ms) << text;
  });
}

TEST(Masking, AgainChangesNothing) {
  for_seeds(2000, [](Dice& dice) {
    const SecretMask mask;
    const std::string text = settings_from(dice);
    const std::string once = mask.mask_text(text);
    EXPECT_EQ(mask.mask_text(once), once) << text;
  });
}

TEST(Masking, NeverLeavesALearnedSecret) {
  for_seeds(1000, [](Dice& dice) {
    const Words secrets{secret_from(dice), secret_from(dice), secret_from(dice)};
    SecretMask mask;
    mask.learn_variable("HF_TOKEN", secrets[0]);
    const auto command =
        mask.mask_command({"x", secrets[2], "--password", secrets[1], "api_key=" + secrets[2]});
    std::string text;
    for (const auto& secret : secrets) text += settings_from(dice) + secret + dice.joined(secrets, 2);
    const std::string shown = shell_join(command) + mask.mask_line(text);
    EXPECT_FALSE(contains(shown, "x7Kp2")) << shown;
  });
}

}  // namespace
}  // namespace jobmedic
