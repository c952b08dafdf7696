// tpmon put, job, get and browse.

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Put : public System {
 protected:
  void SetUp() override {
    define(
        "groups:\n  U: {access: user, queues: {A: {}, SMALL: {capacity: 5}}}\n  G: {access: user, partitions: 4}");
  }
  std::string job(const std::string& columns) { return sql("SELECT " + columns + " FROM dbq.jobs"); }
};

TEST_F(Put, LinesAsPeopleSaveThem_ReadLikeCleanOnes) {
  for (const char* text : {"a\nb c\n",
                           "\xef\xbb\xbf"
                           "a\r\n\r\nb c",
                           "\n\na\n\nb c\n\n", "a\rb c\r",
                           "a\r\r\n\xef\xbb\xbf"
                           "b c\n"}) {
    write("in", text);
    EXPECT_EQ(ok("tpmon put -q A in; tpmon get -q A"), "Put 2 messages on A.\na\nb c\n");
  }
  write("in", std::string("\xff\xfe"
                          "a\0\n\0",
                          6));
  EXPECT_THAT(run("tpmon put -q A in"), Exits(1, "It looks like UTF-16"));
}

TEST_F(Put, WholeAndFixedLengthRecords_KeepEveryByte) {
  write("in", std::string("\xef\xbb\xbf\r\n\0", 6));
  ok("tpmon put -q A --whole in; tpmon put -q A --record-length 3 --key-bytes 2-3 in");
  EXPECT_THAT(ok("tpmon browse -q A -n 3 --json"), HasSubstr(R"("body":"\r\n\u0000")"));
  EXPECT_EQ(sql("SELECT encode(body, 'hex'), key FROM dbq.get('A', 9)"),
            "efbbbf0d0a00|,efbbbf|\\xbbbf,0d0a00|\\x0a00");
  EXPECT_THAT(run("tpmon put -q A --record-length 4 in"), Exits(1, "it has 3 bytes, not 4"));
  EXPECT_THAT(ok("printf '\\xff' | tpmon put -q SMALL --encoding binary; tpmon get -q SMALL --json"),
              HasSubstr(R"("body_base64":"/w==")"));
}

TEST_F(Put, KeyAndDedupFields_KeepTheirDigitsAndIgnoreNestedNamesakes) {
  write("in", R"({"n": {"id": 0}, "id": 123456789012345678901, "k": "é"}
{"id": 123456789012345678902, "k": 7}
{"k": 7, "id": 123456789012345678901}
)"
              " \t\n");
  EXPECT_EQ(ok("tpmon put -q A --key-field k --dedup-field id in"), "Put 2 messages on A; dropped 1 duplicate.\n");
  EXPECT_EQ(sql("SELECT key, dedup FROM dbq.get('A', 9)"), "é|123456789012345678901,7|123456789012345678902");
  EXPECT_THAT(run("tpmon put -q A --key-field missing in"),
              Exits(1, "in, line 1: it has no string or number in field missing"));
  EXPECT_THAT(run("tpmon put -q A --dedup one in"), Exits(2, "more than one message"));
}

TEST_F(Put, ToAGroup_KeysGoWhereSqlSendsThemAndNoKeyMeansOneQueue) {
  ok("printf 'a1\\nc1\\na2\\nb1\\n' | tpmon put -d G --key-bytes 1-1");
  EXPECT_EQ(ok("tpmon get -q G_3"), "a1\na2\nb1\n");
  ok("tpmon get -q G_4; seq 12000 | tpmon put -d G");
  EXPECT_EQ(sql("SELECT depth FROM dbq.queues WHERE depth > 0"), "12000");
}

TEST_F(Put, ABadRecordMidwayThroughAPipe_SaysHowManyAreInAndHowToGoOn) {
  write("in", "a\nb\n" + std::string(20 << 20, 'x') + "\nd\n");
  const Finished end = run("cat in | tpmon put -q A");
  EXPECT_THAT(end, Exits(3, "input, line 3: it is too long"));
  EXPECT_THAT(end.err, testing::AllOf(HasSubstr("2 records are in"), HasSubstr("--skip 2")));
  EXPECT_EQ(ok("tpmon put -q A in --skip 3 >/dev/null; tpmon get -q A"), "a\nb\nd\n");
  for (const std::string flag : {"", "--atomic", "--job j"}) {
    EXPECT_THAT(run("tpmon put -q A in " + flag), Exits(1, "No record was put"));
  }
  EXPECT_EQ(state("A", "depth"), "0");
}

// A sanitizer reserves terabytes of address space.
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
const std::string memory_limit;
#else
const std::string memory_limit = "ulimit -v 400000; ";
#endif

