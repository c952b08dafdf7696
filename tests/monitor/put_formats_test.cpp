// What tpmon put says about a file, and that its advice works.

#include "tests/support/bank_files.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class PutFormats : public System {
 protected:
  void SetUp() override { define("groups: {U: {access: user, queues: {A: {}, SMALL: {capacity: 1}}}}"); }
};

TEST_F(PutFormats, EachRefusal_PutsNothingAndNamesFlagsThatReadTheFile) {
  struct Case {
    const char* making;
    std::string flags;
    const char* advice;
    std::string mended;
    const char* bodies;
  };
  for (const Case& each : std::initializer_list<Case>{
           {R"(printf 'a\nb\n' | iconv -t UTF-16 >in)", "in", "--encoding UTF-16.", "in --encoding utf-16",
            "a\nb\n"},
           {R"(printf 'a\nb\n' | iconv -t UTF-16LE >in)", "in", "--encoding UTF-16LE", "in --encoding UTF-16LE",
            "a\nb\n"},
           {R"(printf 'a\n\xe9\n' >in)", "in", "WINDOWS-1252", "in --encoding WINDOWS-1252", "a\né\n"},
           {R"(printf 'a\n\xe9\n' >in)", "in", "--encoding binary", "in --encoding binary", "a\n\xe9\n"},
           {"seq 2 | gzip >in", "in", "gzip -dc", "<(gzip -dc in)", "1\n2\n"},
           {R"(printf 'n\n1\n' >in.CSV)", "in.CSV", "--format lines", "in.CSV --format lines", "n\n1\n"},
           {R"(printf 'n\tm\n1\t2\n' >in.tsv)", "in.tsv", "--format tsv", "in.tsv --format tsv",
            "{\"n\":\"1\",\"m\":\"2\"}\n"},
           {R"(printf 'n;m\n1;2\n' >in)", "in --format csv", "--separator ';'", "in --format csv --separator ';'",
            "{\"n\":\"1\",\"m\":\"2\"}\n"},
           {R"(printf 'March\nn,m\n1,2\n' >in)", "in --format csv", "--title-rows",
            "in --format csv --title-rows 1", "{\"n\":\"1\",\"m\":\"2\"}\n"},
           {R"(printf '[1]\n[2]\n' >in.json)", "in.json", "--format lines", "in.json --format lines", "[1]\n[2]\n"},
           {R"(printf '\xc1\x12\x3c' >in)", "in --record-length 3 --encoding IBM037", "--encoding binary",
            "in --record-length 3 --encoding binary", "\xc1\x12\x3c\n"}}) {
    ok(each.making);
    const Finished refused = run("tpmon put -q A " + each.flags);
    EXPECT_NE(refused.status, 0) << each.making;
    EXPECT_THAT(refused.err, HasSubstr(each.advice));
    EXPECT_EQ(ok("tpmon put -q A " + each.mended + " >&2; tpmon get -q A"), each.bodies) << each.making;
  }
}

TEST_F(PutFormats, ABadLastRecordOfAFile_IsFoundBeforeTheFirstPutOrCall) {
  ok(R"(seq 60000 >in; printf '\xff\n' >>in)");
  for (const char* command : {"tpmon put -q A in", "tpmon put -q A <in", "tpmon pub news in", "tpmon call -q A in"})
    EXPECT_THAT(run(command), Exits(1, "line 60001: it is not UTF-8 text")) << command;
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(PutFormats, ABadRecordInAPipe_IsNotSaidToPassOnARerun) {
  EXPECT_THAT(run(R"(printf 'id\n1\n2,2\n3\n' | tpmon put -q A --format csv --dedup-field id)"),
              Exits(3, "mend that and run it again with --skip 1."));
  EXPECT_EQ(ok(R"(printf 'id\n1\n2\n3\n' | tpmon put -q A --format csv --skip 1 >&2; tpmon get -q A | tr -dc 0-9)"),
            "123");
}

TEST_F(PutFormats, ASlowPipesValuesAndRows_AreCommittedAsTheyCome) {
  ok("mkfifo gate");
  for (const auto& [format, start, rest] :
       {std::tuple{"json", R"([{"n":"1"},\n{"n":)", R"("2"}])"}, {"csv", R"(n\n1\n"2)", "\""}}) {
    const auto writer =
        spawn(fmt::format("{{ printf '{}'; cat gate; }} | tpmon put -q A --format {}", start, format));
    EXPECT_EQ(ok(fmt::format("tpmon get -q A --wait 50; echo '{}' >gate", rest)), "{\"n\":\"1\"}\n");
    EXPECT_THAT(writer->wait(), Exits(0, "Put 2 messages"));
    EXPECT_EQ(ok("tpmon get -q A"), "{\"n\":\"2\"}\n");
  }
}

TEST_F(PutFormats, AWrongTotal_RefusesEvenAPipeAndASoundFileResumesByItsDataRecords) {
  Lines lines = zengin_file({10, 20, 30});
  write("good", joined(lines, "\r\n"));
  lines[3] = zengin_transfer(3, 31);
  write("bad", joined(lines, "\r\n"));
  EXPECT_THAT(run("cat bad | tpmon put -q A --layout zengin"),
              Exits(1, "trailer.total is 60, but the sum of amount in the batch is 61"));
  EXPECT_THAT(run("tpmon put -q SMALL --layout zengin --job j --wait 0 good"), Exits(75, "1 of 3 records are in"));
  const auto rerun = spawn("tr -d '\\r\\n' <good | tpmon put -q SMALL --layout zengin --job j");
  EXPECT_EQ(ok("tpmon get -q SMALL -n 3 --wait 50 | grep -o 'amount\":\"[0-9]*' | tr -dc 0-9"), "102030");
  EXPECT_EQ(rerun->wait().status, 0);
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(PutFormats, ADryRun_ShowsRecordsAndTotalsWithNoDatabase) {
  write("in", joined(nacha_file(), "\n"));
  const std::string shown =
      ok("rm tpmon.yaml; env -u TPMON_DATABASE tpmon put --dry-run --layout nacha --dedup-field trace_number in | "
         "tr -s ' '");
  EXPECT_THAT(shown, testing::AllOf(HasSubstr("dedup=000000000000002 {\"transaction_code\":\"27\""),
                                    HasSubstr("file_control.total_credit 12.34 1\n"),
                                    HasSubstr("has 2 records. None was put")));
}

TEST_F(PutFormats, ALongLoad_ShowsItsProgressOnlyOnATerminal) {
  const auto writer =
      spawn("seq 1000 >in; script --quiet --flush --return --command 'tpmon put -q SMALL in' shown");
  ASSERT_TRUE(eventually([&] {
    return ok("tpmon get -q SMALL --wait 9 -n 1 >&2; cat shown").find(" of 1,000 records are in") !=
           std::string::npos;
  }));
  EXPECT_EQ(run("tpmon put -q A in").err, "");
}

TEST_F(PutFormats, FlagsThatDoNotGoTogether_AreExplained) {
  for (const auto& [flags, problem] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--encoding KLINGON", "iconv -l"},
           {"--encoding UTF-8//IGNORE", "iconv -l"},
           {"--separator ';'", "needs --format csv"},
           {"--format csv --encoding binary", "other than binary"},
           {"--layout zenigin", "nacha, zengin"},
           {"--layout zengin --key-bytes 1-2", "--key-field"},
           {"--results", "needs --job"},
           {"--due tomorrow", "is not a time"}})
    EXPECT_THAT(run(fmt::format("tpmon put -q A {} /dev/null", flags)), Exits(2, problem));
}

}  // namespace
}  // namespace tpmon::test
