#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "base/error.h"
#include "formats/logs/json_line.h"
#include "tests/formats/made_up_log.h"
#include "tests/tuner/exchange_rig.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using Lines = std::vector<std::string>;

TEST_CASE("every line of a log is imported, a duplicate, or skipped with its reason") {
  Store store;
  const std::string line = MadeUpLine().text();
  const Lines lines{line,
                    logs::compact(logs::JsonLine(line).root()),
                    MadeUpLine{.costs = "[0.003]"}.text(),
                    MadeUpLine{.target = "rocm -mcpu=gfx906"}.text(),
                    MadeUpLine{.task = "my_softmax", .costs = "[NaN]", .error_no = 4}.text(),
                    ansor_line,
                    MadeUpLine{.costs = "[Infinity]"}.text(),
                    line.substr(0, 100)};
  const std::string skips =
      "; 6: it is a record of Ansor (auto_scheduler); of TVM's logs only AutoTVM's are read"
      "; 7: it is no failure, and has the cost Infinity; 8: it is cut short";
  CHECK(store.import(lines) == "4 imported, 1 duplicates" + skips);
  CHECK(store.import(lines, "renamed.log") == "0 imported, 5 duplicates" + skips);
  CHECK_FALSE(store.has_admitted_kernels);
  // These are all that searches and queries read.
  CHECK(store.database.read([](db::Connection& reader) {
    return reader.integer("SELECT 1 FROM tasks UNION SELECT 1 FROM trials UNION SELECT 1 FROM records");
  }) == std::nullopt);

  const Lines dump = store.dump();
  REQUIRE(dump.size() == 4);
  CHECK(dump[0] ==
        R"({"tunerd":1,"kind":"log","source":"autotvm","task":"dense","shape":"m=4,n=16,k=8,batch=1",)"
        R"("layout":"","dtype":"f32","epilogue":"","target":")" +
            MadeUpLine().target +
            R"(","log_task":"dense_small_batch.gpu","config":{"tile_k":[-1,8]},"status":"ok","message":"",)"
            R"("time_ms":2.0,"measured_at":"2021-12-07T06:09:07Z","file":"a.log","line":)" +
            logs::json_string(line) + '}');
  CHECK_THAT(dump[2], ContainsSubstring(R"("target":"rocm -mcpu=gfx906")"));
  CHECK_THAT(dump[3],
             ContainsSubstring(R"("task":null)") &&
                 ContainsSubstring(
                     R"("status":"crash","message":"error_no 4: device runtime error","time_ms":null)"));
  Store other;
  CHECK(other.import(dump, "dump.jsonl") == "4 imported, 0 duplicates");
  CHECK(other.dump() == dump);
  CHECK_FALSE(other.has_admitted_kernels);
}

TEST_CASE("the format autotvm has the line that TVM would pick for each workload and target") {
  Store store;
  const std::string steady = MadeUpLine{.index = 2, .costs = "[2e-3,   2.0e-3]"}.text();
  const std::string elsewhere = MadeUpLine{.target = "rocm", .costs = "[1]"}.text();
  store.import({MadeUpLine{.index = 1, .costs = "[1e-3, 4e-3]"}.text(), steady,
                MadeUpLine{.index = 3, .costs = "[2e-3]", .unix_time = 1}.text(),
                MadeUpLine{.index = 4, .costs = "[1e-9]", .error_no = 5}.text(), elsewhere,
                MadeUpLine{.task = "never_valid", .error_no = 1}.text(),
                old_line("cuda", "direct", direct_cuda_knobs), old_line("vta", "direct", "[]")});
  const Lines best = store.dump(" AutoTVM");
  REQUIRE(best.size() == 3);
  CHECK(best[0] == steady);
  CHECK(best[1] == elsewhere);
  CHECK_THAT(best[2], StartsWith(R"({"input":["cuda","conv2d_nchw.cuda",)"));
  CHECK(store.left_out == 1);
  CHECK(store.import(best) == "0 imported, 3 duplicates");
  CHECK_THROWS_AS(store.dump("xml"), InputError);
}

TEST_CASE("a log's text stays text in a spreadsheet") {
  Store store;
  store.import({MadeUpLine{.target = R"(=HYPERLINK(\"x\",1))", .task = R"(@a\nb)"}.text()}, " -1;2");
  CHECK(
      store.dump_text("csv") ==
      "kind,source,task,shape,layout,dtype,epilogue,deterministic,direct,threads,pattern_hash,cache,target,"
      "architecture,device,provider,job,index,config,status,time_ms,message,measured_at,log_task,file\n"
      R"csv(log,autotvm,,,,,,,,,,,"'=HYPERLINK(""x"",1)",,,,,,"{""tile_k"":[-1,8]}",ok,2.0,,2021-12-07T06:09:07Z,)csv"
      "\"'@a\nb\",\"' -1;2\"\n");
}

TEST_CASE("a dump that broke off goes on from any reply") {
  Store store;
  for (int first = 0; first < 2000; first += 1000) {
    Lines lines;
    for (int number = first; number < first + 1000; ++number)
      lines.push_back(line_of_a_long_run(number).text());
    REQUIRE(store.import(lines) == "1000 imported, 0 duplicates");
  }
  pb::DumpRequest request;
  request.set_format("csv");
  std::vector<pb::DumpReply> replies;
  dump_database(store.database, request, [&](const pb::DumpReply& reply) { replies.push_back(reply); });
  REQUIRE(replies.size() > 3);
  const std::string whole = store.dump_text("csv");
  std::string start;
  for (const pb::DumpReply& last : replies) {
    std::string text = start += last.text();
    *request.mutable_after() = last.position();
    dump_database(store.database, request, [&](const pb::DumpReply& reply) { text += reply.text(); });
    CHECK((text == whole));
  }
}

TEST_CASE("a batch past its limits is refused whole") {
  Store store;
  CHECK_THROWS_AS(store.import(Lines(most_batch_lines + 1, "1")), InputError);
  CHECK_THROWS_AS(store.import({MadeUpLine().text(), std::string(most_batch_bytes, '1')}), InputError);
  CHECK(store.import({std::string(most_batch_bytes + 1, '1')}) ==
        "0 imported, 0 duplicates; 1: it is longer than 1 MiB");
  CHECK(store.dump().empty());
}

}  // namespace
}  // namespace tunerd::testing
