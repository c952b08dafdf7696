// A service that does what each message says. A body is steps joined by '+', each a verb or verb=argument; a step
// that is no verb is only a label. Every run is noted in the file `runs`, and inserts its body into `effect`.
// While the file `mended` exists, the steps are ignored.

#include <libpq-fe.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <sstream>
#include <tpmon/service.hpp>

namespace {

struct Step {
  tpmon::Transaction& tx;
  const tpmon::Message& message;
  std::string argument;

  void note(const std::string& text) const {
    tx.exec("INSERT INTO effect (queue, body) VALUES ($1, $2)", message.queue(), text);
  }
  // True the first time only, whatever rolls back.
  [[nodiscard]] bool first_time() const {
    return std::filesystem::create_directory("once-" + std::to_string(message.id()));
  }
};

int overflow(int depth) {  // NOLINT(misc-no-recursion)
  std::array<volatile char, 4096> frame{};
  return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

void get(const Step& step) {
  std::array<char, 4> buffer{};
  EEULONG length = 0;
  EEULONG seq = 0;
  const int code = ee_dbq_msgget(step.argument.c_str(), buffer.size(), buffer.data(), &length, &seq, EENOFLAGS);
  step.note(code == EE_OK ? std::string(buffer.data(), length) + "@" + std::to_string(seq)
                          : "code " + std::to_string(code) + " length " + std::to_string(length));
}

void inquire(const Step& step) {
  EEDBQINF info{};
  std::ostringstream text;
  text << ee_dbq_inquire(step.argument.c_str(), &info, EENOFLAGS) << " " << info.service << "/" << info.group << "/"
       << info.reader << " state " << info.state << " write " << info.write_seq << " read " << info.read_seq
       << " capacity " << info.capacity << " unread " << info.unread;
  step.note(text.str());
}

void fields(const Step& step) {
  const tpmon::Message& m = step.message;
  std::ostringstream text;
  text << m.id() << " " << m.queue() << " " << m.seq() << " " << m.key() << " " << m.dedup() << " "
       << m.correlation_id() << " " << m.reply_to() << " " << m.sender() << " " << m.attempt() << " " << m.job()
       << " " << m.record() << " " << std::chrono::system_clock::to_time_t(m.put_at());
  step.note(text.str());
}

void properties(const Step& step) {
  std::string text;
  for (const auto& [name, value] : step.message.properties())
    text += name + "=" + value.text() + "/" + std::to_string(value.type()) + " ";
  step.note(text + "tenant " + std::string(step.message.property("tenant")));
}

// The argument is a service, a colon and a body, in which ',' stands for '+'.
void call(const Step& step) {
  const std::size_t colon = step.argument.find(':');
  std::string body =
      colon == std::string::npos ? std::string(step.message.body()) : step.argument.substr(colon + 1);
  std::ranges::replace(body, ',', '+');
  step.note("got " + step.tx.call(step.argument.substr(0, colon), body));
}

void values(const Step& step) {
  const std::string bytes("a\0b", 3);
  const auto rows =
      step.tx.query("SELECT $1::bigint, $2::float8, $3::boolean, $4::text, length($5::bytea), $6::text", INT64_MIN,
                    0.1, true, "it's; DROP TABLE effect", tpmon::Bytes{bytes}, nullptr);
  const tpmon::Row& row = rows.at(0);
  std::ostringstream text;
  text << row.get<std::int64_t>(0) << " " << row.get<double>(1) << " " << row.get<bool>(2) << " "
       << row.get<std::string>(3) << " " << row.get<int>(4) << " "
       << row.get<std::optional<std::string>>(5).value_or("null");
  step.note(text.str());
}

void reject_on_error(const Step& step) {
  try {
    step.tx.value<int>("SELECT 1 / 0");
  } catch (const tpmon::CallFailed& failed) {
    throw tpmon::Reject("caught " + failed.sqlstate);
  }
}

// Far more, in both directions, than the sockets can hold.
void flood(const Step& step) {
  const std::string large(200'000, 'x');
  for (int i = 0; i < 200; ++i) step.tx.exec("SELECT $1::text", large);
  for (int i = 0; i < 5000; ++i) step.tx.exec("SELECT " + std::to_string(i));
}

void count_thread(const Step& step) {
  thread_local int messages = 0;
  step.note("thread has run " + std::to_string(++messages));
}

void lend(const Step& step, const std::string& sql) {
  PQclear(PQexec(step.tx.connection(), sql.c_str()));
}

void contend(const Step& step) {
  if (step.first_time()) lend(step, "DO $$ BEGIN RAISE serialization_failure; END $$");
}

void write_to_nowhere(const Step& /*step*/) {
  *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 0;
}

void hang(const Step& /*step*/) {
  while (true) pause();
}

void hold(const Step& /*step*/) {
  while (!std::filesystem::exists("released")) usleep(1000);
}

void start_helper(const Step& step) {
  const pid_t helper = fork();
  if (helper == 0) execlp("sleep", "sleep", "600", nullptr);
  step.note("pid " + std::to_string(helper));
}

// Stays idle in its transaction until the server has hung up.
void await_hang_up(const Step& step) {
  pollfd server{PQsocket(step.tx.connection()), POLLIN, 0};
  poll(&server, 1, -1);
}

const std::map<std::string, std::function<void(const Step&)>> verbs{
    {"rollback", [](const Step&) { throw tpmon::Rollback("no luck"); }},
    {"reject", [](const Step&) { throw tpmon::Reject("not wanted"); }},
    {"retry",
     [](const Step& step) {
       throw tpmon::Retry(std::chrono::milliseconds(std::stoi(step.argument)), "not today");
     }},
    {"freeze", [](const Step&) { throw tpmon::Hold("it is frozen"); }},
    {"mark", [](const Step&) { ee_trn_rollback_mark(); }},
    {"garble", [](const Step&) { throw tpmon::Rollback("\xff\xfe\nline\x1b" + std::string(3'000'000, 'x')); }},
    {"badsql", [](const Step& step) { step.tx.exec("SELECT 1 / 0"); }},
    {"ignore", [](const Step& step) { ee_dbq_msgput(step.argument.c_str(), "x", 1, EENOFLAGS); }},
    {"sql", [](const Step& step) { step.tx.query(step.argument); }},
    {"queued", [](const Step& step) { step.tx.exec(step.argument); }},
    {"answer", [](const Step& step) { step.tx.reply_or_reject("no row", step.argument); }},
    {"need", [](const Step& step) { step.tx.exec_or_reject("no row", step.argument); }},
    {"gate", [](const Step& step) { step.tx.query("SELECT pg_advisory_xact_lock_shared($1)", step.argument); }},
    {"slow", [](const Step& step) { step.tx.exec("SELECT pg_sleep(0.15)"); }},
    {"note", [](const Step& step) { step.note(step.argument); }},
    {"put", [](const Step& step) { step.tx.put(step.argument, "sent"); }},
    {"putgroup", [](const Step& step) { step.tx.put_group(step.argument, "sent", {.key = "k"}); }},
    {"timer",
     [](const Step& step) {
       step.tx.put("OUT", "rang",
                   {.dedup = step.argument, .due = std::chrono::sys_days(std::chrono::year(2099) / 1 / 1)});
     }},
    {"cancel",
     [](const Step& step) { step.note(step.tx.cancel("OUT", step.argument) ? "cancelled" : "too late"); }},
    {"reply-binary", [](const Step& step) { step.tx.reply("\xff"); }},
    {"reply", [](const Step& step) { step.tx.reply(step.argument); }},
    {"stop", [](const Step& step) { ee_dbq_acsctl(EEDBQ_ACSCTL_STOP, step.argument.c_str(), EENOFLAGS); }},
    {"restart", [](const Step& step) { ee_dbq_acsctl(EEDBQ_ACSCTL_RESTART, step.argument.c_str(), EENOFLAGS); }},
    {"commit", [](const Step&) { ee_trn_chained_commit(); }},
    {"keep", [](const Step&) { ee_trn_chained_rollback(EETRN_KEEP, 7); }},
    {"kill", [](const Step&) { ee_trn_chained_rollback(EETRN_KILL, 8); }},
    {"abrt", [](const Step&) { ee_trn_chained_rollback(EETRN_ABRT, 9); }},
    {"prcs", [](const Step&) { ee_trn_chained_rollback(EETRN_PRCS, 10); }},
    {"lend", [](const Step& step) { lend(step, step.argument); }},
    {"segv", write_to_nowhere},
    {"abort", [](const Step&) { std::abort(); }},
    {"exit", [](const Step&) { std::exit(0); }},
    {"overflow", [](const Step&) { overflow(0); }},
    {"throw", [](const Step&) { throw std::out_of_range("off the end"); }},
    {"throwint", [](const Step&) { throw 42; }},
    {"oom", [](const Step&) { kill(getpid(), SIGKILL); }},
    {"shape", [](const Step& step) { step.tx.exec("INSERT INTO shape (n) VALUES ($1)", step.argument); }},
    {"abandoned", await_hang_up},
    {"hang", hang},
    {"hold", hold},
    {"get", get},
    {"inquire", inquire},
    {"fields", fields},
    {"publish",
     [](const Step& step) { step.tx.publish(step.argument, "from " + std::string(step.message.queue())); }},
    {"topic", [](const Step& step) { step.note(std::string(step.message.topic())); }},
    {"properties", properties},
    {"pass",
     [](const Step& step) { step.tx.put(step.argument, "passed", {.properties = step.message.properties()}); }},
    {"mark-reply",
     [](const Step& step) {
       step.tx.reply("marked", {{"fee", 1.5}, {"final", true}, {"status", "mine"}});
     }},
    {"bad-property",
     [](const Step& step) {
       step.tx.put("OUT", "x", {.properties = {{"n", tpmon::Property("1,2", EEDBQ_NUMBER)}}});
     }},
    {"huge-reply", [](const Step& step) { step.tx.reply(std::string(std::stoi(step.argument), 'x')); }},
    {"call", call},
    {"values", values},
    {"catch", reject_on_error},
    {"flood", flood},
    {"thread", count_thread},
    {"pid", [](const Step& step) { step.note("pid " + std::to_string(getpid())); }},
    {"print", [](const Step& step) { std::puts(step.argument.c_str()); }},
    {"helper", start_helper},
    {"contend", contend},
};

}  // namespace

TPMON_SERVICE(probe)(tpmon::Transaction& tx, const tpmon::Message& message) {
  const std::string body(message.body());
  std::ofstream("runs", std::ios::app) << body + "\n";
  if (body.starts_with("nul+")) throw tpmon::Rollback(std::string("before\0after", 12));
  Step{tx, message, ""}.note(body);
  if (std::filesystem::exists("mended")) return;
  std::istringstream steps(body);
  for (std::string step; std::getline(steps, step, '+');) {
    const std::size_t equals = step.find('=');
    const auto verb = verbs.find(step.substr(0, equals));
    if (verb != verbs.end())
      verb->second({tx, message, equals == std::string::npos ? "" : step.substr(equals + 1)});
  }
}

// The C library has a function of this name.
TPMON_SERVICE(remove)(tpmon::Transaction& tx, const tpmon::Message& message) {
  Step{tx, message, ""}.note("removed");
}

// It writes its bodies with one statement, and replies with each one's property `echo`.
TPMON_BATCH_SERVICE(probe_all)(tpmon::Transaction& tx, const tpmon::Batch& messages) {
  std::vector<std::string_view> bodies;
  std::vector<std::optional<tpmon::Bytes>> bytes;
  std::vector<std::string_view> echoes;
  for (const tpmon::Message& message : messages) {
    bodies.push_back(message.body());
    bytes.push_back(message.key().empty() ? std::nullopt : std::optional(tpmon::Bytes{message.key()}));
    echoes.push_back(message.property("echo"));
  }
  tx.exec("INSERT INTO effect (body) SELECT concat(body, key) FROM unnest($1::text[], $2::bytea[]) t(body, key)",
          bodies, bytes);
  for (std::size_t i = 0; i < messages.size(); ++i) {
    if (!echoes[i].empty()) tx.reply(messages[i], echoes[i]);
    if (bodies[i] == "reject") throw tpmon::Reject("unwanted");
    if (bodies[i] == "throw") throw std::logic_error("unforeseen");
    if (bodies[i] == "crash") std::abort();
    if (bodies[i] == "unaddressed") tx.reply("for whom?");
    if (bodies[i] == "select")
      tx.reply_or_reject(messages[i], "no row", "SELECT $1::int", messages[i].correlation_id());
    if (bodies[i] == "chain") tx.chained_commit();
    if (bodies[i] == "call") tx.reply(messages[i], tx.call(messages[i], "G", "called"));
  }
}
