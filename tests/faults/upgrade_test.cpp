// Data stored in each format version, and programs older than the data.

#include <fmt/core.h>

#include <algorithm>

#include "monitor/security/password.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

int newest_format() {
  return static_cast<int>(
      std::ranges::distance(std::filesystem::directory_iterator(SOURCE_DIR "/dbq/sql/migrations")));
}

class Upgrade : public System {
 protected:
  void load_sample(int format) {
    ok(
        fmt::format("cp '{0}'/{{tpmon.yaml,service.sql}} .; zcat '{0}/{1}.sql.gz' | psql -Xq -v ON_ERROR_STOP=1 "
                    "\"$TPMON_DATABASE\"",
                    SOURCE_DIR "/tests/formats", format));
    ASSERT_EQ(stored_format(), format);
  }
  int stored_format() { return std::stoi(sql("SELECT format_version FROM dbq_store.manager")); }
  // Without the sequences of the sample's queues. PostgreSQL 18 names NOT NULL constraints in the order that it
  // meets them.
  std::string schema_of(const std::string& address) {
    return ok(
        fmt::format("'{}' --schema-only --no-owner -n 'dbq*' -T 'dbq_store.seq_?' '{}' | sed -E '/restrict /d; "
                    "s/CONSTRAINT [a-z_0-9]+ "
                    "NOT NULL/NOT NULL/'",
                    Server::shared().embedded().program("pg_dump").string(), address));
  }
};

TEST_F(Upgrade, AStartThatIsRefused_LeavesTheOldFormat) {
  load_sample(7);
  ok("sed -i.sound 's/sql: *[a-z_.]*/sql: missing/' tpmon.yaml");
  EXPECT_THAT(run("tpmon run"), Exits(2, "function missing does not exist"));
  EXPECT_EQ(stored_format(), 7);
  ok("mv tpmon.yaml.sound tpmon.yaml; tpmon apply");
  EXPECT_EQ(sql("SELECT rollbacks + other_attempts FROM dbq_store.dead_letter WHERE reason = 'rejected'"), "1");
}

TEST_F(Upgrade, AnIdThatARolePutBeforeIt_IsKnownToTheChannelUserOfThatName) {
  load_sample(7);
  const std::string role = sql("SELECT sender FROM dbq_store.history WHERE dedup = 'told'");
  ok("tpmon apply");
  const auto put_by = [&](const std::string& user) {
    return sql(fmt::format(
        "SELECT accepted FROM dbq_store.put_chunk('SYSTEM.DEFAULT.LOCAL.QUEUE', NULL, '{{x}}', NULL, '{{told}}',"
        " NULL, NULL, NULL, NULL, NULL, NULL, '{}')",
        user));
  };
  EXPECT_EQ(put_by(role), "0");
  EXPECT_EQ(put_by("other"), "1");
}

class EachFormat : public Upgrade, public testing::WithParamInterface<int> {};

TEST_P(EachFormat, OpensWholeAndEndsUpLikeANewDatabase) {
  load_sample(GetParam());
  ok("tpmon apply");
  EXPECT_EQ(stored_format(), newest_format());
  const std::string fresh = Server::shared().new_database();
  ok("tpmon apply --database '" + fresh + "'");
  EXPECT_EQ(schema_of(database), schema_of(fresh));

  EXPECT_EQ(state("WORK", "depth, reading, rollbacks, last_error"), "2|stopped|2|no luck");
  EXPECT_EQ(state("OUT", "depth, capacity, writing, next_due_at > now()"), "1|5|inhibited|t");
  EXPECT_EQ(sql("SELECT submitted, processed, pending, dead FROM dbq.jobs"), "4|1|2|1");
  EXPECT_THAT(ok("tpmon dead list"), HasSubstr("not wanted"));
  EXPECT_THAT(ok("tpmon audit"), HasSubstr("inhibit"));
  EXPECT_THAT(run("printf '%s\\n' first reject fail after | tpmon put -q WORK --job day"), Exits(0, "skipped 4"));

  ok("eedbqinhibit -q OUT -s off; eedbqskip -q WORK; eedbqstart -q WORK; echo new | tpmon put -q WORK; tpmon run "
     "--until-empty");
  EXPECT_EQ(sql("SELECT body FROM served ORDER BY n"), "first,after,new");
  EXPECT_EQ(sql("SELECT dbq.put('OUT', 'again', dedup => 'd')"), "");
  EXPECT_EQ(sql("SELECT encode(body, 'hex'), key, reply_to, correlation_id FROM dbq.get('OUT', 9)"),
            "00ff|k|WORK|c");
  sql("SELECT dbq.put_group('KEYED', 'same key', key => 'account-42')");
  EXPECT_EQ(sql("SELECT max(depth) FROM dbq.queues WHERE \"group\" = 'KEYED'"), "2");

  if (GetParam() < 4) return;
  const std::string checked =
      ok("echo \"DIS CHLAUTH(APP) MATCH(RUNCHECK) ADDRESS(10.5.0.1) CLNTUSER(X)\nDIS CHL(APP)\" | tpmon runmqsc");
  EXPECT_THAT(checked,
              testing::AllOf(HasSubstr("MCAUSER('ann')"), HasSubstr("would be admitted"), HasSubstr("MAXINST(7)")));
  EXPECT_TRUE(security::verify_password("sample", sql("SELECT password FROM dbq_store.account")));
  sql("SELECT dbq_store.put_sent('ann', 'WAY.IN', '{again}', '{\"\"}', NULL, '{d}', NULL, NULL, NULL)");
  EXPECT_EQ(sql("SELECT body, length(envelope) FROM dbq_store.message WHERE sender = 'ann'"), "sent|17");

  if (GetParam() < 5) return;
  EXPECT_THAT(ok("tpmon dead list --reason undeliverable"), HasSubstr("queue NONE does not exist"));
  EXPECT_EQ(
      sql("SELECT taken FROM dbq_store.greet('IN', 'FAR', NULL, '00000000-0000-0000-0000-000000000001', 0, false)"),
      "1");
  EXPECT_THAT(ok("echo 'RESOLVE CHANNEL(TO.FAR) ACTION(BACKOUT)' | tpmon runmqsc"),
              HasSubstr("to be sent again: 1"));
  EXPECT_THAT(ok("tpmon browse -q FAR --json"), HasSubstr("THERE@FAR"));

  if (GetParam() < 6) return;
  EXPECT_EQ(ok("echo new | tpmon pub news/2 >&2; tpmon sub news/+ --durable KEPT --wait 0"), "old\nnew\n");

  if (GetParam() < 7) return;
  EXPECT_THAT(ok("tpmon history --dedup told"), HasSubstr("taken"));
}

