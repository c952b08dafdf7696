// A put's options: dedup ids from several ways in, values that a driver has typed, and gets by correlation id.

#include <fmt/format.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Options : public System {
 protected:
  void SetUp() override {
    define("groups:\n  ONE: {access: user, queues: [A]}\n  SPREAD: {access: user, partitions: 8}\n");
    ok("tpmon setmqaut -t queue -n '**' -p guest -p other +put +get;"
       "tpmon setmqaut -t topic -n SYSTEM.BASE.TOPIC -p guest +pub;"
       "echo \"DEFINE SUB(S) TOPICSTR('t') DEST(A)\" | tpmon runmqsc");
  }
  void send(const std::string& user, const std::string& address, const std::string& body, const std::string& id) {
    sql(
        fmt::format("SELECT dbq_store.{}, dbq_store.new_content(NULL, now(), sender => '{}'), '{{{}}}',"
                    " NULL, '{{{}}}', NULL, '{{\"\"}}', NULL, NULL)",
                    address == "A" ? "put_sent('A'" : "publish_sent('" + address + "', NULL", user, body, id));
  }
  std::string bodies() { return sql("SELECT body FROM dbq.get('A', 99)"); }

  Session guest{Server::as("guest", database)};
};

TEST_F(Options, OfTwoRecordsWithOneId_TheFirstWins_WhicheverQueuesTheirKeysChoose) {
  ok(R"(for n in $(seq 0 99); do echo "{\"id\": $((n % 10)), \"n\": $n}"; done |
        tpmon put -d SPREAD --key-field n --dedup-field id)");
  EXPECT_EQ(sql("SELECT key FROM dbq_store.message ORDER BY 1"), "0,1,2,3,4,5,6,7,8,9");
}

TEST_F(Options, AUsersId_HasOneEffect_BySqlOrByAChannel_AndIsNoOtherChannelUsers) {
  guest("SELECT dbq.put('A', 'sql', dedup => '1'), dbq.publish('t', 'published', dedup => '3')");
  send("guest", "A", "again", "1");
  send("guest", "topic://t", "again", "3");
  send("guest", "A", "channel", "2");
  EXPECT_EQ(guest("SELECT dbq.put('A', 'again', dedup => '2')"), "");
  send("other", "A", "its own", "1");
  EXPECT_EQ(sql("SELECT dbq.put('A', 'roles share', dedup => '1'), dbq.put('A', 'owner', dedup => '2') > 0"), "|t");
  EXPECT_EQ(bodies(), "sql,published,channel,its own,owner");

  sql("UPDATE dbq_store.dedup SET expires_at = now()");
  guest("SELECT dbq.put('A', 'anew', dedup => '2')");
  send("guest", "A", "again", "2");
  EXPECT_EQ(bodies(), "anew");
}

TEST_F(Options, AnIdThatAnOpenTransactionHas_IsWaitedFor_ByTheOtherWayIn) {
  Session holder(Server::as("guest", database));
  holder("BEGIN; SELECT dbq.put('A', 'first', dedup => '1')");
  Session channel(database);
  channel.begin(
      "SELECT dbq_store.put_sent('A', dbq_store.new_content(NULL, now(), sender => 'guest'), '{second}', NULL, "
      "'{1}', NULL, '{\"\"}')");
  ASSERT_TRUE(blocked());
  holder("COMMIT");
  channel.finish();
  EXPECT_EQ(bodies(), "first");
}

TEST_F(Options, AKeyDedupIdOrCorrelationId_MayBeAnIntegerOrAUuid_InAnyMix) {
  using Value = std::pair<std::string, std::string>;
  int number = 0;
  // As psycopg and JDBC send them, or left out.
  const auto values = [&] {
    const std::string n = std::to_string(++number);
    const std::string uuid = fmt::format("00000000-0000-0000-0000-{:012}", number);
    return std::vector<Value>{{"", ""},
                              {"'t" + n + "'", "t" + n},
                              {"'v" + n + "'::varchar", "v" + n},
                              {n, n},
                              {"'" + uuid + "'::uuid", uuid}};
  };
  for (const std::string call : {"put('A', 'x'", "put('A'::varchar, 'x'::bytea", "publish('t', 'x'"}) {
    for (int mix = 0; mix < 125; ++mix) {
      const std::array given{values()[mix % 5], values()[mix / 5 % 5], values()[mix / 25]};
      const std::array names{"key", "dedup", "correlation_id"};
      std::string named = call + ", expiry => '1 day'";
      for (std::size_t i = 0; i < 3; ++i) {
        if (!given.at(i).first.empty()) named += fmt::format(", {} => {}", names.at(i), given.at(i).first);
      }
      ASSERT_EQ(guest.error_of("SELECT dbq." + named + ")"), "") << named;
      EXPECT_EQ(guest("SELECT key, dedup, correlation_id FROM dbq.get('A')"),
                given[0].second + "|" + given[1].second + "|" + given[2].second)
          << named;
    }
  }
  guest(
      "SELECT dbq.put('A', 'x', 7::bigint), dbq.put('A', 'x', 8::smallint, 9::numeric), dbq.put('A', 'x', 'k', 10),"
      " dbq.put('A', 'x', NULL, 11, NULL, '1 day', NULL, 12), dbq.put_group('SPREAD', 'x', key => 4711)");
  EXPECT_EQ(guest("SELECT dedup FROM dbq.get('A', correlation_id => 12)"), "11");
  EXPECT_EQ(guest("SELECT key, dedup FROM dbq.get('A', 9)"), "7|,8|9,k|10");
  EXPECT_EQ(sql("SELECT dbq.put_group('SPREAD', 'y', key => '4711')"), "2");
}

TEST_F(Options, AGetThatIsStillOpen_HidesNoDueMessageButThoseThatItTook) {
  sql("SELECT dbq.put('A', id, correlation_id => id, delay => '1 us') FROM unnest('{a,b,c,d}'::text[]) id");
  EXPECT_EQ(guest("BEGIN; SELECT body FROM dbq.get('A', correlation_id => 'none')"), "");
  EXPECT_EQ(guest("SELECT convert_from(body, 'UTF8') FROM dbq.get('A', correlation_id => 'c')"), "c");
  Session plain(database);
  EXPECT_EQ(plain("BEGIN; SELECT convert_from(body, 'UTF8') FROM dbq.get('A')"), "a");
  EXPECT_EQ(sql("SELECT body FROM dbq.get('A', correlation_id => 'd')"), "d");
  plain("COMMIT");
  EXPECT_EQ(bodies(), "b");
}

TEST_F(Options, AnAlias_CannotHideARetiredQueuesMessages) {
  Session late(database);
  late("BEGIN; SELECT dbq.put('SPREAD_8', 'late')");
  put("SPREAD_7", "left");
  define("groups:\n  ONE: {access: user, queues: [A]}\n");
  EXPECT_THAT(run("echo 'DEFINE QALIAS(SPREAD_7) TARGET(A)' | tpmon runmqsc"), Exits(10, "retired queue"));
  ok("echo 'DEFINE QALIAS(SPREAD_8) TARGET(A)' | tpmon runmqsc");
  late("COMMIT");
  put("SPREAD_8", "through");
  EXPECT_EQ(ok("tpmon get -q SPREAD_7; tpmon get -q SPREAD_8"), "left\nlate\nthrough\n");
}

}  // namespace
}  // namespace tpmon::test