TEST_F(Put, AReturnInALongFirstLine_IsNotTakenForTheEndOfLines) {
  write("long", "a\r" + std::string(300'000, 'b') + "\nnext\n");
  ok("tpmon put -q A long");
  EXPECT_EQ(sql("SELECT length(body) FROM dbq.get('A', 9)"), "300002,4");
}

TEST_F(Put, TheLongestMessage_GoesThrough) {
  write("in", "\xef\xbb\xbf" + std::string(8 << 20, 'x') + "\r\n");
  EXPECT_EQ(ok("tpmon put -q A in >/dev/null; tpmon get -q A | wc -c"), "8388609\n");
}

TEST_F(Put, AFullQueue_IsFilledToCapacityThenWaitedFor) {
  EXPECT_THAT(run("seq 8 | tpmon put -q SMALL --wait 0.05"), Exits(3, "5 records are in"));
  EXPECT_THAT(run("seq 8 | tpmon put -q SMALL --wait 0"), Exits(75, "queue SMALL is full"));
  const auto writer = spawn("seq 6 40 | tpmon put -q SMALL");
  EXPECT_EQ(ok("tpmon get -q SMALL -n 40 --wait 50"), ok("seq 40"));
  EXPECT_EQ(writer->wait().status, 0);
}

TEST_F(Put, Atomic_PutsAllOrNothing) {
  put("SMALL", "a b c");
  EXPECT_THAT(run("seq 3 | tpmon put -q SMALL --atomic --wait 0.05"), Exits(75, "No record was put"));
  EXPECT_THAT(run("seq 6 | tpmon put -q SMALL --atomic"), Exits(1, "can never fit"));
  ok("seq 12000 | tpmon put -q A --atomic");
  EXPECT_EQ(sql("SELECT count(*), count(DISTINCT xmin::text) FROM dbq_store.message WHERE queue_id = 1"),
            "12000|1");
}

TEST_F(Put, ASlowPipesRecords_AreCommittedAsTheyCome) {
  ok("mkfifo gate");
  const auto writer = spawn("{ echo first; cat gate; } | tpmon put -q A");
  EXPECT_EQ(ok("tpmon get -q A --wait 50; echo second >gate"), "first\n");
  EXPECT_THAT(writer->wait(), Exits(0, "Put 2 messages"));
}

TEST_F(Put, AJob_ResumesWhereItStoppedAndRefusesWhatWouldRepeatOrMiss) {
  ok("seq 8 >in; sed 's/$/\\r/' in >resaved; seq 9 >changed");
  EXPECT_THAT(run("tpmon put -q SMALL --job j in --wait 0"), Exits(75, "5 of 8 records are in"));
  EXPECT_EQ(job("state, submitted, pending"), "interrupted|5|5");
  EXPECT_THAT(run("tpmon put -q SMALL --job j changed"), Exits(1, "the file has changed"));
  EXPECT_THAT(run("tpmon put -q A --job j in"), Exits(1, "other options"));
  EXPECT_THAT(run("tpmon put -q A --job k resaved"), Exits(1, "already loaded as job j"));
  ok("tpmon get -q SMALL -n 4");
  EXPECT_THAT(run("cat resaved | tpmon put -q SMALL --job j"), Exits(0, "Put 3 messages on SMALL; skipped 5"));
  EXPECT_THAT(run("tpmon put -q SMALL --job j in"), Exits(0, "Put 0 messages"));
  EXPECT_THAT(run("tpmon job wait j --wait 0"), Exits(75, "has not ended"));
  EXPECT_EQ(sql("SELECT job, record, body FROM dbq.get('SMALL', 9)"), "j|5|5,j|6|6,j|7|7,j|8|8");
  EXPECT_THAT(run("tpmon job wait j --json"), Exits(0, "\"processed\": 8"));
  ok("tpmon put -q A --job k --again in; tpmon job forget j; tpmon job forget k; tpmon put -q A --job j in");
  EXPECT_EQ(job("name, pending"), "j|8");
}

TEST_F(Put, ASecondRunOfAJobAtOnce_IsRefusedAndTheFirstHoldsNoSnapshot) {
  ok("seq 8 >in");
  const auto first = spawn("exec tpmon put -q SMALL --job j in");
  ASSERT_TRUE(becomes("SELECT state, submitted FROM dbq.jobs", "loading|5"));
  EXPECT_THAT(run("tpmon put -q SMALL --job j in"), Exits(1, "job j is already running"));
  EXPECT_THAT(run("tpmon job forget j"), Exits(1, "is loading"));
  EXPECT_EQ(sql("SELECT backend_xmin IS NULL FROM pg_stat_activity WHERE application_name = 'tpmon job'"), "t");
}

TEST_F(Put, Get_CommitsNothingThatItCouldNotWrite) {
  put("A", "a b");
  EXPECT_THAT(run("tpmon get -q A >/dev/full"), Exits(1, "cannot write the output"));
  EXPECT_EQ(ok("tpmon browse -q A; tpmon get -q A -n 1; tpmon browse -q A"), "a\nb\na\nb\n");
}

TEST_F(Put, Get_ByCorrelationId) {
  ok("echo a | tpmon put -q A --correlation-id 1; echo b | tpmon put -q A --correlation-id 2 --delay 50ms");
  EXPECT_EQ(ok("tpmon get -q A --correlation-id 2 --wait 50"), "b\n");
}

TEST_F(Put, WrongNamesAndFlags_AreExplained) {
  EXPECT_THAT(run("tpmon put -q a"), Exits(1, "Did you mean queue A?"));
  EXPECT_THAT(run("tpmon put -q G"), Exits(1, "Did you mean group G?"));
  EXPECT_THAT(run("tpmon put -q A nothing"), Exits(1, "cannot read nothing: No such file"));
  EXPECT_THAT(run("tpmon put"), Exits(2, "-q QUEUE or -d GROUP is required"));
  EXPECT_THAT(run("tpmon put -q A --atomc"), Exits(2, "did you mean --atomic?"));
  EXPECT_THAT(run("tpmon put -q A --delay soon"), Exits(2, "--delay: 'soon' is not a duration"));
  EXPECT_THAT(run("tpmon put -q A --job ''"), Exits(2, "--job is empty"));
  EXPECT_THAT(run("tpmon put -q"), Exits(2, "'-q' is missing"));
  EXPECT_THAT(run("tpmon ptu"), Exits(2, "did you mean put?"));
  EXPECT_THAT(run("tpmon job status none"), Exits(1, "there is no job none"));
}

}  // namespace
}  // namespace tpmon::test
