// runmqsc and dump, with no channel's client.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Mqsc : public System {
 protected:
  void SetUp() override { define_probe(); }

  Finished mqsc(const std::string& script, const std::string& flags = "-e") {
    write("script.mqsc", script);
    return run("tpmon runmqsc " + flags + " <script.mqsc");
  }
  // Each command gives its answer, in turn.
  void expect(const std::vector<std::pair<std::string, std::string>>& talk) {
    for (const auto& [command, answer] : talk) EXPECT_THAT(mqsc(command).out, HasSubstr(answer)) << command;
  }
};

TEST_F(Mqsc, WhatWouldChangeAMessagesFateIfIgnored_IsRefused_AndItsHarmlessValueIsNot) {
  ok("echo 'DEFINE QLOCAL(HOME)' | tpmon runmqsc");
  const std::vector<std::array<std::string, 3>> cases{
      {"DEFINE QALIAS(OTHER) TARGET(HOME) TARGTYPE", "TOPIC", "QUEUE"},
      {"ALTER QLOCAL(HOME) STREAMQ", "COPY", "' '"},
      {"ALTER QLOCAL(HOME) CAPEXPRY", "100", "NOLIMIT"},
      {"ALTER QLOCAL(HOME) CUSTOM", "'CAPEXPRY(100)'", "' '"},
      {"ALTER QLOCAL(HOME) PROPCTL", "NONE", "ALL"},
      {"ALTER QLOCAL(HOME) CLWLRANK", "5", "0"},
      {"ALTER QMGR PSMODE", "DISABLED", "ENABLED"},
      {"DEFINE TOPIC(T) TOPICSTR('t') PMSGDLV", "ALL", "ALLDUR"},
      {"DEFINE SUB(S) TOPICSTR('t') DEST(HOME) REQONLY", "YES", "NO"},
      {"ALTER SUB(S) EXPIRY", "600", "UNLIMITED"},
      {"ALTER SUB(S) SUBLEVEL", "9", "1"}};
  for (const auto& [command, harmful, harmless] : cases) {
    const Finished refused = mqsc(fmt::format("{}({})", command, harmful));
    EXPECT_THAT(refused.out, HasSubstr("would change what happens to messages")) << command;
    EXPECT_EQ(refused.status, 10) << command;
    EXPECT_EQ(mqsc(fmt::format("{}({})", command, harmless)).status, 0) << command;
  }
}

TEST_F(Mqsc, AnAttributeWithNoEffect_StillHasItsValueChecked) {
  expect({{"DEFINE QLOCAL(NEW) DEFPSIST(MAYBE)", "DEFPSIST(MAYBE) is not one of YES, NO"},
          {"DEFINE QLOCAL(NEW) QDEPTHHI(101)", "0 to 100"},
          {"DEFINE QLOCAL(NEW) QDEPTHHI(100) MAXFSIZE(DEFAULT)", "created."},
          {"DEFINE CHANNEL(C) CHLTYPE(SVRCONN) COMPMSG(RLE,ZIP)", "is not one of"}});
}

TEST_F(Mqsc, WhatOnlyMqOffers_IsNoSyntaxError) {
  for (const char* command : {"REFRESH CLUSTER(*)", "DISPLAY PUBSUB", "SUSPEND QMGR CLUSTER(C)", "STOP CONN(1)",
                              "DISPLAY CHSTATUS(*) NETTIME", "DISPLAY QLOCAL(*) CLUSTER(C)"}) {
    const std::string said = mqsc(command).out;
    EXPECT_THAT(said, HasSubstr("tpmon does not offer")) << command;
    EXPECT_THAT(said, HasSubstr("No commands have a syntax error")) << command;
  }
  expect({{"REFRESH CLUTTER(*)", "AMQ8405"}});
}

