// A call gets a reply with its status, or a time-out that says where its request is.

#include <fmt/core.h>

#include <future>
#include <nlohmann/json.hpp>
#include <tpmon/client.hpp>

#include "tests/support/channel_system.hpp"

namespace tpmon::test {
namespace {

using testing::AllOf;

// The parameter says whether it goes through a channel.
class Call : public ChannelSystem, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    sql("CREATE FUNCTION silent(text) RETURNS void LANGUAGE sql AS 'INSERT INTO effect (body) VALUES ($1)';"
        "CREATE FUNCTION nothing(text) RETURNS text LANGUAGE sql AS 'SELECT NULL';"
        "CREATE FUNCTION no_array(text[]) RETURNS text[] LANGUAGE sql AS 'SELECT NULL::text[]'");
    define(
        "groups:\n"
        "  WORK: {queues: [A], on_rollback_limit: dead_letter, service: &probe {module: libprobe.so, entry: probe, "
        "max_attempts: 2, backoff: 1ms}}\n"
        "  STOPS: {queues: [B], service: *probe}\n  KEYED: {partitions: 2, ordering: key, service: *probe}\n"
        "  S1: {queues: [SILENT], service: {sql: silent}}\n  S2: {queues: [NOTHING], service: {sql: nothing}}\n"
        "  S3: {queues: [NO_ARRAY], service: {sql: no_array}}\n  USER: {access: user, queues: [OUT]}\n");
    url = open_channel();
  }
  [[nodiscard]] std::string command(const std::string& body, const std::string& flags) const {
    return fmt::format("printf '{}' | tpmon call {}{}{}", body, flags,
                       flags.find("--wait") == std::string::npos ? " --wait 300" : "", GetParam() ? url : "");
  }
  Finished call(const std::string& body, const std::string& flags = "-q A") { return run(command(body, flags)); }
  std::string status_of(const std::string& body, const std::string& flags = "-q A") {
    return nlohmann::json::parse(call(body, flags + " --json").out).at(0).at("status");
  }

  std::string url;
};

TEST_P(Call, PrintsEachReply_AndLeavesNoQueueBehind) {
  const Finished finished = call("reply=one\\nreply=two\\n");
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_EQ(finished.out, "one\ntwo\n");
  EXPECT_EQ(call("reply=keyed", "-d KEYED --key k --correlation-id c").out, "keyed\n");
  EXPECT_TRUE(becomes("SELECT count(*) FROM dbq_store.queue WHERE gateway IS NOT NULL", "0"));
  EXPECT_THAT(call(""), Exits(2, "the input has no request"));
  EXPECT_THAT(call("x", "-q NOWHERE"), Exits(1, "NOWHERE does not exist"));
}

TEST_P(Call, AServiceThatGivesNoReply_StillAnswersACall_ButNotAPut) {
  for (const std::string queue : {"A", "SILENT", "NOTHING", "NO_ARRAY"}) {
    EXPECT_EQ(status_of("x", "-q " + queue), "ok") << queue;
    ok(fmt::format("echo y | tpmon put --reply-to OUT -q {0}; tpmon drain -q {0}", queue));
  }
  EXPECT_EQ(effects(), "x,y,x,y");
  EXPECT_EQ(state("OUT", "depth"), "0");
}

TEST_P(Call, AFailureIsAReply) {
  EXPECT_THAT(call("reject"), Exits(1, "rejected: not wanted"));
  EXPECT_THAT(call("reply=undone+rollback"), AllOf(Exits(1, "failed: no luck"), Not(Exits(1, "undone"))));
  EXPECT_THAT(call("commit+rollback"), Exits(1, "after a chained commit, whose work stands: no luck"));
  EXPECT_THAT(call("x", "-q OUT --expiry 100ms"), Exits(1, "expired"));
  ok("echo 'ALTER QLOCAL(A) BOTHRESH(1) BOQNAME(OUT)' | tpmon runmqsc");
  EXPECT_EQ(status_of("rollback"), "failed");
  const auto skipped = spawn(command("rollback", "-q B"));
  ASSERT_TRUE(state_becomes("B", "reading", "stopped"));
  ok("eedbqskip -q B");
  EXPECT_THAT(skipped->wait(), Exits(1, "failed: no luck"));
}

TEST_P(Call, APutsReply_HasItsStatusToo) {
  ok("printf 'reply=r\\nreject\\nrollback\\n' | tpmon put -q A --reply-to OUT" + (GetParam() ? url : "") +
     "; tpmon drain -q A");
  EXPECT_EQ(sql("SELECT properties ->> 'status' FROM dbq.get('OUT', 9)"), "ok,rejected");
}

