#include "output/text/escape.h"

#include <gtest/gtest.h>

#include "output/text/json.h"

namespace ptdecode {
namespace {

TEST(Escape, TerminalKeepsTextAndSpellsOutControls) {
  EXPECT_EQ(printable("std::map<a, b>::größe\\"), "std::map<a, b>::größe\\");
  EXPECT_EQ(printable("a\033[2Jb\n\t\x7f"), "a\\x1b[2Jb\\x0a\\x09\\x7f");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b") << "the one-character CSI";
  EXPECT_EQ(printable("\x9b"), "\\x9b") << "and its 8-bit form";
  EXPECT_EQ(printable("\xc0\x9b"), "\xc0\\x9b") << "an overlong ESC";
  EXPECT_EQ(printable("\xe2\x80\x9c"), "\xe2\x80\x9c") << "the same byte inside a character";
}

TEST(Escape, JsonIsValidForAnyBytes) {
  EXPECT_EQ(json_string("a\"b\\c\n"), R"("a\"b\\c\u000a")");
  EXPECT_EQ(json_string("</script>"), R"("\u003c/script>")");
  EXPECT_EQ(json_string("é\xff\xe2\x82"), "\"é\uFFFD\uFFFD\uFFFD\"");
  EXPECT_EQ(json_string("\xed\xa0\x80"), "\"\uFFFD\uFFFD\uFFFD\"") << "a surrogate";
}

TEST(Escape, JsonDocumentsKeepTheirOrderAndAreValidForAnyBytes) {
  const Json document{{"z", "</script>\xc2\x9b\x7f"}, {"a\xe9", {1, string_or_null(""), "\"é\n"}}};
  EXPECT_EQ(json_text(document), R"({"z":"\u003c/script>\u009b\u007f","a)"
                                 "\uFFFD"
                                 R"(":[1,null,"\"é\n"]})");
}

TEST(Escape, CsvQuotesAndDisarmsFormulas) {
  EXPECT_EQ(csv_field(""), "");
  EXPECT_EQ(csv_field("main"), "main");
  EXPECT_EQ(csv_field("f<a, \"b\">"), "\"f<a, \"\"b\"\">\"");
  EXPECT_EQ(csv_field("=1+1"), "'=1+1");
  EXPECT_EQ(csv_field("a\nb"), "a\\x0ab");
  EXPECT_EQ(csv_field("é\xe9x"), "é\uFFFDx");
}

TEST(Escape, HtmlHasNoMarkup) {
  EXPECT_EQ(html_text("<a href='x'>&\"\x01"), "&lt;a href=&#39;x&#39;&gt;&amp;&quot;\\x01");
}

}  // namespace
}  // namespace ptdecode