TEST_F(Mqsc, ADumpOfAValueThatIsNowRefused_NamesItAndRestores) {
  ok("echo 'DEFINE QLOCAL(OLD)' | tpmon runmqsc");
  sql(R"(UPDATE dbq_store.object SET attributes = attributes || '{"STREAMQ": "COPY"}' WHERE name = 'OLD')");
  EXPECT_THAT(ok("tpmon dump | tee dumped"), HasSubstr("* Left out of QLOCAL('OLD'): STREAMQ(COPY)"));
  ok("echo 'ALTER QLOCAL(OLD) MAXDEPTH(7)' | tpmon runmqsc && tpmon runmqsc <dumped");
}

TEST_F(Mqsc, ATopicStringThatWouldNeverMatch_GetsANote) {
  expect({{"DEFINE TOPIC(O) TOPICSTR(orders)", "Note: TOPICSTR is 'ORDERS'; quote it"},
          {"define topic(p) topicstr('prices')", "created.\nOne MQSC"},
          {"SET AUTHREC OBJTYPE(TOPIC) PROFILE(P) PRINCIPAL(U) AUTHADD(PUB)", "set.\nOne MQSC"}});
  EXPECT_THAT(run("tpmon setmqaut -t topic -n prices -p u +pub"), Exits(0, "there is no topic object prices"));
}

TEST_F(Mqsc, ANewListener_SaysWhatStartsIt) {
  expect({{"DEFINE LISTENER(A) TRPTYPE(TCP) PORT(1)", "it listens after START LISTENER('A')"},
          {"DEFINE LISTENER(B) TRPTYPE(TCP) PORT(2) CONTROL(QMGR)", "or once the queue manager next starts"}});
}

TEST_F(Mqsc, EchoesAnswersAndSumsUp_AndGoesOnAfterAFailure) {
  const Finished done = mqsc(
      "* note\ndefine ql(a.1) +\n  maxdepth(7) defpsist(yes)\ndefine ql(a.1)\nnonsense\ndis ql(a.*) curdepth "
      "maxdepth\nend\ndelete ql(a.1)\n",
      "");
  EXPECT_EQ(done.status, 10);
  EXPECT_EQ(done.out, R"(Starting MQSC for queue manager TEST.

       : * note
     1 : define ql(a.1) +
       :   maxdepth(7) defpsist(yes)
AMQ8006I: Queue created.
Note: DEFPSIST has no effect here: every message is persistent.
     2 : define ql(a.1)
AMQ8150E: Queue A.1 already exists; add REPLACE to define it anew.
     3 : nonsense
AMQ8405E: Syntax error on line 5: NONSENSE is not one of the commands ALTER, CLEAR, DEFINE, DELETE, DISPLAY, PING, REFRESH, RESET, RESOLVE, SET, START, STOP.
     4 : dis ql(a.*) curdepth maxdepth
AMQ8409I: Display Queue details.
   QUEUE(A.1)                              TYPE(QLOCAL)
   CURDEPTH(0)                             MAXDEPTH(7)
4 MQSC commands read.
One command has a syntax error.
One valid MQSC command could not be processed.
)");
  EXPECT_THAT(
      mqsc("ping qmgr"),
      Exits(0,
            "One MQSC command read.\nNo commands have a syntax error.\nAll valid MQSC commands were processed.\n"));
  EXPECT_THAT(mqsc("", "OTHER"), Exits(20, "2058"));
  EXPECT_THAT(mqsc("", "--database postgresql://127.0.0.1:1/none"), Exits(20, "No command was run"));
  EXPECT_THAT(mqsc("", "--wrong"), Exits(20, "unknown option"));
}

TEST_F(Mqsc, Verify_NeedsNoDatabaseAndChecksPatterns) {
  const std::string flags = "-v --database postgresql://127.0.0.1:1/none";
  EXPECT_THAT(mqsc("DELETE QL(ABSENT)", flags), Exits(0, "No commands have a syntax error"));
  EXPECT_THAT(mqsc("SET CHLAUTH(*) TYPE(BLOCKADDR) ADDRLIST('1.2.3.5-5')", flags), Exits(10, "3346"));
}

