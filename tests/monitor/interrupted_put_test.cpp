// tpmon put and pub under SIGINT, SIGTERM and SIGHUP.

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "monitor/cli/advice.hpp"
#include "tests/support/channel_system.hpp"

namespace tpmon::test {
namespace {

// No wait that these tests set up ends by itself, so a command that ends has left it.
class InterruptedPut : public ChannelSystem {
 protected:
  // The tests may have been started with some of the signals ignored.
  [[nodiscard]] std::unique_ptr<Process> start(const std::string& words) const {
    return spawn("exec env --default-signal tpmon " + words);
  }

  // Writes to the FIFO `pipe`, which stays open, and waits until that has been read.
  void feed(const std::string& text) {
    if (pipe_.get() < 0) {
      ok("mkfifo pipe");
      pipe_ = Descriptor(open((directory / "pipe").c_str(), O_RDWR | O_CLOEXEC), "open the pipe");
    }
    ASSERT_EQ(::write(pipe_.get(), text.data(), text.size()), std::ssize(text));
    ASSERT_TRUE(eventually([&] {
      int unread = 0;
      return ioctl(pipe_.get(), FIONREAD, &unread) == 0 && unread == 0;
    }));
  }
  void end_pipe() { pipe_ = {}; }

  // From now on, a commit that has put waits at the gate.
  void hold_commits_at_gate() {
    sql("CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS"
        " 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';"
        "CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON dbq_store.message INITIALLY DEFERRED"
        " FOR EACH ROW EXECUTE FUNCTION wait_at_gate()");
  }

