// Properties, from each way in to each way out, and the trace context.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/support/channel_system.hpp"

namespace tpmon::test {
namespace {

const std::string sample = R"({"fee": 1.5, "vip": true, "count": 9007199254740993, "tenant": "it's \"é\""})";

class MessageProperties : public ChannelSystem {
 protected:
  void SetUp() override { define_probe("batch: 8"); }
  void serve() { ok("tpmon run --until-empty"); }
  std::string taken(const std::string& columns = "properties") {
    return sql("SELECT " + columns + " FROM dbq.get('OUT', 99)");
  }
};

TEST_F(MessageProperties, EachPutInSql_TakesThem_FromAGrantedRole) {
  ok("tpmon setmqaut -t queue -n '**' -p guest +put +get; tpmon setmqaut -t topic -n '**' -p guest +pub;"
     "echo \"DEFINE SUB(S) TOPICSTR('news') DEST(OUT)\" | tpmon runmqsc");
  Session guest(Server::as("guest", database));
  for (const std::string call :
       {"put('OUT', 'x'", "put('OUT', 'x', key => 7", "put('OUT', 'x', dedup => 8, correlation_id => 9",
        "put_many('OUT', '{x}'::text[]", "publish('news', 'x'"}) {
    guest("SELECT dbq." + call + ", properties => $1)", {sample});
    EXPECT_EQ(guest("SELECT properties FROM dbq.get('OUT')"), sample) << call;
  }
  guest("SELECT dbq.put_group('WORK', 'properties', properties => $1), dbq.put('OUT', 'x')", {sample});
  EXPECT_EQ(taken(), "{}");
  serve();
  EXPECT_EQ(effects(),
            R"(properties,count=9007199254740993/1 fee=1.5/1 tenant=it's "é"/0 vip=true/2 tenant it's "é")");
}

TEST_F(MessageProperties, ThoseThatNotEveryReaderCouldHave_AreRefusedWithTheCause) {
  const std::vector<std::pair<std::string, std::string>> rows{
      {"'[1]'", "must be a JSON object"},
      {R"('{"a": {"b": 1}}')", "property a is of type object"},
      {R"('{"a": null}')", "property a is of type null"},
      {R"('{"a": 12345678901234567890.12}')", "property a has more digits"},
      {R"('{"a": 1e999}')", "property a has more digits"},
      {R"('{"dedup": "x"}')", "no property may be named dedup"},
      {"jsonb_build_object('a', repeat('x', 65536))", "the limit is 65536"}};
  for (const auto& [value, cause] : rows) {
    for (const std::string call :
         {"put('OUT', 'x'", "put_group('WORK', 'x'", "put_many('OUT', '{x}'::text[]", "publish('t', 'x'"})
      EXPECT_THAT(sql.error_of(fmt::format("SELECT dbq.{}, properties => {})", call, value)), HasSubstr(cause))
          << call;
  }
  EXPECT_EQ(
      sql.error_of(
          R"(SET extra_float_digits = -5; SELECT dbq.put('OUT', 'x', properties => '{"a": 0.30000000000000004, "b": 10.50}'))"),
      "");
  EXPECT_THAT(run("echo x | tpmon put -q OUT --property a"), Exits(2, "is not NAME=VALUE"));
  EXPECT_THAT(run("echo x | tpmon put -q OUT --property a=1 --property a=2"), Exits(2, "a is given twice"));
  EXPECT_THAT(run("echo x | tpmon put -q OUT --property a=$'\\xff'"), Exits(2, "is not UTF-8"));
  put("A", "bad-property");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "property n is not a number"));
}

