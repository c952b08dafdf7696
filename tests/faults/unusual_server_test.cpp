// A server that speaks Japanese, and a database in EUC_JP. tests/CMakeLists.txt also runs a core of the other tests
// there.

#include <fmt/core.h>

#include "tests/support/proxy.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

using testing::StartsWith;

Server& unusual() {
  static Server server(Server::Kind::unusual);
  return server;
}

class UnusualServer : public System {
 protected:
  UnusualServer() : System(unusual()) {}
};

TEST_F(UnusualServer, AnErrorIsLoggedWithItsNames_AndWithoutWhatItQuotesOfTheBody) {
  // conda-forge's PostgreSQL has no translations.
  if (std::getenv("TPMON_PG_BINDIR") == nullptr) {
    ASSERT_THAT(sql.error_of("SELECT 1 / 0"), HasSubstr("除算"));
  }
  sql("CREATE TABLE account (id integer PRIMARY KEY, name text NOT NULL);"
      "CREATE FUNCTION add(b jsonb) RETURNS void LANGUAGE sql"
      " AS $$ INSERT INTO account VALUES ((b ->> 'account')::integer, b ->> 'name') $$");
  define("groups: {G: {queues: [A], on_rollback_limit: dead_letter, service: {sql: add, max_attempts: 1}}}");
  for (const char* body : {R"({"account": "x7"})", R"({"account": "山田"})", R"({"account": "\u9234\u6728"})",
                           R"({"account": 1, "name": null})"})
    sql("SELECT dbq.put('A', $1::text)", {body});
  const std::string log = run("tpmon run --until-empty").err;
  EXPECT_THAT(log, testing::AllOf(HasSubstr("4 dead letters"), HasSubstr("\"account\""), HasSubstr("\"name\"")));
  for (const char* secret : {"x7", "山田", "鈴木"}) {
    EXPECT_THAT(log, Not(HasSubstr(secret)));
    EXPECT_THAT(ok("tpmon dead list"), HasSubstr(secret));
  }
}

TEST_F(UnusualServer, ARefusedLogin_IsToldFromAnOutage) {
  for (const char* wrong : {"&dbname=nowhere", "&user=nobody"})
    EXPECT_THAT(run("tpmon status --database '" + database + wrong + "'"), Exits(1, "Check the database's name"));
  EXPECT_THAT(run("tpmon status --database '" + database + "&port=1'"), Exits(75, "cannot reach"));
}

TEST_F(UnusualServer, WildcardsAndTopicsDedup_NeedNeitherStandardStringsNorMd5) {
  define("groups: {G: {access: user, queues: [A]}}");
  ok("tpmon sub '+/a.c/(x)' --durable S -n 0");
  EXPECT_EQ(sql("SELECT dbq.publish('1/abc/(x)', 'no'), dbq.publish('1/a.c/(x)', 'yes', dedup => 'd'),"
                " dbq.publish('1/a.c/(x)', 'again', dedup => 'd')"),
            "0|1|");
  EXPECT_EQ(ok("tpmon sub '+/a.c/(x)' --durable S --wait 0"), "yes\n");
}

TEST_F(UnusualServer, InEucJp_TextWithNoUtf8Form_IsRefused_AndEndsOnlyItsOwnLink) {
  Session(unusual().address())("CREATE DATABASE euc OWNER app ENCODING 'EUC_JP' LOCALE 'C' TEMPLATE template0");
  const std::string euc = database + "&dbname=euc";
  const std::string there = "export TPMON_DATABASE='" + euc + "'; ";
  const int port = listen_on_loopback().second;
  write("tpmon.yaml", "groups: {G: {access: user, queues: [A, B]}}");
  write("script", fmt::format("DEFINE CHANNEL(APP) CHLTYPE(SVRCONN) MCAUSER(APP)\n"
                              "DEFINE LISTENER(L) TRPTYPE(TCP) PORT({}) CONTROL(QMGR)\n"
                              "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL(APP) AUTHADD(CONNECT)\n"
                              "SET AUTHREC OBJTYPE(QUEUE) PROFILE(**) PRINCIPAL(APP) AUTHADD(PUT,GET)",
                              port));
  ok(there + "tpmon apply; tpmon runmqsc <script");
  Session writer(euc);
  ok(there + "eedbqstop -q B --why '休止 😀'");
  EXPECT_THAT(ok(there + "eedbqls; eedbqstart -q B"), HasSubstr("休止 \\xf09f9880"));
  const std::string gaiji = "convert_from(decode('f5a1', 'hex'), 'EUC_JP')";
  for (const std::string option : {"key", "dedup", "correlation_id"}) {
    EXPECT_THAT(writer.error_of(fmt::format("SELECT dbq.put('A', 'x', {} => {})", option, gaiji)),
                StartsWith("22P05"));
    EXPECT_THAT(writer.error_of(fmt::format("SELECT dbq.publish('t', 'x', {} => {})", option, gaiji)),
                StartsWith("22P05"));
  }
  writer(
      "SELECT dbq.put('A', 'unreadable'), dbq.put('B', '給与', key => '口座');"
      "UPDATE dbq_store.message SET key = " +
      gaiji + " WHERE key IS NULL");

  const Process& monitor = start_monitor("--database '" + euc + "'");
  const std::string url = fmt::format(" --url amqp://127.0.0.1:{}/APP", port);
  EXPECT_THAT(run("tpmon get -q A" + url), Exits(1, "queue A cannot be read"));
  EXPECT_THAT(run("echo x | tpmon put -q B --key 😀" + url), Exits(1, "EUC_JP"));
  EXPECT_THAT(ok("tpmon get -q B --json" + url), testing::AllOf(HasSubstr("給与"), HasSubstr("口座")));
  EXPECT_THAT(monitor.err(), Not(HasSubstr("starts again")));
}

}  // namespace
}  // namespace tpmon::test
