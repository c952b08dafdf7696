// Authority records as database roles meet them, and the commands that keep them.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

using testing::StartsWith;

class Authority : public System {
 protected:
  void SetUp() override {
    define("groups:\n  ONE: {access: user, queues: [A, B, PAY.EU.IN]}\n  SPREAD: {access: user, partitions: 2}\n");
  }

  void grant(const std::string& words) { ok("set -f; tpmon setmqaut -t queue " + words); }
  bool puts(const std::string& queue) { return guest.error_of("SELECT dbq.put('" + queue + "', 'x')").empty(); }
  bool may(const std::string& name) {
    return sql("SELECT dbq_store.may('guest', true, 'QUEUE', '" + name + "', 'put')") == "t";
  }

  Session guest{Server::as("guest", database)};
};

TEST_F(Authority, ARoleMayDoNothingUntilGranted_AndCannotForgeItsName) {
  const std::array calls{"put('A', 'x')", "put('A', 'x', dedup => 'd')", "put_many('A', '{x}')",
                         "put_group('SPREAD', 'x')", "get('A', 9)"};
  for (const std::string call : calls)
    EXPECT_THAT(guest.error_of("SELECT dbq." + call), StartsWith("42501 guest is not authorized")) << call;
  EXPECT_EQ(guest("SELECT count(*) FROM dbq.queues"), "0");
  grant("-n A -p guest +put +inq");
  grant("-n SPREAD -p guest +put +dsp");
  for (const std::string call : calls)
    EXPECT_EQ(guest.error_of("SELECT dbq." + call).empty(), call.starts_with("put")) << call;
  EXPECT_EQ(guest("SELECT queue FROM dbq.queues ORDER BY 1"), "A,SPREAD_1,SPREAD_2");
  EXPECT_FALSE(puts("B") || puts("SPREAD_1"));
  grant("-n A -p guest -put +get");
  EXPECT_EQ(guest("SELECT sender FROM dbq.get('A', 9)"), "guest,guest,guest");
  EXPECT_FALSE(puts("A"));
  for (const char* statement : {"DELETE FROM dbq_store.message", "TABLE dbq_store.account", "TABLE dbq.audit",
                                "SELECT dbq_store.start_queue('A', 'me', NULL)"})
    EXPECT_THAT(guest.error_of(statement), StartsWith("42501"));
}

TEST_F(Authority, ADefinersFunction_PutsWithItsOwnersAuthority_AndNoCallerCanNameAnother) {
  sql("CREATE FUNCTION submit() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS $$ SELECT dbq.put('A', 'checked') "
      "$$; GRANT EXECUTE ON FUNCTION submit TO guest");
  EXPECT_EQ(guest("SELECT submit()"), "1");
  EXPECT_EQ(sql("SELECT sender FROM dbq.get('A')"), "guest");
  EXPECT_THAT(guest.error_of("SELECT dbq.get_as('app', 'A', 1, NULL, NULL)"), StartsWith("23514"));
  EXPECT_THAT(guest.error_of("PREPARE forged AS SELECT dbq.get_as($1, 'A', 1, NULL, NULL); EXECUTE forged('app')"),
              StartsWith("23514"));
  grant("-n ** -g public +put");
  EXPECT_THAT(guest.error_of("SELECT dbq.put_as(NULL, 'A', 'x', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"),
              StartsWith("42501"));
}

TEST_F(Authority, ACommandCannotBeSentUnderAnotherRoleThanTheSessions) {
  grant("-n ** -p guest +put");
  ok("echo 'ALTER QL(SYSTEM.ADMIN.COMMAND.QUEUE) MAXDEPTH(999999999)' | tpmon runmqsc");
  Session admin(Server::as("tpmon", database));
  EXPECT_THAT(admin.error_of("SET ROLE guest; SELECT dbq.put('SYSTEM.ADMIN.COMMAND.QUEUE', 'x')"),
              HasSubstr("from a session of tpmon"));
  EXPECT_TRUE(puts("SYSTEM.ADMIN.COMMAND.QUEUE"));
}