TEST_F(Mqsc, WhatWouldWeakenSecurityIsRefused_AndAServiceIsNeverRun) {
  for (const char* command :
       {"DEFINE CHL(C) CHLTYPE(SVRCONN) SCYEXIT('a(b)')", "DEFINE CHL(C) CHLTYPE(RCVR) PUTAUT(CTX)",
        "ALTER QMGR SSLCRLNL(L)", "DEFINE AUTHINFO(A) AUTHTYPE(IDPWLDAP)",
        "DEFINE AUTHINFO(A) AUTHTYPE(IDPWOS) CHCKLOCL(REQUIRED)", "SET POLICY(Q) SIGNALG(SHA256)",
        "DEFINE CHL(C) CHLTYPE(SVRCONN) SSLCIPH(TRIPLE_DES_SHA_US)", "ALTER QMGR SUITEB(NONE,128_BIT)"})
    EXPECT_THAT(mqsc(command), Exits(10, "AMQ8425E")) << command;
  EXPECT_THAT(mqsc("DEFINE CHL(C) CHLTYPE(SVRCONN) SCYEXIT(' ') PUTAUT(DEF)"), Exits(0, "AMQ8014I"));
  start_monitor();
  EXPECT_THAT(mqsc(fmt::format(
                  "DEFINE SERVICE(S) CONTROL(QMGR) STARTCMD('/bin/touch') STARTARG('{}/ran')\nSTART SERVICE(S)",
                  directory.string())),
              Exits(0, "never run"));
  ok("tpmon stop; test ! -e ran");
}

TEST_F(Mqsc, AQueuesAttributes_AreTheCatalogsOwn) {
  ASSERT_EQ(mqsc("DEFINE QL('q/1') MAXDEPTH(1) MAXMSGL(3)\nDEFINE QL(FREE) MAXDEPTH(999999999) MAXMSGL(3)").status,
            0);
  for (const std::string queue : {"q/1", "FREE"})
    EXPECT_THAT(sql.error_of("SELECT dbq.put('" + queue + "', 'four')"), HasSubstr("TP004"));
  put("q/1", "a");
  EXPECT_THAT(sql.error_of("SELECT dbq.put('q/1', 'b')"), HasSubstr("TP002"));
  mqsc("ALTER QL('q/1') PUT(DISABLED) GET(DISABLED)");
  EXPECT_EQ(state("q/1", "depth, capacity, reading, writing"), "1|1|stopped|inhibited");
  ok("eedbqstart -q q/1");
  expect({{"DIS QL('q/1') GET PUT", "GET(ENABLED)                            PUT(DISABLED)"},
          {"DIS QL(*) WHERE(CURDEPTH GT 0)", "QUEUE(q/1)"},
          {"DIS QL(F*) WHERE(CURDEPTH GT 0)", "AMQ8147E"},
          {"DEFINE QL('q/1') REPLACE\nDIS QL('q/1') MAXDEPTH CURDEPTH",
           "CURDEPTH(1)                             MAXDEPTH(5000)"},
          {"ALTER QL(SYSTEM.DEFAULT.LOCAL.QUEUE) BOTHRESH(4)\nDEFINE QL(NEW)\nDIS QL(NEW)", "BOTHRESH(4)"},
          {"DEFINE QL(COPY) LIKE(FREE)\nDIS QL(COPY)", "MAXMSGL(3)"},
          {"DEFINE QA(NEW) REPLACE", "AMQ8151E"},
          {"DEFINE QA(WORK)", "as a queue group"},
          {"DIS QL(NEW) USAGE DEFPSIST CRDATE", "DEFPSIST(YES)                           USAGE(NORMAL)"},
          {"DEFINE QL('a b')", "AMQ8424E"},
          {"DELETE QL(SYSTEM.ADMIN.COMMAND.QUEUE)", "AMQ8148E"}});
  EXPECT_EQ(sql("SELECT count(*) FROM dbq.queues WHERE queue LIKE 'SYSTEM.%'"), "0");
}

