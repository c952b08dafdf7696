// A file that is written to while tpmon put loads it.

#include <fmt/core.h>

#include "dbq/load/files/records.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class ChangingFile : public System {
 protected:
  void SetUp() override {
    define("groups: {U: {access: user, queues: [A]}}");
    ok("seq -f 'old %096.0f' 20000 >old; sed s/old/new/ old >new; cp old in");
  }

  // Runs the change after the check, while the first chunk waits for a lock.
  Finished load_during(const std::string& flags, const std::string& change) {
    Session holder(database);
    holder("BEGIN; LOCK dbq_store.message IN SHARE MODE");
    const auto loader = spawn("exec tpmon put -q A in " + flags);
    EXPECT_TRUE(blocked());
    ok(change);
    holder("COMMIT");
    return loader->wait();
  }
};

TEST_F(ChangingFile, AJob_PutsOnlyCheckedRecordsAndFinishesOnceTheFileIsRestored) {
  for (const char* change : {"cat new >in", "truncate -s 1500000 in", "echo more >>in"}) {
    const Finished end = load_during("--job j", change);
    EXPECT_THAT(end, Exits(1, "in changed while it was being loaded\n  " + state("A", "depth") + " of 20000"));
    EXPECT_THAT(run("cp old in; tpmon put -q A in --job j; tpmon get -q A | cmp - old; tpmon job forget j"),
                Exits(0, "that the job had already put"));
  }
}

TEST_F(ChangingFile, TheAdviceForTheNewFile_Works) {
  const Finished end = load_during("--job j", "echo more >>in");
  const std::string skip = "--skip " + state("A", "depth");
  EXPECT_THAT(end, Exits(1, "use " + skip + " in place of --job"));
  ok(fmt::format("tpmon put -q A in {}; tpmon get -q A | cmp - in", skip));
  ok("tpmon put -q A in --job k; tpmon get -q A | cmp - in");
}

TEST_F(ChangingFile, APlainPut_SaysWhereToGoOn) {
  const Finished end = load_during("", "echo more >>in");
  const std::string skip = "--skip " + state("A", "depth");
  EXPECT_THAT(end, Exits(3, "run it again with " + skip));
  ok(fmt::format("tpmon put -q A in {}; tpmon get -q A | cmp - in", skip));
}

TEST_F(ChangingFile, AnAtomicPut_PutsNothing) {
  EXPECT_THAT(load_during("--atomic", "cat new >in"),
              Exits(1, "changed while it was being loaded\n  No record was put. Run it again once"));
  EXPECT_EQ(state("A", "depth"), "0");
}

TEST_F(ChangingFile, OneThatIsReplacedByARename_IsLoadedAsItWas) {
  EXPECT_THAT(load_during("--job j", "mv new in"), Exits(0, "Put 20000"));
  ok("tpmon get -q A | cmp - old");
}

TEST_F(ChangingFile, AWriteDuringTheFirstPass_IsRefused) {
  for (const char* change : {"echo more >>in", "printf new 1<>in", ": >in"}) {
    ok("cp old in; touch -d yesterday in");
    dbq::RecordReader reader(directory / "in", {});
    bool is_first = true;
    const auto read_on = [&] {
      reader.check(0, [&](const dbq::Record&) {
        if (std::exchange(is_first, false)) ok(change);
      });
    };
    EXPECT_THAT(read_on, testing::ThrowsMessage<Error>(HasSubstr("in is still being written"))) << change;
  }
}

}  // namespace
}  // namespace tpmon::test