TEST_P(Call, ARepeat_LearnsWhatBecameOfTheFirst) {
  for (const std::string target : {"-q A", "-d KEYED --key k"}) {
    EXPECT_EQ(status_of("paid", target + " --dedup 1"), "ok");
    EXPECT_THAT(call("again", target + " --dedup 1"), Exits(0, "the first with its id succeeded"));
    EXPECT_EQ(status_of("again", target + " --dedup 1"), "duplicate");
    call("reject", target + " --dedup 2");
    EXPECT_THAT(call("again", target + " --dedup 2"), Exits(1, "was rejected"));
  }
  ok("touch mended; eedbqstop -q A; tpmon dead replay -q A");
  EXPECT_THAT(call("again", "-q A --dedup 2"), Exits(75, "is still waiting"));
  ok("eedbqstart -q A; tpmon drain -q A; echo put | tpmon put -q A --dedup 3" + (GetParam() ? url : ""));
  EXPECT_EQ(call("again", "-q A --dedup 2").status, 0);
  EXPECT_THAT(call("again", "-q A --dedup 3"), Exits(3, "its outcome is not known"));
  EXPECT_TRUE(becomes(effects_query, "paid,paid,reject,put"));
}

TEST_P(Call, ATimeOut_SaysWhereTheRequestIs_AndWhetherToRepeatIt) {
  ok("eedbqstop -q B --why audit; tpmon key hold -d KEYED k");
  EXPECT_THAT(call("x", "-q B --wait 0"),
              AllOf(Exits(3, "is message 1 on queue B, which is stopped"), Exits(3, "run it twice")));
  const Finished safe = call("x", "-q B --wait 0 --dedup d");
  EXPECT_THAT(safe, Exits(75, "Call again with the same dedup id"));
  EXPECT_EQ(safe.err.find("audit") == std::string::npos, GetParam())
      << "only one who may see the queue is told its cause";
  EXPECT_THAT(call("x", "-d KEYED --key k --wait 0"), Exits(3, "and its key is held"));
  const auto gate = close_gate();
  EXPECT_THAT(call("gate=1", "-q A --wait 0"), Exits(3, "on queue A"));
  EXPECT_THAT(call("kk\\nx\\n", "-q SILENT --key-bytes 1-2"), AllOf(Exits(3, "line 2"), Exits(3, "--skip 1")));
}

INSTANTIATE_TEST_SUITE_P(Ways, Call, testing::Bool());

class ClientCall : public Call {
 protected:
  Client connect() { return Client(url.substr(url.find("amqp"))); }
  static constexpr std::chrono::seconds long_enough{300};
};

TEST_F(ClientCall, TakesNoLateReplyForItsOwn) {
  Client client = connect();
  for (const char* id : {"", "same"}) {
    auto gate = close_gate();
    try {
      client.call("A", {.body = "gate=1+reply=late", .correlation_id = id}, std::chrono::milliseconds(1));
      ADD_FAILURE() << "it returned";
    } catch (const client::Failure& failure) {
      EXPECT_EQ(failure.code, 2033);
      EXPECT_THAT(failure.what(), HasSubstr("on queue A"));
    }
    gate.reset();
    const client::Message reply = client.call("A", {.body = "reply=own", .correlation_id = id}, long_enough);
    EXPECT_EQ(reply.body + " " + reply.properties.at("status"), "own ok");
  }
}

TEST_F(ClientCall, AcrossALostConnection_RunsOnce) {
  Client client = connect();
  auto gate = close_gate();
  auto reply =
      std::async(std::launch::async, [&] { return client.call("A", {.body = "gate=1+reply=r"}, long_enough); });
  ASSERT_TRUE(blocked());
  monitor->end(SIGKILL);
  gate.reset();
  ok("tpmon run --until-empty");
  start_monitor();
  const auto properties = reply.get().properties;
  EXPECT_EQ(properties.at("status") + " " + properties.at("first"), "duplicate ok");
  EXPECT_EQ(effects(), "gate=1+reply=r");
}

TEST_F(ClientCall, AReplyThatIsTooLong_StillGivesTheStatus) {
  const auto properties = connect().call("A", {.body = "huge-reply=5000000"}, long_enough).properties;
  EXPECT_EQ(properties.at("status"), "ok");
  EXPECT_THAT(properties.at("undelivered"), HasSubstr("the reply is dead letter"));
}

using FarCall = System;

TEST_F(FarCall, IsMadeAtItsQueuesHome) {
  const std::string far_database = Server::shared().new_database_with_schema();
  Session{far_database}("CREATE FUNCTION f(text) RETURNS text LANGUAGE sql AS 'SELECT upper($1)'");
  define(
      fmt::format("resource_managers: [{{name: FAR, database: '{}'}}]\ngroups: {{G: {{resource_manager: FAR, "
                  "queues: [A], service: {{sql: f}}}}}}",
                  far_database));
  EXPECT_THAT(run("echo x | tpmon call -q A --wait 0"), Exits(3, "no monitor named TPMON is running"));
  start_monitor();
  EXPECT_EQ(ok("echo far | tpmon call -q A --wait 300"), "FAR\n");
}

}  // namespace
}  // namespace tpmon::test
