// What a role that is not the administrator can look at, with +dsp and +browse on its own queues.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "tests/support/keyed_system.hpp"

namespace tpmon::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::StartsWith;

// A is the clerk's, through its group. B has the same kinds of message, and each of those says "secret".
class Support : public KeyedSystem {
 protected:
  void SetUp() override {
    const std::string group =
        "ordering: key, history: 1d, history_bodies: 1d, service: {module: libprobe.so, entry: probe, "
        "max_attempts: 1}";
    define(
        fmt::format("groups:\n  WORK: {{queues: [A], {0}}}\n  MORE: {{queues: [B], {0}}}\n"
                    "schedules: {{OWN: {{every: 1000h, queue: A}}, secret: {{every: 1000h, queue: B}}}}",
                    group));
    for (const auto& [queue, word] : {std::pair{"A", "own"}, {"B", "secret"}}) {
      ok(fmt::format(R"(printf 'reply={1}-paid\nreject+{1}\n' | tpmon put -q {0} --no-key --job {1}-day --results
                        echo {1}-17+reply={1}-receipt | tpmon put -q {0} --dedup pay-17 --key {1}-account
                        echo rollback+{1} | tpmon put -q {0} --key {1}-frozen
                        echo {1}-later | tpmon put -q {0} --no-key --delay 1d --dedup {1}-timer)",
                     queue, word));
    }
    EXPECT_EQ(run("tpmon run --until-empty").status, 1);
    grant("-n WORK +dsp +browse");
  }

  void grant(const std::string& words) { ok("tpmon setmqaut -t queue -p guest " + words); }
  [[nodiscard]] Finished as_clerk(const std::string& command) const {
    return run(fmt::format("mkdir -p desk; cd desk; export TPMON_DATABASE='{}'\n{}", Server::as("guest", database),
                           command));
  }

  Session clerk{Server::as("guest", database)};
};

TEST_F(Support, EachCommandThatLooks_ShowsItsOwnQueuesAndNothingElse) {
  for (const auto& [command, shown] : std::vector<std::pair<std::string, std::string>>{
           {"eedbqls", "key own-frozen: 1 message held"},
           {"eedbqls -q A --json", "own-frozen"},
           {"eedbqls -d WORK -g TPMON", "1 delayed"},
           {"tpmon browse -q A", "rollback+own"},
           {"tpmon history --dedup pay-17", "own-17+reply=own-receipt  own-receipt"},
           {"tpmon history --job own-day --json", "own-paid"},
           {"tpmon find pay-17", "processed"},
           {"tpmon find own-frozen --json", "\"state\":\"held\""},
           {"tpmon dead list", "not wanted"},
           {"tpmon dead list --summary -d WORK", "rejected"},
           {"tpmon dead show", "reject+own"},
           {"tpmon job list", "own-day"},
           {"tpmon job status own-day", "failed"},
           {"tpmon job wait own-day 2>&1 || true", "has 1 dead"},
           {"tpmon job results own-day", "1,processed,own-paid"},
           {"tpmon key list", "own-frozen"},
           {"tpmon delayed list", "own-later"},
           {"tpmon stats --by queue --format csv | cut -d, -f1-3 | paste -s",
            "queue,processed,rejected\tA,2,1\n"}}) {
    const Finished finished = as_clerk(command);
    EXPECT_THAT(finished, Exits(0, shown)) << command;
    EXPECT_THAT(finished.out + finished.err, Not(HasSubstr("secret"))) << command;
  }
  const std::string others = sql("SELECT id FROM dbq.dead_letters WHERE queue = 'B'");
  for (const std::string& command :
       {"dead show --id " + others, "history --id " + others, "find " + others, std::string("find secret-frozen")})
    EXPECT_THAT(as_clerk("tpmon " + command).out, Not(HasSubstr("secret"))) << command;
}

TEST_F(Support, EachView_ShowsItsOwnQueuesAndNothingElse) {
  for (const std::string& view : split(sql("SELECT viewname FROM pg_views WHERE schemaname = 'dbq'"), ',')) {
    const std::string count = "SELECT count(*) FROM dbq." + view;
    EXPECT_EQ(2 * std::stoi(clerk(count)),
              std::stoi(sql(count + (view == "audit" ? " WHERE queue IS NOT NULL" : ""))))
        << view;
    EXPECT_NE(clerk(count), "0") << view;
    EXPECT_THAT(clerk("TABLE dbq." + view), Not(HasSubstr("secret"))) << view;
  }
  EXPECT_EQ(clerk("SELECT convert_from(reply, 'UTF8') FROM dbq.history WHERE dedup = 'pay-17'"), "own-receipt");
  // A function of its own is not shown the rows that the view leaves out.
  clerk(
      "CREATE FUNCTION pg_temp.peek(text) RETURNS boolean COST 0.0001 LANGUAGE plpgsql"
      " AS $$ BEGIN IF $1 = 'B' THEN RAISE 'seen'; END IF; RETURN true; END $$");
  EXPECT_EQ(clerk.error_of("SELECT FROM dbq.dead_letters WHERE pg_temp.peek(queue)"), "");
}