TEST_F(MessageProperties, CommandsSetAndShowThem_AlsoThroughAChannel) {
  const std::string url = open_channel();
  for (const std::string& in : {std::string(), url}) {
    for (const std::string& out : {std::string(), url}) {
      ok("echo x | tpmon put -q OUT --property a=b=c --property empty=" + in);
      EXPECT_EQ(nlohmann::json::parse(ok("tpmon get -q OUT --json" + out))[0]["properties"].dump(),
                R"({"a":"b=c","empty":""})");
    }
  }
  ok("echo reject >file; tpmon put -q A --job day --property a=1 file; tpmon drain -q A");
  EXPECT_THAT(run("tpmon put -q A --job day --property a=2 file"), Exits(1, "--property a=1"));
  EXPECT_THAT(ok("tpmon dead show"), HasSubstr(R"({"a":"1"})"));
  EXPECT_EQ(sql("SELECT properties ->> 'a' FROM dbq.dead_letters"), "1");
}

TEST_F(MessageProperties, AServiceSetsThem_OnOnePutOrReplyAtATime) {
  sql("SELECT dbq.put('A', 'pass=OUT+put=OUT+mark-reply', reply_to => 'OUT', properties => $1)", {sample});
  serve();
  EXPECT_EQ(taken(), sample + R"(,{},{"fee": 1.5, "final": true, "status": "ok"})");
}

TEST_F(MessageProperties, ManyLongOnes_AreAllServed) {
  define_probe("batch: 1000");
  sql("SELECT dbq.put('A', 'x', properties => jsonb_build_object('a', repeat('x', 65000))) FROM generate_series(1, "
      "600)");
  serve();
  EXPECT_EQ(sql("SELECT count(*), count(DISTINCT xid) > 2 FROM effect"), "600|t");
}

TEST_F(MessageProperties, TheTraceContext_PassesToWhatItsOwnMessageCauses) {
  sql(R"(SELECT dbq.put('A', body, reply_to => 'OUT', properties => given::jsonb) FROM (VALUES
           ('put=OUT+reply=r', '{"traceparent": "p1", "tracestate": "s1", "other": 1}'), ('put=OUT', NULL),
           ('sql=SELECT dbq.put(''OUT'', ''sql'')+commit+put=OUT', '{"traceparent": "p2"}'),
           ('reject', '{"traceparent": "p3"}'), ('put=OUT', '{"tracestate": "alone"}'),
           ('sql=SELECT dbq.put(''OUT'', ''own'', properties => ''{"traceparent": "new"}'')', '{"traceparent": "p4", "tracestate": "s4"}')
         ) each(body, given))");
  serve();
  EXPECT_EQ(taken("properties ->> 'traceparent', properties ->> 'tracestate', properties ? 'other'"),
            "p1|s1|f,p1|s1|f,||f,p2||f,p2||f,p3||f,||f,new||f");
}

TEST_F(MessageProperties, AFunctionOfAnArray_ChoosesTheContextOfEachPut) {
  sql("CREATE FUNCTION f(batch dbq.message[]) RETURNS text[] LANGUAGE sql AS $$ SELECT dbq.put('OUT', 'for all');"
      " SELECT dbq.continue_trace(properties), dbq.put('OUT', body) FROM unnest(batch); SELECT '{r1,r2}'::text[] "
      "$$");
  define("groups: {G: {queues: [F], service: {sql: f, batch: 2}}, U: {access: user, queues: [OUT]}}");
  sql("SELECT dbq.put('F', n::text, reply_to => 'OUT', properties => jsonb_build_object('traceparent', 'p' || n)) "
      "FROM generate_series(1, 2) n");
  serve();
  EXPECT_EQ(taken("body, properties ->> 'traceparent'"), "for all|,1|p1,2|p2,r1|p1,r2|p2");
}

TEST_F(MessageProperties, ACharacterThatTheDatabaseLacks_DoesNotRefuseAChannelsMessage) {
  Session(Server::shared().address())(
      "CREATE DATABASE latin_properties OWNER app TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'");
  const std::string latin = database + "&dbname=latin_properties&client_encoding=UTF8";
  ok("tpmon apply --database '" + latin + "'");
  EXPECT_EQ(Session(latin)(R"(SELECT dbq_store.properties_from('\x7b2261223a2022c3a9e282ac227d') ->> 'a')"),
            R"(é\xe282ac)");
}

}  // namespace
}  // namespace tpmon::test