TEST_F(Authority, ARemovalBeatsACollection_AndCrtFollowsItsProfile) {
  write("script",
        "SET AUTHREC OBJTYPE(QUEUE) PROFILE(**) PRINCIPAL('guest') AUTHADD(ALLMQI,CRT) AUTHRMV(PUT)\n"
        "SET AUTHREC OBJTYPE(QUEUE) PROFILE(PAY.**) PRINCIPAL('guest') AUTHADD(PUT) AUTHRMV(ALL)");
  ok("tpmon runmqsc <script");
  EXPECT_THAT(ok("tpmon dspmqaut -t q -n A -p guest"),
              testing::AllOf(HasSubstr("crt"), HasSubstr("get"), Not(HasSubstr("put"))));
  EXPECT_THAT(ok("tpmon dspmqaut -t q -n PAY.NEW -p guest"), testing::EndsWith(":\n\tput\n"));
  grant("-n @class -p guest +crt");
  EXPECT_THAT(ok("tpmon dspmqaut -t q -n PAY.NEW -p guest"), HasSubstr("crt"));
}

TEST_F(Authority, AReplyTo_NeedsPutAsWell) {
  grant("-n A -p guest +put");
  grant("-n SPREAD -p guest +put");
  for (const std::string call : {"put('A', 'x'", "put_many('A', '{x}'", "put_group('SPREAD', 'x'"})
    EXPECT_THAT(guest.error_of("SELECT dbq." + call + ", reply_to => 'B')"), HasSubstr("reply-to queue B"));
  grant("-n B -p guest +put");
  EXPECT_EQ(guest("SELECT dbq.put('A', 'x', reply_to => 'B')"), "1");
}

TEST_F(Authority, GenericProfiles_MatchByQualifier) {
  for (const auto& [profile, inside, outside] :
       std::vector<std::array<std::string, 3>>{{"A?C", "A.C", "AC"},
                                               {"ABC.*.JKL", "ABC.D.JKL", "ABC.JKL"},
                                               {"ABC.*", "ABC.D", "ABC.D.E"},
                                               {"AB*D", "ABD", "AB.D"},
                                               {"ABC.**", "ABC", "ABCD"},
                                               {"**.Z", "Z", "AZ"},
                                               {"A.**.Z", "A.Z", "AZ"},
                                               {"A.**.Z", "A.B.C.Z", "A.B.CZ"},
                                               {"A.B%*", "A.B%", "AxB%"},
                                               {"*", "A", "A.B"}}) {
    grant("-n " + profile + " -p guest +put");
    EXPECT_TRUE(may(inside)) << profile;
    EXPECT_FALSE(may(outside)) << profile;
    grant("-n " + profile + " -p guest -remove");
  }
}

TEST_F(Authority, OnlyTheMostSpecificProfileCounts) {
  bool allowed = false;
  for (const std::string profile : {"**", "**.IN", "*.EU.IN", "PAY.**", "PAY.**.IN", "PAY.*.IN", "PAY.?U.IN",
                                    "PAY.EU.**", "PAY.EU.*.**", "PAY.EU.*", "PAY.EU.I?", "PAY.EU.IN"}) {
    grant("-n " + profile + " -p guest " + ((allowed = !allowed) ? "+put" : "+none"));
    EXPECT_EQ(puts("PAY.EU.IN"), allowed) << profile;
  }
}

TEST_F(Authority, ARoleHoldsTheUnionOfItsGroups_AndSetRoleCounts) {
  Session admin(Server::as("tpmon", database));
  admin("DROP ROLE IF EXISTS clerks; CREATE ROLE clerks ROLE guest");
  grant("-n A -p guest +none");
  grant("-n ** -g clerks +put");
  grant("-n B -g clerks +none");
  EXPECT_TRUE(puts("A") && !puts("B"));
  ok("tpmon user add guest --no-password --group payers");
  grant("-n B -g payers +put");
  EXPECT_TRUE(puts("B"));
  EXPECT_EQ(sql("SELECT dbq_store.may('guest', false, 'QUEUE', 'A', 'put')"), "f");
  EXPECT_THAT(admin.error_of("SET ROLE guest; SELECT dbq.get('A')"), StartsWith("42501"));
  admin("DROP ROLE clerks");
}