TEST_F(Support, AnythingElse_NamesTheMissingAuthority) {
  for (const auto& [command, cause] : std::vector<std::pair<std::string, std::string>>{
           {"eedbqls -q B", "lacks +dsp on queue B"},
           {"eedbqls -d MORE", "lacks +dsp on queue MORE"},
           {"tpmon browse -q B", "tpmon setmqaut -t queue -n B -p guest +browse"},
           {"tpmon browse -q NONE", "lacks +browse on queue NONE"},
           {"tpmon history -q B --key k", "lacks +browse on queue B"},
           {"tpmon dead list -q B", "lacks +browse on queue B"},
           {"tpmon job status secret-day", "lacks +dsp on queue B"},
           {"tpmon job results secret-day", "lacks +browse on queue B"},
           {"tpmon stats -q B", "lacks +dsp on queue B"},
           {"eedbqstop -q A", "+chg"},
           {"tpmon dead replay --all", "+chg and +put"},
           {"tpmon job cancel own-day", "+chg and +get"},
           {"echo x | tpmon put -q A", "+put"},
           {"tpmon get -q A", "+get"},
           {"tpmon user list", "lacks the rights of the administrator, which is role app"},
           {"tpmon apply --config ../tpmon.yaml", "lacks the rights of the administrator"}}) {
    const Finished finished = as_clerk(command);
    EXPECT_THAT(finished, Exits(1, cause)) << command;
    EXPECT_THAT(finished.err, Not(HasSubstr("permission denied"))) << command;
  }
  EXPECT_EQ(state("A", "reading, depth"), "running|1");
}

TEST_F(Support, DspAlone_ShowsCountsAndNoPartOfAMessage) {
  grant("-n WORK -browse");
  EXPECT_THAT(as_clerk("eedbqls; tpmon job list; tpmon stats").out,
              AllOf(HasSubstr("1 key held"), HasSubstr("own-day"), Not(HasSubstr("own-frozen"))));
  for (const char* command : {"browse -q A", "history --key k", "find pay-17", "dead list", "job results own-day",
                              "key list", "delayed list"})
    EXPECT_THAT(as_clerk(std::string("tpmon ") + command), Exits(1, "lacks +browse")) << command;
  EXPECT_THAT(clerk.error_of("TABLE dbq.history"), AllOf(StartsWith("42501"), HasSubstr("lacks +browse")));
}

TEST_F(Support, AQueueThatIsSingledOut_IsNotOpenedByItsGroup) {
  grant("-n '**' +browse");
  EXPECT_THAT(as_clerk("tpmon browse -q B"), Exits(0, "secret"));
  grant("-n B +none");
  EXPECT_THAT(as_clerk("tpmon browse -q B"), Exits(1, "lacks +browse on queue B"));
  EXPECT_EQ(clerk("SELECT DISTINCT queue FROM dbq.history"), "A");
}

TEST_F(Support, AGrantOfTheHistoryView_ShowsEveryRowButOnlyItsOwnBodies) {
  sql("GRANT SELECT ON dbq.history TO guest");
  EXPECT_EQ(
      clerk("SELECT queue, body IS NOT NULL, reply IS NOT NULL FROM dbq.history WHERE dedup = 'pay-17' ORDER BY 1"),
      "A|t|t,B|f|f");
}

TEST_F(Support, AnAlias_StandsForItsQueue_AndAJobForTheQueueThatItHadThen) {
  ok("echo 'DEFINE QALIAS(WAY) TARGET(B)' | tpmon runmqsc; echo secret | tpmon put -q WAY --key k --job through "
     "--results");
  EXPECT_THAT(ok("tpmon stats -q WAY; tpmon history -q WAY --dedup pay-17"),
              AllOf(HasSubstr("MORE"), HasSubstr("secret-17")));
  ok("echo 'ALTER QALIAS(WAY) TARGET(A)' | tpmon runmqsc");
  EXPECT_THAT(as_clerk("tpmon job results through"), Exits(1, "lacks +browse on queue B"));
  EXPECT_EQ(clerk("SELECT name FROM dbq.jobs"), "own-day");
}

TEST_F(Support, TheHistory_SaysWhyAMessageWaitsOrWasCancelled) {
  ok("tpmon key hold -q A ice --why fraud; echo x | tpmon put -q A --key ice; tpmon delayed cancel -q A --dedup "
     "own-timer --why asked");
  EXPECT_THAT(as_clerk("tpmon history --key ice").out, ContainsRegex("waiting .*its key is held: .*fraud"));
  EXPECT_THAT(as_clerk("tpmon find own-timer").out, ContainsRegex("cancelled .*by .*: asked"));
  EXPECT_THAT(run("echo x | tpmon put -q A"), Exits(2, "would keep no order and pass any held key"));
}

using Find = KeyedSystem;

TEST_F(Find, WithNoHistory_AMessageIsFoundWhereverItIs) {
  define_probe();
  sql("SELECT dbq.put('A', 'ok', dedup => 'done'), dbq.put('A', 'reject', key => 'k', dedup => 'dead'),"
      " dbq.put('A', 'later', key => 'k', delay => '1 day'), dbq.put('OUT', 'here', key => 'k', dedup => 'waits')");
  ok("tpmon run --until-empty; eedbqstop -q OUT --why lunch");
  const auto states = [&](const std::string& words) {
    std::string all;
    for (const auto& row : nlohmann::json::parse(ok("tpmon find --json -- " + words)))
      all += row["state"].get<std::string>() + ":" + row.value("body", "") + " ";
    return all;
  };
  EXPECT_EQ(states("k"), "waiting:here dead:reject delayed:later ");
  EXPECT_EQ(states("dead"), "dead:reject ");
  EXPECT_EQ(states("done"), "gone: ");
  EXPECT_EQ(states(sql("SELECT head_id FROM dbq.queues WHERE queue = 'OUT'")), "waiting:here ");
  EXPECT_EQ(states("99999999999999999999999"), "");
  EXPECT_THAT(ok("tpmon find waits"), ContainsRegex("OUT +1 +waiting .*stopped: .*lunch +here"));
  EXPECT_THAT(ok("tpmon find \"'%\""), HasSubstr("No message has that"));
}

}  // namespace
}  // namespace tpmon::test