TEST_F(Mqsc, OnlyAPurgeOrAClearDiscardsMessages_AndAnOpenPutSurvivesADelete) {
  mqsc("DEFINE QL(Q)");
  sql("SELECT dbq.put('Q', 'later', delay => '1 h')");
  expect({{"DELETE QL(Q)", "AMQ8143E"}, {"CLEAR QL(Q)", "discarded: 1"}, {"CLEAR QL(A)", "AMQ8148E"}});
  ok("echo x | tpmon put -q Q --job day");
  Session open(database);
  open("BEGIN; SELECT dbq.put('Q', 'open')");
  expect({{"DELETE QL(Q) PURGE", "discarded: 1"},
          {"DIS QL(Q)", "AMQ8147E"},
          {"DELETE QL(Q) IGNSTATE(YES)", "All valid"}});
  open("COMMIT");
  EXPECT_EQ(sql("SELECT purged FROM dbq.jobs"), "1");
  EXPECT_THAT(sql.error_of("SELECT dbq.put('Q', 'x')"), HasSubstr("TP001"));
  EXPECT_EQ(state("Q", "blocked_reason"), "it was deleted while a put was open");
  mqsc("DEFINE QL(Q)");
  EXPECT_EQ(ok("tpmon get -q Q"), "open\n");
}

TEST_F(Mqsc, AnAlias_WorksWhereverAQueueIsNamedForMessages) {
  mqsc(
      "DEFINE QL(WAY)\nDELETE QL(WAY)\nDEFINE QA(WAY) TARGET(OUT)\nDEFINE QA(SHUT) TARGQ(OUT) "
      "GET(DISABLED)\nDEFINE QA(LOST) TARGET(SHUT)");
  sql("SELECT dbq.put('WAY', 'a'), dbq.put_many('SHUT', '{b}'), dbq.put('A', 'reply=c', reply_to => 'WAY')");
  EXPECT_EQ(
      ok("tpmon run --until-empty; echo d | tpmon put -q WAY >&2; tpmon browse -q WAY -n 1; tpmon get -q WAY"),
      "a\na\nb\nc\nd\n");
  EXPECT_THAT(sql.error_of("SELECT dbq.get('SHUT')"), HasSubstr("TP005"));
  EXPECT_THAT(sql.error_of("SELECT dbq.put('LOST', 'x')"), HasSubstr("TP010"));
  write("other.yaml", "name: OTHER\ngroups: {G: {access: user, queues: [LOST]}}");
  EXPECT_THAT(run("tpmon apply --config other.yaml"), Exits(1, "already an alias"));
  write("other.yaml", "name: OTHER\ngroups: {LOST: {access: user, queues: [X]}}");
  EXPECT_THAT(run("tpmon apply --config other.yaml"), Exits(1, "one of MQSC's queues"));
}

TEST_F(Mqsc, AQueueOfTheDefinitions_CanBeStoppedButNotRedefined) {
  for (const char* command : {"DEFINE QL(A) REPLACE", "ALTER QL(A) MAXDEPTH(1)", "DELETE QL(OUT)"})
    EXPECT_THAT(mqsc(command), Exits(10, "belongs to the definitions of TEST"));
  start_monitor();
  EXPECT_EQ(mqsc("ALTER QL(A) GET(DISABLED)").status, 0);
  put("A", "held");
  put("B", "free");
  EXPECT_TRUE(becomes(effects_query, "free"));
  EXPECT_EQ(mqsc("ALTER QL(A) GET(ENABLED)").status, 0);
  EXPECT_TRUE(becomes(effects_query, "free,held"));
}