INSTANTIATE_TEST_SUITE_P(Version, EachFormat, testing::Range(1, newest_format() + 1));

TEST_F(Upgrade, ARoleThatHadTheUseOfTheSchema_KeepsWhatThatAllowed) {
  load_sample(3);
  sql("GRANT USAGE ON SCHEMA dbq TO guest");
  ok("tpmon apply");
  Session guest(Server::as("guest", database));
  EXPECT_EQ(guest("SELECT dbq.put('WORK', 'x') > 0, (SELECT count(*) FROM dbq.queues), (SELECT count(*) FROM "
                  "dbq.get('OUT'))"),
            "t|5|1");
  // The migration's record is the one that the command would have made.
  const std::string migrated = sql("TABLE dbq_store.authority");
  ok("tpmon setmqaut -t q -n '**' -g guest -remove; tpmon setmqaut -t q -n '**' -g guest +put +get +dsp");
  EXPECT_EQ(sql("TABLE dbq_store.authority"), migrated);
}

TEST_F(Upgrade, AnOlderFormat_IsRefusedByCommandsThatDoNotMigrate) {
  load_sample(1);
  EXPECT_THAT(run("eedbqls"), Exits(1, "Run tpmon apply to migrate it"));
  EXPECT_THAT(run("tpmon run --no-apply"), Exits(1, "older format 1"));
  EXPECT_THAT(run("tpmon apply --dry-run"), Exits(0, "migrated to format 2"));
  EXPECT_EQ(stored_format(), 1);
}

class AtOnce : public Upgrade, public testing::WithParamInterface<bool> {};

TEST_P(AtOnce, MonitorsThatStartTogether_MigrateOrCreateTheSchemaOnce) {
  if (GetParam()) load_sample(1);
  ok("cp '" SOURCE_DIR "/tests/formats'/{tpmon.yaml,service.sql} .");
  Session starter(database);
  starter("BEGIN; SELECT pg_advisory_xact_lock(1953525000, 0)");
  const std::array monitors{spawn("exec tpmon run"), spawn("exec tpmon run"), spawn("exec tpmon run")};
  ASSERT_TRUE(blocked(3));
  starter("COMMIT");
  int migrated = 0;
  for (const auto& monitor : monitors) {
    ASSERT_TRUE(monitor->logs("TPM00001-I")) << monitor->err();
    migrated += monitor->err().find("format 2") == std::string::npos ? 0 : 1;
  }
  EXPECT_EQ(migrated, 1);
}

INSTANTIATE_TEST_SUITE_P(FromASample, AtOnce, testing::Bool());

TEST_F(Upgrade, BehindADump_AMigrationGivesWayAndWritersGoOn) {
  load_sample(1);
  Session dump(database);
  dump("BEGIN; LOCK dbq_store.message, dbq_store.queue, dbq_store.manager, dbq_store.monitor IN ACCESS SHARE MODE");
  const auto monitor = spawn("exec tpmon run");
  EXPECT_THAT(run("tpmon apply"), Exits(75, "such as pg_dump"));
  EXPECT_TRUE(monitor->logs("such as pg_dump"));
  EXPECT_EQ(sql("SELECT dbq.put('WORK', 'x'), (SELECT count(*) FROM dbq.queues)"), "5|5");
  EXPECT_EQ(stored_format(), 1);
  dump("COMMIT");
  EXPECT_TRUE(monitor->logs("TPM00001-I"));
}

TEST_F(Upgrade, AMonitorThatANewerProgramMigratesUnder_Leaves) {
  define_probe();
  Process& monitor = start_monitor();
  sql("UPDATE dbq_store.manager SET format_version = 99");
  EXPECT_THAT(monitor.wait(), Exits(1, "the database is in format 99"));
  EXPECT_THAT(run("tpmon run"), Exits(1, "the database is in format 99"));
  EXPECT_THAT(run("echo x | tpmon put -q A"), Exits(1, "the database is in format 99"));
}

}  // namespace
}  // namespace tpmon::test
