#include <gtest/gtest.h>

#include <csignal>

#include "base/encoding.h"
#include "base/signal_names.h"
#include "base/text.h"
#include "base/units.h"

namespace jobmedic {
namespace {

TEST(Units, DurationsAsPeopleTypeThem) {
  EXPECT_EQ(parse_duration("90"), 90s);
  EXPECT_EQ(parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("10min"), 10min);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("2d"), 48h);
  for (const char* bad : {"", "s", "-1s", "1h30", "nan", "inf", "10 apples", "99999999999999d"}) {
    EXPECT_EQ(parse_duration(bad), std::nullopt) << bad;
  }
}

TEST(Units, SizesKeepTwoOrThreeFigures) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
  EXPECT_EQ(format_bytes(400 * kMiB), "400 MiB");
  EXPECT_EQ(format_bytes(kGiB - 1), "1.0 GiB");
  EXPECT_EQ(format_bytes(23 * kGiB + 512 * kMiB), "23.5 GiB");
}

TEST(Text, KeyedNumberMatchesWholeKeys) {
  EXPECT_EQ(keyed_number("oom_kill_disable 7\noom_kill 3\n", "oom_kill"), 3);
  EXPECT_EQ(keyed_number("inactive_file 5\nactive_file 6", "active_file"), 6);
  EXPECT_EQ(keyed_number("VmRSS:\t  12 kB\n", "VmRSS"), 12);
  EXPECT_EQ(keyed_number("oom_kill_disable 0\n", "oom_kill"), std::nullopt);
}

TEST(Text, WidthIsInColumns) {
  EXPECT_EQ(display_width("已杀死 ok"), 9U);
  EXPECT_EQ(display_width("e\u0301"), 1U);
  EXPECT_EQ(display_width("\uFF76█"), 2U);
}

TEST(Encoding, WhatCannotBeDecodedIsLeftOver) {
  const Decoded cut = to_text("\xD2\xD1\xC9", "GB18030");
  EXPECT_EQ(cut.text, "已");
  EXPECT_EQ(cut.rest, "\xC9");
  EXPECT_EQ(to_text("abc", "no such encoding").rest, "abc");
}

TEST(Encoding, Utf8IsCheckedStrictly) {
  EXPECT_TRUE(is_utf8("") && is_utf8("已\x1b\U0010FFFF"));
  for (const char* bytes : {"\xC0\xAF", "\xED\xA0\x80", "\xE5\xB7", "\xF4\x90\x80\x80"})
    EXPECT_FALSE(is_utf8(bytes)) << printable(bytes);
  EXPECT_FALSE(is_utf8({"a\0b", 3}));
}

TEST(Text, PrintableKeepsChineseAndDefusesTheRest) {
  EXPECT_EQ(printable("已杀死 ok"), "已杀死 ok");
  EXPECT_EQ(printable("\x1b[2J\xff\n"), "\\x1b[2J\\xff\\n");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");
  EXPECT_EQ(shorten("已杀死已杀死", 10), "已杀...");
}

TEST(Text, PathsAndShellWords) {
  EXPECT_TRUE(is_within("/a/b", "/a"));
  EXPECT_TRUE(is_within("/a", "/"));
  EXPECT_FALSE(is_within("/ab", "/a"));
  EXPECT_EQ(shell_join(Words{"a", "", "it's", "$(x)"}), R"(a '' 'it'\''s' '$(x)')");
}

TEST(Signals, AreReadInEveryForm) {
  for (const char* form : {"9", "SIGKILL", "Killed", "已杀死"})
    EXPECT_EQ(parse_signal(form), SIGKILL) << form;
  EXPECT_EQ(parse_signal(""), std::nullopt);
  EXPECT_EQ(parse_signal("692"), std::nullopt);
}

}  // namespace
}  // namespace jobmedic
