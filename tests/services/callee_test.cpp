// One service calls another by name, in its own transaction.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Callee : public System {
 protected:
  void SetUp() override {
    sql(R"(CREATE FUNCTION rate(body text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
             IF body = 'refuse' THEN PERFORM dbq.reject('no rate'); END IF;
             RETURN upper(body); END $$;
           CREATE FUNCTION seen(m dbq.message[]) RETURNS text[] LANGUAGE sql
             AS $$ SELECT ARRAY[concat_ws(' ', m[1].key, m[1].properties, encode(m[1].body, 'escape'), m[1].put_at < now(), count(*))] FROM effect $$;
           CREATE FUNCTION quiet(jsonb) RETURNS void LANGUAGE sql AS $$ INSERT INTO effect (body) VALUES (current_user || ($1 ->> 0)) $$;
           CREATE FUNCTION relay(body text) RETURNS text LANGUAGE sql AS $$ SELECT dbq.call(split_part(body, ' ', 1), body) $$)");
    define_services();
  }
  void define_services(const std::string& settings = "", const std::string& group = "") {
    define(fmt::format(
        "services:\n  RATE: {{sql: rate}}\n  SEEN: {{sql: seen}}\n  QUIET: {{sql: quiet}}\n"
        "  PROBE: {{module: libprobe.so, entry: probe}}\n  INNER: {{module: fees.so, entry: INNER}}\n"
        "groups:\n  WORK: {{queues: [A], on_rollback_limit: dead_letter, service: {{module: libprobe.so, entry: "
        "probe, max_attempts: 1, {}}}, {}}}\n"
        "  FEES: {{queues: [F], on_rollback_limit: dead_letter, service: {{module: fees.so, entry: FEES, "
        "max_attempts: 1}}}}\n"
        "  RELAY: {{queues: [R], on_rollback_limit: dead_letter, service: {{sql: relay, max_attempts: 1}}}}\n"
        "  USER: {{access: user, queues: [OUT]}}\n",
        settings, group));
  }
  void serve(const std::string& body, const std::string& queue = "A") {
    sql("TRUNCATE effect");
    sql("SELECT dbq.put($1, $2, key => 'k', reply_to => 'OUT', properties => '{\"amount\": 12.25}')",
        {queue, body});
    ok("tpmon run --until-empty");
  }
  std::string replies() { return sql("SELECT body FROM dbq.get('OUT', 9)"); }
  std::string last_death() { return sql("SELECT reason, error FROM dbq.dead_letters ORDER BY at DESC LIMIT 1"); }
};

TEST_F(Callee, EachLanguage_AnswersTheOthers) {
  serve("call=RATE:sql+call=PROBE:reply=cpp+call=FEES:cobol+reply=mine");
  EXPECT_THAT(transactions(), testing::EndsWith("got SQL reply=cpp got cpp got COBOL"));
  EXPECT_EQ(replies(), "mine");
  serve("inner", "F");
  EXPECT_EQ(sql("SELECT body, properties FROM dbq.get('OUT')"),
            R"(from INNER|{"code": "007", "amount": 24.5, "status": "ok"})");
  serve("RATE x", "R");
  EXPECT_EQ(replies(), "RATE X");
}

TEST_F(Callee, GetsTheCallersMessage_Transaction_AndRole) {
  sql("GRANT ALL ON effect, effect_n_seq TO guest");
  Session(Server::as("tpmon", database))("GRANT guest TO app");
  define_services("role: guest");
  serve("call=SEEN:x+call=QUIET:[1]+call=PROBE:properties");
  EXPECT_THAT(transactions(), HasSubstr(R"(got k {"amount": 12.25} x t 1 guest1 got  properties amount=12.25/1)"));
  sql("REVOKE ALL ON FUNCTION rate FROM PUBLIC");
  serve("call=RATE:x");
  EXPECT_THAT(last_death(), HasSubstr("no SQL service RATE whose function guest may run"));
}

TEST_F(Callee, ItsFailure_IsTheCallers) {
  const std::vector<std::array<std::string, 3>> rows{
      {"A", "call=RATE:refuse", "rejected|no rate"},
      {"A", "call=PROBE:reject", "rejected|not wanted"},
      {"A", "call=PROBE:badsql", "rollback_limit|division by zero"},
      {"A", "call=FEES:refuse", "rejected|no rate"},
      {"A", "call=PROBE:commit", "rollback_limit|a service that another has called cannot chain"},
      {"A", "call=PROBE:kill", "rollback_limit|a service that another has called cannot chain"},
      {"A", "call=NOBODY:x", "rollback_limit|service NOBODY does not exist"},
      {"A", "call=PROBE", "rollback_limit|calls are nested more than 16 deep, at service PROBE"},
      {"F", "too long for its item",
       "rollback_limit|the reply of service RATE has 21 bytes, and its buffer only 12"},
      {"R", "RELAY", "rollback_limit|calls are nested more than 16 deep, at service RELAY"},
      {"R", "PROBE", "rollback_limit|service PROBE is not a SQL function"}};
  for (const auto& [queue, body, death] : rows) {
    serve(body, queue);
    EXPECT_THAT(last_death(), HasSubstr(death)) << body;
    EXPECT_EQ(effects(), "") << body;
  }
  put("A", "call=PROBE:throw");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(1, "std::out_of_range escaped"));
}

TEST_F(Callee, CallersOfCobol_TakeTurnsWithIt_Uncharged) {
  define_services("batch: 3", "ordering: key");
  sql("SELECT dbq.put('A', 'call=FEES:x', key => n % 20), dbq.put('F', 'x') FROM generate_series(1, 300) n");
  ok("tpmon run --until-empty");
  EXPECT_EQ(sql("SELECT count(*), (SELECT count(*) FROM dbq.dead_letters) FROM effect WHERE body = 'got X'"),
            "300|0");
}

TEST_F(Callee, OneThatIsOnlyCalled_HasNoSettingsOfItsOwn_AndTakesNoQueue) {
  EXPECT_EQ(ok("tpmon check --print def >other.def; tpmon check --config other.def --print yaml"),
            ok("tpmon check --print yaml"));
  EXPECT_EQ(state("OUT", "service"), "");
  write("tpmon.yaml", "services: {RATE: {sql: rate, role: guest}}\ngroups: {U: {access: user, queues: [OUT]}}");
  EXPECT_THAT(run("tpmon check"),
              Exits(2, "service RATE has no group, so it is only called, and cannot have role"));
  write("tpmon.yaml", "services: {RATE: {sql: missing}}\ngroups: {U: {access: user, queues: [OUT]}}");
  EXPECT_THAT(run("tpmon run --until-empty"), Exits(2, "function missing does not exist"));
}

}  // namespace
}  // namespace tpmon::test
