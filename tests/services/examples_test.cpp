// The examples in services/, and COBOL.

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

using Examples = System;

TEST_F(Examples, TheBank_GivesTheSameBooksAndRepliesInCppAndSql) {
  std::filesystem::copy(SOURCE_DIR "/services/bank/bank.sql", directory);
  write("orders", R"({"id": 1, "account": 7, "teller": 1, "branch": 1, "amount": 50}
{"id": 2, "account": 0, "teller": 1, "branch": 1, "amount": 50}
{"id": 3, "account": 7, "teller": 1, "branch": 1, "amount": 1.5}
{"id": 4, "account": 7, "teller": 99, "branch": 1, "amount": 1}
not JSON
{"id": 6, "account": 7, "teller": 2, "branch": 1, "amount": -50}
)");
  for (const std::string service : {"module: libbank.so, entry: post", "sql: bank.post", "sql: bank.post_all"}) {
    define("setup: bank.sql\ngroups:\n  G: {queues: [A], service: {batch: 64, " + service +
           "}}\n  U: {access: user, queues: [R]}");
    EXPECT_EQ(
        ok("tpmon put -q A --reply-to R orders >/dev/null; tpmon run --until-empty; tpmon get -q R"),
        "50\n{\"error\": \"there is no account 0\"}\n{\"error\": \"the order has no whole number in amount\"}\n"
        "{\"error\": \"branch 1 has no teller 99\"}\n{\"error\": \"the order has no whole number in id\"}\n0\n");
    EXPECT_EQ(sql("SELECT postings, balanced FROM bank.books"), "2|t");
    EXPECT_EQ(ok("sed -n '1p;1p;$p;$p' orders | tpmon put -q A --reply-to R >/dev/null; tpmon run --until-empty; "
                 "tpmon get -q R"),
              "50\n100\n50\n0\n");
    sql("TRUNCATE bank.history");
  }
}

TEST_F(Examples, TheCService_LogsPassesOnAndReplies) {
  sql("CREATE TABLE audit_log (id serial, line text, sender text)");
  define_text(
      "set module=\"./libaudit.so\"\nset dbq_service=\"audit=audit_entry\"\ndbqgrpdef -d AUDITS -p SVG -k 1\n"
      "dbqdef -q AUDIT -d AUDITS -n PG\ndbqsrvdef -v audit -p SVG\n"
      "dbqgrpdef -d U -k 1 -u user\ndbqdef -q ARCHIVE -d U -n PG\ndbqdef -q R -d U -n PG\n");
  sql("SELECT dbq.put('AUDIT', 'it''s one', reply_to => 'R'), dbq.put('AUDIT', 'two'), dbq.put('AUDIT', '')");
  EXPECT_EQ(ok("tpmon run --until-empty; tpmon get -q ARCHIVE; tpmon get -q R"), "it's one\ntwo\nlogged as 1\n");
  EXPECT_EQ(sql("SELECT line, sender FROM audit_log"), "it's one|app,two|app");
  EXPECT_EQ(sql("SELECT error FROM dbq_store.dead_letter"), "the line is empty");
}

TEST_F(Examples, TheCobolService_RunsOneTransactionAtATimeAcrossQueues) {
  sql("CREATE TABLE account (id int, balance bigint); INSERT INTO account VALUES (7, 0)");
  define(
      "groups:\n  G: {partitions: 4, service: {module: deposit.so, entry: DEPOSIT, batch: 5}}\n"
      "  U: {access: user, queues: [LEDGER, R]}");
  sql("SELECT dbq.put_group('G', '0000000700000010', key => n::text) FROM generate_series(1, 400) n");
  ok("tpmon run --until-empty");
  sql("SELECT dbq.put_many('G_1', '{0000000700000001,0000000800000001,short}', reply_to => 'R')");
  EXPECT_EQ(ok("tpmon run --until-empty; tpmon get -q R"),
            "4001\n{\"error\": \"no such account\"}\n{\"error\": \"a deposit is 16 digits\"}\n");
  EXPECT_EQ(state("LEDGER", "depth"), "401");
}

class Cobol : public System {
 protected:
  Finished serve(const std::string& words) {
    define(
        "rules: {rollback_retry_count: -1}\ngroups:\n  USER: {access: user, queues: [OUT]}\n"
        "  G: {queues: [A], on_rollback_limit: dead_letter, service: {module: cobol_probe.so, entry: "
        "COBOL-PROBE}}");
    put("A", words);
    return run("tpmon run --until-empty");
  }
};

TEST_F(Cobol, ChainedCommitAndEachChainedRollback) {
  const Finished end = serve("CHAIN KEEP KILL ABRT next PRCS");
  EXPECT_EQ(transactions(), "CHAIN,then 00000,kept 00000,next");
  EXPECT_EQ(sql("SELECT body FROM dbq_store.dead_letter ORDER BY arrival"), "KEEP,KILL,ABRT");
  EXPECT_THAT(end, Exits(1, "ended the process with EETRN_PRCS, code 70000"));
}

TEST_F(Cobol, QueueCalls) {
  serve("GROUP TAKE TAKE LONG INFO");
  EXPECT_EQ(effects(), "GROUP,TAKE,00000 hello,TAKE,00011,INFO,USER 1 from A");
  EXPECT_THAT(sql("SELECT body, error FROM dbq_store.dead_letter"),
              HasSubstr("LONG|a COBOL argument is shorter than"));
}

TEST_F(Cobol, StopRun_StopsOnlyItsQueue) {
  EXPECT_THAT(serve("first HALT"), Exits(1, "the service failed on message 2: service G called exit()"));
  EXPECT_EQ(effects(), "first");
}

TEST_F(Cobol, SetsAndCancelsTimers) {
  serve("TIMEa WAITb WAITa STOPb STOPb WAITb");
  EXPECT_EQ(effects(), "TIMEa,00000,WAITb,00000,WAITa,00014,STOPb,00000,STOPb,00011,WAITb,00000");
  EXPECT_EQ(
      sql("SELECT dedup, due_at IN ('2099-01-01Z', put_at + '1 h') FROM dbq.delayed_messages ORDER BY due_at"),
      "b|t,a|t");
}

}  // namespace
}  // namespace tpmon::test