 private:
  Descriptor pipe_;
};

TEST_F(InterruptedPut, WaitingForRoom_SaysHowManyAreInAndItsAdviceContinues) {
  ok("seq 8 >in");
  for (const auto& [signal, name] : {std::pair{SIGINT, "SIGINT"}, {SIGTERM, "SIGTERM"}, {SIGHUP, "SIGHUP"}}) {
    const auto put = start("put -q SMALL in --wait 1000");
    ASSERT_TRUE(state_becomes("SMALL", "depth", "5"));
    EXPECT_THAT(put->end(signal), Exits(3, fmt::format("interrupted by {}\n  5 records are in\n"
                                                       "  To continue, run it again with --skip 5.",
                                                       name)));
    EXPECT_EQ(ok("tpmon get -q SMALL; tpmon put -q SMALL in --skip 5 >&2; tpmon get -q SMALL"), ok("cat in"));
  }
}

TEST_F(InterruptedPut, AJob_IsSafeToRunAgain) {
  ok("seq 8 >in");
  const auto put = start("put -q SMALL in --job j --wait 1000");
  ASSERT_TRUE(state_becomes("SMALL", "depth", "5"));
  EXPECT_THAT(put->end(SIGTERM), Exits(75, "5 of 8 records are in\n  Run the same command again"));
  EXPECT_EQ(ok("tpmon get -q SMALL; tpmon put -q SMALL in --job j >&2; tpmon get -q SMALL"), ok("cat in"));
}

TEST_F(InterruptedPut, WaitingForAPipesWriter_PutsNoPartOfALine) {
  feed("");
  ok("tpmon sub news --durable d -n 0");
  const auto pub = start("pub news pipe");
  feed("a\nb\nhalf");
  ASSERT_TRUE(becomes("SELECT count(*) FROM dbq_store.message", "2"));
  // As Ctrl-C does, this ends the writer too.
  pub->signal(SIGINT);
  end_pipe();
  EXPECT_THAT(pub->wait(), Exits(3, "2 records are in\n  To continue, run it again with --skip 2."));
  EXPECT_EQ(ok("tpmon sub news --durable d --wait 0"), "a\nb\n");
}

TEST_F(InterruptedPut, CopyingAPipe_PutsNothing) {
  feed("");
  for (const std::string flag : {"--atomic", "--job j"}) {
    const auto put = start("put -q A pipe " + flag);
    feed("a\n");
    EXPECT_THAT(put->end(SIGINT), Exits(75, "No record was put. Run the same command again."));
  }
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(InterruptedPut, WaitingForARowLock_LeavesNothingWaitingOrInDoubt) {
  Session holder(database);
  holder("BEGIN; SELECT dbq.put('A', 'x', dedup => 'same')");
  ok("echo y >in");
  const auto put = start("put -q A in --dedup same");
  ASSERT_TRUE(blocked());
  EXPECT_THAT(put->end(SIGTERM), Exits(75, "interrupted by SIGTERM\n  No record was put."));
  EXPECT_TRUE(blocked(0));
  holder("ROLLBACK");
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(InterruptedPut, WaitingForASilentServer_PutsNothing) {
  const auto [listener, port] = listen_on_loopback();
  for (const std::string& flag : {fmt::format("--database '{}&connect_timeout=0'", at_ports(database, {port})),
                                  fmt::format("--url amqp://127.0.0.1:{}/APP", port)}) {
    const auto put = start("put -q A tpmon.yaml " + flag);
    const Descriptor unanswered(accept(listener.get(), nullptr, nullptr), "accept");
    EXPECT_THAT(put->end(SIGTERM), Exits(75, "interrupted by SIGTERM\n  No record was put."));
  }
}

TEST_F(InterruptedPut, AnUnansweredCommit_IsInDoubt) {
  hold_commits_at_gate();
  ok("seq 3 >in");
  for (const std::string& flag : {std::string(), std::string("--atomic"), open_channel()}) {
    auto gate = close_gate();
    const auto put = start("put -q A in " + flag);
    ASSERT_TRUE(blocked());
    EXPECT_THAT(put->end(SIGINT), Exits(3,
                                        "0 records are in, and it is unknown whether the next 3 are\n"
                                        "  To continue, run it again with --skip 0, or with --skip 3 if"));
    gate.reset();
    EXPECT_EQ(ok("tpmon get -q A -n 3 --wait 100"), "1\n2\n3\n");
  }
}

TEST_F(InterruptedPut, WaitingForAChannelToComeBack_HasNothingInDoubt) {
  feed("");
  const auto put = start("put -q A pipe --reconnect 1000" + open_channel());
  feed("a\n");
  ASSERT_TRUE(state_becomes("A", "depth", "1"));
  feed("b");
  ASSERT_EQ(monitor->end(SIGTERM).status, 0);
  feed("\nc\n");
  // Its only wait on a condition variable is for the connection.
  ASSERT_TRUE(eventually([&] {
    return read_file(fmt::format("/proc/{}/syscall", put->pid())).starts_with(fmt::format("{} ", SYS_futex));
  }));
  EXPECT_THAT(put->end(SIGHUP), Exits(3, "1 record is in\n  To continue, run it again with --skip 1."));
}

TEST_F(InterruptedPut, ASignalThatIsIgnored_StaysIgnored) {
  feed("");
  const auto put = spawn("exec nohup tpmon put -q A pipe");
  feed("a\n");
  put->signal(SIGHUP);
  feed("b\n");
  end_pipe();
  EXPECT_THAT(put->wait(), Exits(0, "Put 2 messages"));
}

TEST(LoadProgress, DecidesTheCountTheAdviceAndWhetherARerunIsSafe) {
  const std::vector<std::tuple<dbq::LoadProgress, Reason, std::string>> table{
      {{}, Reason::not_yet, "|No record was put. Run the same command again."},
      {{.skipped = 4}, Reason::not_yet, "|No record was put. Run the same command again."},
      {{.skipped = 4, .committed = 2},
       Reason::partly_done,
       "\n6 records are in|To continue, run it again with --skip 6."},
      {{.committed = 1, .chosen_queue = "G_1"},
       Reason::partly_done,
       "\n1 record is in|To continue, run it again with --skip 1, and -q G_1 in place of -d to keep the order."},
      {{.skipped = 4, .in_doubt = 2},
       Reason::partly_done,
       "\n4 records are in, and it is unknown whether the next 2 are|"
       "To continue, run it again with --skip 4, or with --skip 6 if those arrived."},
      {{.skipped = 4, .job_records = 9},
       Reason::not_yet,
       "\n4 of 9 records are in|Run the same command again to continue; no record will be repeated."}};
  const auto interrupted = [](const dbq::LoadProgress& progress, const dbq::RecordFormat& format) {
    return cli::explain({{Reason::not_yet, ""}, dbq::Ending::interruption, progress}, {.format = format}, false);
  };
  EXPECT_EQ(interrupted({.committed = 2}, {.dedup_field = "id"}).hint(),
            "Run the same command again to continue; no record will be repeated.");
  for (const auto& [progress, reason, text] : table) {
    const Error error = interrupted(progress, {});
    EXPECT_EQ(error.what() + ("|" + error.hint()), text);
    EXPECT_EQ(error.reason(), reason) << text;
  }
}

}  // namespace
}  // namespace tpmon::test