TEST_F(Mqsc, AServiceMayReadAQueueOfMqscs_WhichStaysMqscs) {
  const std::string long_name = "orders/" + std::string(41, 'x');
  mqsc("DEFINE QL(MADE) MAXDEPTH(9)");
  define("name: TEST\ngroups: {G: {queues: {MADE: {}, " + long_name +
         ": {mqsc: true}}, service: {module: libprobe.so, entry: probe}}}");
  EXPECT_THAT(ok("tpmon apply"), HasSubstr("already matches"));
  EXPECT_EQ(mqsc("DEFINE QL('" + long_name + "') REPLACE MAXDEPTH(3)").status, 0);
  EXPECT_THAT(mqsc("DELETE QL(MADE)"), Exits(10, "the definitions of TEST name it"));
  put("MADE", "a");
  put(long_name, "a");
  ok("tpmon run --until-empty");
  EXPECT_EQ(effects(), "a,a");
  define("name: TEST");
  EXPECT_EQ(sql("SELECT capacity, reader, service FROM dbq.queues ORDER BY 1"), "3||,9||");
}

TEST_F(Mqsc, SetChlauth_FollowsItsActions) {
  const std::string map = "SET CHLAUTH(C) TYPE(ADDRESSMAP) USERSRC(NOACCESS) ";
  const std::string list = "SET CHLAUTH(C) TYPE(BLOCKUSER) ";
  expect({{map + "ADDRESS('10.1-20.*')", "AMQ8877I"},
          {map + "ADDRESS('010.1-20.*')", "3337"},
          {map + "ADDRESS('10.1-20.*') WARN(YES) ACTION(REPLACE)\nDIS CHLAUTH(C)", "WARN(YES)"},
          {map + "ADDRESS('10.15-30.*')", "3343"},
          {map + "ADDRESS('10.15-20.*')", "AMQ8877I"},
          {map + "ADDRESS('10.9.*') ACTION(REMOVE)", "3338"},
          {map + "ADDRESS('10.1-20.*') ACTION(REMOVE)", "AMQ8877I"},
          {"SET CHLAUTH(C) TYPE(ADDRESSMAP) ACTION(REMOVEALL)", "removed: 1"},
          {list + "USERLIST(A,B)\n" + list + "USERLIST(B,C)\nDIS CHLAUTH(C)", "USERLIST(A,B,C)"},
          {list + "USERLIST(A) ACTION(REMOVE)\nDIS CHLAUTH(C)", "USERLIST(B,C)"},
          {list + "USERLIST(C,D) WARN(YES)\nDIS CHLAUTH(C) WHERE(WARN EQ NO)", "USERLIST(B)"},
          {list + "USERLIST(E) ACTION(REPLACE)\nDIS CHLAUTH(C)", "USERLIST(E)\n2 MQSC"},
          {list + "USERLIST(E) ACTION(REMOVE)\nDIS CHLAUTH(C)", "AMQ8884E"},
          {list + "USERLIST(E)\n" + list + "USERLIST(' ') ACTION(REPLACE)\nDIS CHLAUTH(C)", "AMQ8884E"},
          {list + "USERLIST(A*)", "no wildcard"},
          {list + "USERLIST(A) ADDRESS(*)", "cannot be used with TYPE(BLOCKUSER)"},
          {"SET CHLAUTH(C) TYPE(BLOCKADDR) ADDRLIST(*)", "3349"},
          {"SET CHLAUTH(C) TYPE(USERMAP) CLNTUSER(A*) MCAUSER(B)", "3348"},
          {"SET CHLAUTH(C) TYPE(ADDRESSMAP) ADDRESS(*)", "needs MCAUSER"},
          {"SET CHLAUTH(C) TYPE(ADDRESSMAP) ADDRESS(*) MCAUSER(B) WARN(YES)", "needs USERSRC(NOACCESS)"},
          {"SET CHLAUTH(C) TYPE(QMGRMAP) QMNAME(FAR) MCAUSER(B)", "only a claim"},
          {"DIS CHLAUTH(C) MATCH(RUNCHECK) ADDRESS(1.2.3.4) QMNAME(FAR)",
           "AMQ9783I: Channel will run using MCAUSER('B')"},
          {"DIS CHLAUTH(C*) MATCH(RUNCHECK) ADDRESS(1.2.3.4) CLNTUSER(A)", "3350"},
          {"DIS CHLAUTH(SYSTEM.X) MATCH(ALL) TYPE(ADDRESSMAP)", "CHLAUTH(SYSTEM.*)"}});
}

