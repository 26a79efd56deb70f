#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <map>

#include "base/files.h"
#include "formats/table.h"
#include "formats/text_file.h"
#include "program/named_file.h"
#include "program/settings.h"
#include "tests/formats/saved_text.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Named = std::map<std::string, std::string>;
using namespace std::string_literals;

std::string text_in(const std::string& bytes) {
  return read_text(memory_file(bytes).path(), 1 << 20);
}

Named settings_in(const TemporaryFolder& folder, const std::string& bytes) {
  write_file(folder / "a.conf", bytes);
  Named found;
  Settings settings;
  settings.add("--some-count", Settings::Kind::plain,
               [&](const std::string& text) { found["count"] = text; });
  settings.add("--some-file", Settings::Kind::path, [&](const std::string& text) { found["file"] = text; });
  settings.use_file(folder / "a.conf");
  settings.load();
  return found;
}

TEST_CASE("text is the same in every encoding, with or without its mark") {
  for (const std::string& bytes : {"aé"s + "b", "\xEF\xBB\xBF"s + "aéb", "\xFF\xFE"s + "a\0\xE9\0b\0"s,
                                   "\xFE\xFF\0a\0\xE9\0b"s, "\xFF\xFE\0\0a\0\0\0\xE9\0\0\0b\0\0\0"s})
    CHECK(text_in(bytes) == "aéb");
  CHECK(text_in("a\0b\0\xE9\0"s) == "abé");
  CHECK(text_in("\0a\0b\0\xE9"s) == "abé");
  CHECK(text_in("").empty());
  CHECK(text_in(in_utf16(std::string(300'000, 'x'))).size() == 300'000);
}

TEST_CASE("what is no text is refused by name") {
  for (const auto& [bytes, cause] : Named{{in_utf16("ab") + 'c', "starts as UTF-16"},
                                          {in_utf16("a") + "\0\xDC"s + "b\0c\0"s, "starts as UTF-16"},
                                          {"PK\3\4", "workbook"},
                                          {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
                                          {"<!DOCTYPE html>", "web page"},
                                          {std::string((1 << 20) + 1, 'x'), "more than 1.0 MiB"}})
    CHECK_THROWS_WITH(text_in(bytes), ContainsSubstring(cause));
  CHECK_THROWS_WITH(read_named_file("--tokens", "/dev/zero"),
                    ContainsSubstring("--tokens /dev/zero: it holds more"));
  CHECK_THROWS_WITH(read_named_file("--tokens", "/"), ContainsSubstring("it is a folder"));
}

TEST_CASE("a table's row has a limit") {
  const Descriptor file = memory_file("a,b\n" + std::string(20'000, ','));
  CHECK_THROWS_WITH(read_table(file.path(), "a", [](const TableRow&) {}),
                    "line 2: it has more than 16384 cells");
}

TEST_CASE("settings mean the same however they were written") {
  const TemporaryFolder folder;
  const std::string clean = "some-count = 4\nsome-file = a b#1.db\n";
  for (const std::string& bytes :
       {clean, in_utf16(clean), "; old\rsome-count=4\rsome-file=a b#1.db\r"s,
        "some-count = 4  # why not\nsome-file = a b#1.db\t# the main one"s,
        "export TUNERD_SOME_COUNT='4'\r\nTUNERD_SOME_FILE=\"a b#1.db\" # quoted\r\n"s})
    CHECK(settings_in(folder, bytes) == Named{{"count", "4"}, {"file", folder / "a b#1.db"}});
  CHECK(settings_in(folder, "some-file = 'a #1'").at("file") == folder / "a #1");
  setenv("HOME", "/home/user", 1);
  CHECK(settings_in(folder, "some-file = ~/a.db").at("file") == "/home/user/a.db");

  for (const auto& [bytes, cause] : Named{{"\nsome-file = \"a", "line 2: the quote is never closed"},
                                          {"some-file = 'a' b", "line 1: only a comment"},
                                          {"[tunerd]\n", "line 1: expected `key = value`"},
                                          {clean + in_utf16("# more").substr(2), "partly in UTF-16"}})
    CHECK_THROWS_WITH(settings_in(folder, bytes), ContainsSubstring(cause));
}

TEST_CASE("a read that fails is an error, and no shorter file") {
  const TemporaryFolder folder;
  CHECK_THROWS_AS(read_file(folder.path()), std::system_error);
  const std::string contents(200'000, 'x');
  write_file(folder / "long", contents);
  CHECK(read_file(folder / "long") == contents);
}

}  // namespace
}  // namespace tunerd::testing