TEST_F(Authority, TheCommands_TakeMqsFlags) {
  ok("tpmon setmqaut -m TPMON -t q -n 'PAY.**' -p ann -g staff -g audit +allmqi -put -get -passall -passid +dsp "
     "--why test");
  EXPECT_EQ(ok("tpmon dspmqaut -t queue -n PAY.EU.IN -g audit"),
            "Entity audit has the following authorizations for object "
            "PAY.EU.IN:\n\tbrowse\n\tdsp\n\tinq\n\tset\n\tsetall\n\tsetid\n");
  ok("tpmon setmqaut -t queue -n 'PAY.**' -p ann -all +put; tpmon setmqaut -t qmgr -p ann +all");
  EXPECT_THAT(ok("tpmon dspmqaut -t queue -n PAY.X -p ann"), testing::EndsWith(":\n\tput\n"));
  EXPECT_THAT(ok("tpmon dspmqaut -t qmgr -p ann"), testing::AllOf(HasSubstr("connect"), Not(HasSubstr("crt"))));
  for (const auto& [words, cause] : std::vector<std::pair<std::string, std::string>>{
           {"-t queue -n A -p ann +connect", "not an authority on a queue"},
           {"-t queue -p ann +put", "-n is required"},
           {"-t queue -n A +put", "-p USER or -g GROUP"},
           {"-t queue -n 'A**' -p ann +put", "not a profile"},
           {"-t thing -n A -p ann +dsp", "not one of"},
           {"-t queue -n A -p ann", "give authorities"},
           {"-t queue -n A -p ann \u2013put", "en dash"}})
    EXPECT_THAT(run("tpmon setmqaut " + words), Exits(2, cause));
  EXPECT_THAT(run("tpmon setmqaut -m OTHER -t qmgr -p ann +inq"), Exits(1, "2058"));
  ok(R"(tpmon setmqaut -t queue -n A -p "o'x) AUTHADD(ALL" +get)");
  EXPECT_EQ(sql("SELECT entity, rights FROM dbq_store.authority WHERE profile = 'A'"), "o'x) AUTHADD(ALL|{get}");
}

TEST_F(Authority, Users_AreKeptWithoutTheirPasswords) {
  ok("echo hunter2 | tpmon user add ann --group b --group a; tpmon user add job --no-password");
  EXPECT_EQ(ok("tpmon user list"), "USER  PASSWORD  GROUPS\nann   yes       a, b\njob   no\n");
  EXPECT_THAT(ok("tpmon dump; tpmon audit; tpmon user list --json") + sql("TABLE dbq_store.account"),
              Not(HasSubstr("hunter2")));
  EXPECT_THAT(run("echo x | tpmon user add ann"), Exits(1, "already exists"));
  EXPECT_THAT(run("echo x | tpmon user passwd bob"), Exits(1, "does not exist"));
  EXPECT_THAT(run("echo | tpmon user add bob"), Exits(2, "the password is empty"));
  EXPECT_THAT(run("printf 'a\\nb' | tpmon user add bob"), Exits(2, "one line"));
}

TEST_F(Authority, ARoleThatIsDroppedAndMadeAgain_HasNothingOfTheOldOnes) {
  Session admin(Server::as("tpmon", database));
  const auto clerk_puts = [&] {
    return Session(Server::as("clerk", database)).error_of("SELECT dbq.put('A', 'x')");
  };
  admin("CREATE ROLE clerk LOGIN");
  grant("-n A -p clerk +put");
  EXPECT_EQ(clerk_puts(), "");
  admin("DROP ROLE clerk; CREATE ROLE clerk LOGIN");
  ok("tpmon apply");
  EXPECT_THAT(clerk_puts(), StartsWith("42501"));
  grant("-n A -p clerk +put");
  EXPECT_EQ(clerk_puts(), "");
  admin("DROP ROLE clerk");
}

TEST_F(Authority, DeadLetters_AreShownToTheRolesThatAreGrantedTheView) {
  put("A", "lost");
  ok("eedbqstop -q A; eedbqskip -q A");
  EXPECT_THAT(guest.error_of("TABLE dbq.dead_letters"), StartsWith("42501"));
  sql("GRANT SELECT ON dbq.dead_letters TO guest");
  ok("tpmon apply");
  EXPECT_EQ(guest("SELECT queue, seq, reason, convert_from(body, 'UTF8') FROM dbq.dead_letters"),
            "A|1|skipped|lost");
}

}  // namespace
}  // namespace tpmon::test