TEST_F(Mqsc, ADump_RecreatesEverythingAndCanBeRunTwice) {
  ASSERT_THAT(
      mqsc(
          R"(DEFINE QL('q.1') DESCR(' it''s é +') MAXDEPTH(0) NOSHARE TRIGGER DEFPSIST(YES) BOTHRESH(2) BOQNAME(OUT) PUT(DISABLED)
DEFINE QL(Z.PLAIN)
ALTER QL(SYSTEM.DEFAULT.LOCAL.QUEUE) MAXDEPTH(7) DEFPRTY(3)
ALTER QL(A) GET(DISABLED) BOTHRESH(3)
DEFINE QA(WAY) TARGET('q.1')
DEFINE QM(MODEL) DEFTYPE(PERMDYN)
DEFINE AUTHINFO(AI) AUTHTYPE(IDPWOS) CHCKCLNT(OPTIONAL)
ALTER QMGR CONNAUTH(AI) CHLEV(ENABLED) SUITEB(128_BIT,192_BIT) DEADQ(OUT)
DEFINE CHL(C) CHLTYPE(SVRCONN) SSLCIPH(ANY_TLS13) SSLPEER('CN="a, b"') MCAUSER('x')
DEFINE CHL(C) CHLTYPE(CLNTCONN) CONNAME('a(1),b(2)')
STOP CHL(C)
DEFINE LISTENER(L) TRPTYPE(TCP) PORT(1)
START LISTENER(L)
DEFINE NAMELIST(N) NAMES('a', B)
SET CHLAUTH(SYSTEM.*) TYPE(ADDRESSMAP) ADDRESS(*) ACTION(REMOVE)
SET CHLAUTH(*) TYPE(BLOCKADDR) ADDRLIST(1.2.3.4, '::1') WARN(YES)
SET CHLAUTH(*) TYPE(BLOCKADDR) ADDRLIST(9.*)
SET CHLAUTH(C) TYPE(SSLPEERMAP) SSLPEER('O=b*') SSLCERTI('CN=ca') ADDRESS('1.1-5.*') MCAUSER('m') CHCKCLNT(REQUIRED) DESCR('why')
SET AUTHREC OBJTYPE(QUEUE) PROFILE('q.**') GROUP('g') AUTHADD(ALLMQI,CRT)
SET AUTHREC OBJTYPE(QUEUE) PROFILE('q.1') GROUP('g') AUTHADD(NONE)
SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('p') AUTHADD(CONNECT))"),
      Exits(0, ""));
  const std::string everything =
      "DIS QMGR\nDIS Q(*) ALL\nDIS CHL(*) ALL\nDIS CHS(*)\nDIS LSTR(*) ALL\nDIS AUTHINFO(*) ALL\nDIS NL(*) "
      "ALL\nDIS CHLAUTH(*) ALL\nDIS AUTHREC\n";
  write("everything", everything);
  const std::string show =
      "; tpmon runmqsc --json <everything | sed -E 's/\"ALT(DATE|TIME)\":\"[^\"]*\",//g'; tpmon dump";
  const std::string first = ok("tpmon dump >dumped" + show);
  EXPECT_THAT(first, HasSubstr("START LISTENER('L')"));
  EXPECT_EQ(ok("export TPMON_DATABASE='" + Server::shared().new_database() +
               "'; { tpmon apply; tpmon runmqsc <dumped; tpmon runmqsc <dumped; } >&2" + show),
            first);
}

}  // namespace
}  // namespace tpmon::test
