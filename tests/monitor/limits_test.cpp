// Input past each limit on files and names, with little memory. Endless input shows that a command stops reading.

#include <fmt/core.h>

#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

// Caps memory, and sets `flood` to a number of 32 KB lines that would not fit.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr const char* cap = "flood=400";  // A sanitizer reserves terabytes, so there can be no cap.
#else
constexpr const char* cap = "ulimit -v 524288; flood=40000";
#endif

struct Excess {
  const char* name;
  const char* command;
  int status;
  const char* cause;
};

// `many TEXT N` repeats a text. `yaml` and `text` check their standard input as definitions.
constexpr const char* tools = R"(
  many() { head -n "$2" <(yes -- "$1") | tr -d '\n'; }
  yaml() { cat >big.yaml; tpmon check --config big.yaml; }
  text() { cat >big.def; tpmon check --config big.def; }
)";

constexpr Excess excesses[] = {
    {"Line", "tr '\\0' x </dev/zero | tpmon put -q A", 1, "line 1: it is too long"},
    {"WholeFile", "tpmon put -q A --whole /dev/zero", 1, "a message may have 8388608 bytes"},
    {"Key", "echo \"{\\\"k\\\": \\\"$(many x 1025)\\\"}\" | tpmon put -q A --key-field k", 1,
     "longer than 1024 bytes"},
    {"NestedRecord", "many [ 8000000 | tpmon put -q A --key-field k", 1, "not valid JSON"},
    {"TopicLength", "echo x | tpmon pub $(many x 10241)", 2, "10240"},
    {"TopicLevels", "echo x | tpmon pub $(many x/ 101)", 2, "100 levels"},
    {"Duration", "echo x | tpmon put -q A --delay 36501d", 2, "at most 100 years"},
    {"Definitions", "yes | tpmon check --config /dev/stdin", 2, "larger than 16 MiB"},
    {"SetupScript", "echo 'setup: /dev/zero' >>tpmon.yaml; tpmon apply", 2, "larger than 16 MiB"},
    {"IniFile", "ln -s /dev/zero qm.ini; tpmon check", 2, "larger than 16 MiB"},
    {"IniErrors", "head -c 16M <(yes x) >mqat.ini; tpmon check", 2, "200 or more errors"},
    {"IniStanzas", "head -c 15M <(yes x:) >qm.ini; tpmon check", 2, "more than 100000 stanzas and keys"},
    {"AliasBytes", "{ echo \"modules: [&a $(many x 1000000)\"; many ', *a' 10000; echo ]; } | yaml", 2,
     "aliases expand to more than 16 MiB"},
    {"AliasValues",
     "{ echo \"groups: {G: {services: [&s {sql: f, queues: [$(many A, 2000)]}\"; many ', *s' 2000; echo ']}}'; } | "
     "yaml",
     2, "aliases expand to more than 1,000,000 values"},
    {"YamlValuesInALine", "{ echo -n 'modules: ['; many a, 8000000; echo ]; } | yaml", 2,
     "more than 500,000 values"},
    {"YamlValuesInLines", "{ echo modules:; yes -- '- a' | head -n 4000000; } | yaml", 2,
     "more than 500,000 values"},
    {"YamlDocuments", "yes -- --- | head -n 4000000 | yaml", 2, "more than 500,000 values"},
    {"YamlNesting", "{ many [ 2000; many ] 2000; } | yaml", 2, "nested too deeply"},
    {"YamlOpenBrackets", "many [ 16000000 | yaml", 2, "more than 500,000 values"},
    {"Variable", "{ echo putenv A $(many x 40000); echo 'dcputenv B $A$A'; } | text", 2, "more than 64 KiB"},
    {"Variables", "{ echo putenv A $(many x 60000); yes 'dcputenv B $A' | head -n 20000; } | text", 2,
     "the variables expand to more than 16 MiB"},
    {"Words", "{ echo -n dbqdef; many ' x' 8000000; } | text", 2, "more than 100000 words"},
    {"ListItems", "{ echo -n set module=; many x, 8000000; } | text", 2, "more than 100000 words"},
    {"Statements", "yes x | head -c 16M | text", 2, "more than 500000 statements"},
    {"Queues", "seq -f 'dbqdef -q Q%.0f -d G -n PG' 32001 | text", 2, "more than 32000 queues"},
    {"Partitions", "seq -f '  G%.0f: {partitions: 32000}' 1000 | sed 1igroups: | yaml", 2,
     "more than 32000 queues"},
    {"Groups", "seq -f 'dbqgrpdef -d G%.0f' 1001 | text", 2, "more than 1000 groups"},
    {"QueueName", "echo \"groups: {G: {queues: [$(many Q 28)]}}\" | yaml", 2, "1 to 27 letters"},
    {"Threads", "echo 'threads: 256' | yaml", 2, "from 1 to 255"},
    {"MqscLine", "tr '\\0' x </dev/zero | tpmon runmqsc -v", 20, "longer than 32768 bytes"},
    {"MqscCommand",
     "yes \"x+$(many ' ' 32000)\" | head -n $flood | tpmon runmqsc -v | tail -c 1000; exit ${PIPESTATUS[2]}", 10,
     "in the middle of this command"},
    {"ChannelName", "echo \"DEFINE CHANNEL($(many C 21)) CHLTYPE(SVRCONN)\" | tpmon runmqsc", 10, "20"},
    {"UserName", "echo secret | tpmon user add $(many u 65)", 2, "1 to 64 bytes"},
    {"Password", "tr '\\0' x </dev/zero | tpmon user add ann", 2, "up to 1024 bytes"},
};

class PastALimit : public System, public testing::WithParamInterface<Excess> {};

TEST_P(PastALimit, ACommandNamesItAndPutsNothing) {
  define("groups: {G: {access: user, queues: [A]}}\n");
  EXPECT_THAT(run(fmt::format("{}{}\n{}", tools, cap, GetParam().command)),
              Exits(GetParam().status, GetParam().cause));
  EXPECT_EQ(state("A", "depth"), "0");
}

INSTANTIATE_TEST_SUITE_P(Each, PastALimit, testing::ValuesIn(excesses),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace tpmon::test
