// tpmon::Client against a real monitor, and services that publish.

#include <fmt/core.h>

#include <tpmon/client.hpp>

#include "tests/support/proxy.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

using client::Message;

constexpr std::chrono::seconds long_enough{120};

int code_of(const std::function<void()>& call) {
  try {
    call();
    return -1;
  } catch (const client::Failure& failure) {
    return failure.code;
  }
}

class Library : public System {
 protected:
  void SetUp() override {
    define_probe();
    mqsc(
        fmt::format("DEFINE CHANNEL(APP) CHLTYPE(SVRCONN) MCAUSER(APP)\nDEFINE LISTENER(L) TRPTYPE(TCP) PORT({}) "
                    "CONTROL(QMGR)\n"
                    "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL(APP) AUTHADD(CONNECT)\n"
                    "SET AUTHREC OBJTYPE(QUEUE) PROFILE(**) PRINCIPAL(APP) AUTHADD(PUT,GET)\n"
                    "SET AUTHREC OBJTYPE(TOPIC) PROFILE(**) PRINCIPAL(APP) AUTHADD(PUB,SUB)",
                    port));
    monitor = &start_monitor();
  }
  void mqsc(const std::string& script) {
    write("script", script);
    ok("tpmon runmqsc <script");
  }

  const int port = listen_on_loopback().second;
  const std::string url = fmt::format("amqp://127.0.0.1:{}/APP", port);
  Process* monitor = nullptr;
};

TEST_F(Library, AMessageKeepsItsFields_AndStaysUntilItIsAccepted) {
  const Message sent{.body = std::string("a\0b", 3),
                     .key = "k",
                     .dedup = "d",
                     .id = "i",
                     .correlation_id = "c",
                     .reply_to = "OUT",
                     .expiry = std::chrono::days(100),
                     .properties = {{"p", "é"}},
                     .priority = 9,
                     .ccsid = 932,
                     .encoding = 546,
                     .format = "MQSTR"};
  const auto fields = [](const Message& m) {
    return std::tuple(m.body, m.key, m.dedup, m.id, m.correlation_id, m.reply_to, m.properties, m.priority, m.ccsid,
                      m.encoding, m.format);
  };
  Client(url).put("OUT", sent);
  EXPECT_EQ(sql("SELECT expires_at > now() + '99 days' FROM dbq_store.message"), "t");
  EXPECT_EQ(fields(Client(url).get("OUT").value_or(Message{})), fields(sent));
  Client again(url);
  EXPECT_EQ(again.get("OUT").value_or(Message{}).attempt, 2);
  again.accept();
  EXPECT_EQ(state("OUT", "depth"), "0");
  EXPECT_FALSE(again.get("OUT"));
  put("OUT", "later");
  EXPECT_EQ(again.get("OUT", long_enough).value_or(Message{}).body, "later");
}

TEST_F(Library, ASpanIsOneTransaction_AndARefusalLeavesTheClientUsable) {
  Client client(url);
  EXPECT_EQ(code_of([&] { client.put("SMALL", std::vector<Message>(3)); }), 2053);
  EXPECT_EQ(code_of([&] { client.put("NONE", {"x"}); }), 2085);
  EXPECT_EQ(code_of([&] { client.get("A"); }), 2042);
  EXPECT_EQ(code_of([&] { client.publish("", {"x"}); }), 2425);
  EXPECT_EQ(code_of([&] { client.put("OUT", {std::string(5 << 20, 'x')}); }), 2218);
  client.put("SMALL", std::vector<Message>(2));
  EXPECT_EQ(state("SMALL", "depth"), "2");
}

TEST_F(Library, ItWaitsForItsOwnReplyOnATemporaryQueue_WhichARestartReplaces) {
  Client client(url, {.reconnect = long_enough});
  client::Receiver replies = client.receive("SYSTEM.DEFAULT.MODEL.QUEUE");
  EXPECT_EQ(client.receive("OUT").name(), "OUT");
  const std::string first = replies.name();
  EXPECT_THAT(first, testing::StartsWith("AMQ."));
  monitor->end(SIGKILL);
  monitor = &start_monitor();
  client.put("A", {"reconnected"});
  EXPECT_NE(replies.name(), first);
  client.put("A", {.body = "reply=hello", .reply_to = replies.name()});
  EXPECT_EQ(replies.get(long_enough).value_or(Message{}).body, "hello");
}

TEST_F(Library, ItPublishesOnMoreTopicsThanItMayHaveLinks) {
  Client client(url);
  client::Receiver all = client.subscribe("t/+");
  for (int n = 0; n < 300; ++n) client.publish(fmt::format("t/{}", n), {"x"});
  for (int n = 0; n < 300; ++n) ASSERT_EQ(all.get(long_enough).value_or(Message{}).topic, fmt::format("t/{}", n));
}

TEST_F(Library, AcrossARestart_ItGoesOnAndSaysThatAMessageComesAgain) {
  Client client(url, {.reconnect = long_enough});
  Client impatient(url, {.reconnect = std::chrono::seconds(0)});
  client.put("OUT", {"1"});
  for (int restarts = 0; restarts < 2; ++restarts) {
    EXPECT_TRUE(client.get("OUT", long_enough));
    monitor->end(SIGKILL);
    monitor = &start_monitor();
  }
  client.put("OUT", {"2"});
  EXPECT_EQ(code_of([&] { client.accept(); }), 2003);
  for (const char* body : {"1", "2"}) EXPECT_EQ(client.get("OUT", long_enough).value_or(Message{}).body, body);
  EXPECT_EQ(code_of([&] { impatient.put("OUT", {"3"}); }), 2009);
}

TEST_F(Library, AServicePublishesWithItsCommit_AndAnotherSeesTheTopic) {
  mqsc("DEFINE SUB(S) TOPICSTR('news/#') DEST(OUT)\nDEFINE SUB(T) TOPICSTR('jobs/#') DEST(B)");
  put("A", "publish=news/undone+reject publish=news/done");
  ASSERT_TRUE(state_becomes("A", "depth", "0"));
  EXPECT_EQ(sql("SELECT topic, convert_from(body, 'UTF8') FROM dbq.get('OUT', 9)"), "news/done|from A");
  Client(url).publish("jobs/7", {"topic"});
  EXPECT_TRUE(becomes("SELECT count(*) FROM effect WHERE queue = 'B' AND body = 'jobs/7'", "1"));
}

TEST_F(System, AWrongUrlOrIniFile_IsExplainedWithoutThePassword) {
  EXPECT_THAT(run("tpmon get -q A --url amqp://shop:secret/APP"),
              testing::AllOf(Exits(2, "the URL is not"), Not(Exits(2, "secret"))));
  write("mqclient.ini", "CHANNELS:\n DefRecon=OFF\n");
  EXPECT_THAT(run("tpmon get -q A --url amqp://127.0.0.1/APP"), Exits(2, "DefRecon: 'OFF' is not one of"));
}

TEST_F(System, AResourceManagersDatabase_RefusesToPublishWhereNobodyWouldHear) {
  const std::string other = Server::shared().new_database();
  define_text("set service_group=TEST\ntrnstring -n FAR -o \"" + other +
              "\"\ndbqgrpdef -d G -k 1 -u user\ndbqdef -q Q -d G -n FAR\n");
  EXPECT_THAT(Session(other).error_of("SELECT dbq.publish('t', 'x')"),
              HasSubstr("the topics are in the queue manager's"));
  EXPECT_EQ(sql("SELECT dbq.publish('t', 'x')"), "0");
}

}  // namespace
}  // namespace tpmon::test
