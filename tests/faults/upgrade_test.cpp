// Data stored in each format version, and programs older than the data.

#include <fmt/core.h>

#include <algorithm>

#include "monitor/security/password.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

constexpr int oldest_format = 7;

int newest_format() {
  return oldest_format - 1 +
         static_cast<int>(
             std::ranges::distance(std::filesystem::directory_iterator(SOURCE_DIR "/dbq/sql/migrations")));
}

class Upgrade : public System {
 protected:
  Upgrade() : System(Server::shared()) {}

  void load_sample(int format) {
    ok(
        fmt::format("cp '{0}'/{{tpmon.yaml,service.sql}} .; zcat '{0}/{1}.sql.gz' | psql -Xq -v ON_ERROR_STOP=1 "
                    "\"$TPMON_DATABASE\"",
                    SOURCE_DIR "/tests/formats", format));
    ASSERT_EQ(stored_format(), format);
  }
  int stored_format() { return std::stoi(sql("SELECT format_version FROM dbq_store.manager")); }
  // Without the sequences of the sample's queues. PostgreSQL 18 names NOT NULL constraints in the order that it
  // meets them, and a restored table has its inherited columns first, so the lines are sorted.
  std::string schema_of(const std::string& address) {
    return ok(
        fmt::format("'{}' --schema-only --no-owner -n 'dbq*' -T 'dbq_store.seq_?' '{}' | sed -E '/restrict /d; "
                    "s/CONSTRAINT [a-z_0-9]+ "
                    "NOT NULL/NOT NULL/; s/,$//; s/^ *(LATERAL . SELECT )?//' | sort",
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
    return sql(
        fmt::format("SELECT accepted FROM dbq_store.put_chunk('SYSTEM.DEFAULT.LOCAL.QUEUE', NULL, NULL,"
                    " dbq_store.new_content(NULL, now(), sender => '{}'), '{{x}}', NULL, '{{told}}', NULL, NULL)",
                    user));
  };
  EXPECT_EQ(put_by(role), "0");
  EXPECT_EQ(put_by("other"), "1");
}

TEST_F(Upgrade, AMessageThatCameThroughAChannel_GetsWhatSelectorsRead) {
  load_sample(7);
  // A header with priority 9, the application property n = 7, and an empty body.
  sql("UPDATE dbq_store.message SET envelope = '\\x005370c00402415009005374c10602a1016e5407005375a000'");
  ok("tpmon apply");
  EXPECT_EQ(sql("SELECT DISTINCT properties ->> 'n', labels ->> 'JMSPriority' FROM dbq_store.message"), "7|9");
}

class EachFormat : public Upgrade, public testing::WithParamInterface<int> {};

TEST_P(EachFormat, OpensWholeAndEndsUpLikeANewDatabase) {
  load_sample(GetParam());
  // Made anew over the restored tables, a routine that names their columns by position differs from a new
  // database's.
  sql("UPDATE dbq_store.manager SET routines_digest = NULL");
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

  const std::string checked =
      ok("echo \"DIS CHLAUTH(APP) MATCH(RUNCHECK) ADDRESS(10.5.0.1) CLNTUSER(X)\nDIS CHL(APP)\" | tpmon runmqsc");
  EXPECT_THAT(checked, testing::AllOf(HasSubstr("MCAUSER('ann')"), HasSubstr("the records would let it in"),
                                      HasSubstr("MAXINST(7)")));
  EXPECT_TRUE(security::verify_password("sample", sql("SELECT password FROM dbq_store.account")));
  sql("SELECT dbq_store.put_sent('WAY.IN', dbq_store.new_content(NULL, now(), sender => 'ann'), '{again}', NULL, "
      "'{d}', NULL, '{\"\"}')");
  EXPECT_EQ(sql("SELECT body, length(envelope) FROM dbq_store.message WHERE sender = 'ann'"), "sent|17");

  EXPECT_THAT(ok("tpmon dead list --reason undeliverable"), HasSubstr("queue NONE does not exist"));
  EXPECT_EQ(sql("SELECT taken FROM dbq_store.agree_with_sender('IN', 'FAR', NULL, "
                "'00000000-0000-0000-0000-000000000001', 0, false)"),
            "1");
  EXPECT_THAT(ok("echo 'RESOLVE CHANNEL(TO.FAR) ACTION(BACKOUT)' | tpmon runmqsc"),
              HasSubstr("to be sent again: 1"));
  EXPECT_THAT(ok("tpmon browse -q FAR --json"), HasSubstr("THERE@FAR"));

  EXPECT_EQ(ok("echo new | tpmon pub news/2 >&2; tpmon sub news/+ --durable KEPT --wait 0"), "old\nnew\n");

  EXPECT_THAT(ok("tpmon history --dedup told"), HasSubstr("taken"));
}

INSTANTIATE_TEST_SUITE_P(Version, EachFormat, testing::Range(oldest_format, newest_format() + 1));

TEST_F(Upgrade, AFormatThatWasNeverReleased_IsRefusedWithTheWayOut) {
  load_sample(7);
  sql("UPDATE dbq_store.manager SET format_version = 6");
  for (const char* command : {"tpmon apply", "tpmon run", "eedbqls"})
    EXPECT_THAT(run(command), testing::AllOf(Exits(1, "format 6"), Exits(1, "0.1.0"))) << command;
  EXPECT_EQ(stored_format(), 6);
}

TEST_F(Upgrade, AFirstApply_SaysOneLineOfTheSchema) {
  write("tpmon.yaml", "groups: {ONE: {access: user, queues: [A]}}\n");
  EXPECT_EQ(ok("tpmon apply | grep schema"), fmt::format("schema: created in format {}\n", newest_format()));
}

TEST_F(Upgrade, AnOlderFormat_IsRefusedByCommandsThatDoNotMigrate) {
  load_sample(7);
  EXPECT_THAT(run("eedbqls"), Exits(1, "Run tpmon apply to migrate it"));
  EXPECT_THAT(run("tpmon run --no-apply"), Exits(1, "older format 7"));
  EXPECT_THAT(run("tpmon apply --dry-run"), Exits(0, "migrated to format 8"));
  EXPECT_EQ(stored_format(), 7);
}

class AtOnce : public Upgrade, public testing::WithParamInterface<bool> {};

TEST_P(AtOnce, MonitorsThatStartTogether_MigrateOrCreateTheSchemaOnce) {
  if (GetParam()) load_sample(7);
  ok("cp '" SOURCE_DIR "/tests/formats'/{tpmon.yaml,service.sql} .");
  Session starter(database);
  starter("BEGIN; SELECT pg_advisory_xact_lock(1953525000, 0)");
  const std::array monitors{spawn("exec tpmon run"), spawn("exec tpmon run"), spawn("exec tpmon run")};
  ASSERT_TRUE(blocked(3));
  starter("COMMIT");
  int migrated = 0;
  for (const auto& monitor : monitors) {
    ASSERT_TRUE(monitor->logs("TPM00001-I")) << monitor->err();
    migrated += monitor->err().find("format 8") == std::string::npos ? 0 : 1;
  }
  EXPECT_EQ(migrated, 1);
}

INSTANTIATE_TEST_SUITE_P(FromASample, AtOnce, testing::Bool());

TEST_F(Upgrade, BehindADump_AMigrationGivesWayAndWritersGoOn) {
  load_sample(7);
  Session dump(database);
  dump("BEGIN; LOCK dbq_store.message, dbq_store.queue, dbq_store.manager, dbq_store.monitor IN ACCESS SHARE MODE");
  const auto monitor = spawn("exec tpmon run");
  EXPECT_THAT(run("tpmon apply"), Exits(75, "such as pg_dump"));
  EXPECT_TRUE(monitor->logs("such as pg_dump"));
  EXPECT_EQ(sql("SELECT dbq.put('WORK', 'x'), (SELECT count(*) > 0 FROM dbq.queues)"), "5|t");
  EXPECT_EQ(stored_format(), 7);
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
