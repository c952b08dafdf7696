// <tpmon/pqxx.hpp>, through programs that were built with one version of libpqxx. PQXX_PROGRAMS is their folder.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

const std::string preload = "LD_PRELOAD=${PQXX_PRELOAD:-} ";

class Pqxx : public System {
 protected:
  void serve(const std::string& settings) {
    ok("ln -sf $PQXX_PROGRAMS/* .");
    write("tpmon.yaml",
          fmt::format("groups:\n  WORK: {{queues: [PAY], on_rollback_limit: dead_letter,"
                      " service: {{module: ./libservices.so, max_attempts: 1, {}}}}}\n"
                      "  USER: {{access: user, queues: {{A: {{}}, B: {{}}, OUT: {{}}, SMALL: {{capacity: 1}}}}}}\n"
                      "  ONE: {{access: user, queues: [ONLY]}}\n",
                      settings));
    ok(preload + "tpmon apply");
  }
  Finished run_monitor() { return run(preload + "tpmon run --until-empty"); }
  Finished as_guest(const std::string& command) {
    return run(command + " '" + Server::as("guest", database) + "'");
  }
};

TEST_F(Pqxx, AProgram_PutsAndGetsInItsOwnTransaction) {
  serve("entry: deed");
  EXPECT_THAT(as_guest("./client put"), Exits(1, "not authorized"));
  ok("tpmon setmqaut -t queue -n '**' -p guest +put +get; tpmon setmqaut -t topic -n '**' -p guest +pub");
  EXPECT_THAT(as_guest("./client put"), Exits(0, "1 duplicate 0 1 0 2 0 100000 "));
  EXPECT_EQ(sql("SELECT length(body), key FROM dbq.get('ONLY')"), "0|k");
  EXPECT_THAT(as_guest("./client nul"), Exits(1, "22021"));
  EXPECT_THAT(as_guest("./client uneven"), Exits(1, "TP007"));
  EXPECT_THAT(as_guest("./client abandon"), Exits(1, "abandoned"));
  EXPECT_THAT(as_guest("./client part"), Exits(0, "TP001"));
  EXPECT_EQ(as_guest("./client ended").status, 1);
  EXPECT_EQ(state("B", "depth"), "100000");
  EXPECT_EQ(as_guest("./client get").out,
            "0\nA1|awkward|it's|d|c|B|guest|11 =0 fee=1.51 o'k=true2 "
            "who=\"x\"0\nA2|awkward|\"k\"||||guest|11\nA3||||||guest|11\n");
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(Pqxx, TheExamples_PayEachSalaryOnce) {
  sql("CREATE TABLE salary (account text, amount bigint, paid boolean DEFAULT false);"
      "CREATE TABLE ledger (entry bigserial, account text, amount bigint);"
      "INSERT INTO salary VALUES ('a-1', 100), ('o''clock', 250)");
  serve("entry: post");
  EXPECT_EQ(ok("./payroll $TPMON_DATABASE; ./payroll $TPMON_DATABASE"), "Put 2 payments.\nPut 0 payments.\n");
  EXPECT_EQ(run_monitor().status, 0);
  EXPECT_EQ(sql("SELECT account, amount FROM ledger ORDER BY entry"), "a-1|100,o'clock|250");
}

class PqxxService : public Pqxx, public testing::WithParamInterface<const char*> {};

TEST_P(PqxxService, SharesTheFateOfItsMessage) {
  sql("GRANT ALL ON effect, effect_n_seq TO guest");
  Session(Server::as("tpmon", database))("GRANT guest TO app");
  serve(std::string("entry: deed, ") + GetParam());
  ok("tpmon setmqaut -t queue -n '**' -p guest +put");
  put("PAY",
      "plain commit commit-then-throw abort badsql swallow reject convert savepoint savepoint-escapes prepare "
      "prepare "
      "mixed contend plain stream no-row caught-outside");
  EXPECT_THAT(run_monitor(), Exits(0, "libpqxx has gone"));
  EXPECT_EQ(effects(),
            "plain,commit,savepoint,recovered,prepare,prepared,prepare,prepared,mixed,first,second,contend,plain,"
            "stream,streamed");
  EXPECT_EQ(sql("SELECT body, reason FROM dbq.dead_letters ORDER BY seq"),
            "commit-then-throw|rollback_limit,abort|rollback_limit,badsql|rollback_limit,swallow|rollback_limit,"
            "reject|rejected,convert|rollback_limit,savepoint-escapes|rollback_limit,no-row|rollback_limit,"
            "caught-outside|rollback_limit");
  EXPECT_EQ(sql("SELECT error FROM dbq.dead_letters WHERE body IN ('badsql', 'reject') ORDER BY seq"),
            "division by zero,caught 22012");
  EXPECT_EQ(sql("SELECT body FROM dbq.get('OUT', 9)"), "third,fourth");
}

INSTANTIATE_TEST_SUITE_P(Settings, PqxxService, testing::Values("batch: 1", "batch: 20, role: guest"));

TEST_F(Pqxx, ALostConnectionOrAFullQueue_IsNotChargedToTheMessage) {
  serve("entry: deed");
  put("PAY", "cut full full");
  EXPECT_THAT(run_monitor(), Exits(1, "may hold 1 message"));
  EXPECT_EQ(effects(), "cut,full");
  EXPECT_EQ(state("PAY", "depth, rollbacks, reading"), "1|0|running");
}

}  // namespace
}  // namespace tpmon::test
