#include "tests/support/system.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

namespace tpmon::test {

System::System(std::string its_database)
    : directory(make_temporary_directory()), janitor(directory), database(std::move(its_database)), sql(database) {
  sql("SET bytea_output = escape; SET client_min_messages = warning;"
      "CREATE TABLE effect (n bigserial, queue text, body text, xid xid8 DEFAULT pg_current_xact_id())");
  for (const auto& module : std::filesystem::directory_iterator(BUILD_DIR "/lib")) {
    std::filesystem::create_symlink(module, directory / module.path().filename());
  }
}

void System::TearDown() {
  for (const auto& monitor : monitors_) {
    if (HasFailure()) std::cerr << "The monitor's log:\n" << monitor->err().substr(0, 6000);
  }
  monitors_.clear();
}

void System::write(const std::string& name, const std::string& content) const {
  std::ofstream(directory / name, std::ios::binary) << content;
}

void System::define(const std::string& yaml) {
  write(config = "tpmon.yaml", yaml);
  ok("tpmon apply");
}

void System::define_text(const std::string& text) {
  write(config = "tpmon.def", text);
  ok("tpmon apply");
}

void System::define_probe(const std::string& service, const std::string& group, const std::string& top) {
  define(fmt::format(
      "name: TEST\n{2}\ngroups:\n"
      "  WORK: {{queues: [A], service: {{module: libprobe.so, entry: probe, backoff: 1ms, {0}}}, {1}}}\n"
      "  MORE: {{queues: [B], service: {{module: libprobe.so, entry: probe, backoff: 1ms, {0}}}}}\n"
      "  USER: {{access: user, queues: {{OUT: {{}}, SMALL: {{capacity: 2}}}}}}\n",
      service, group, top));
}

std::unique_ptr<Process> System::spawn(const std::string& command) const {
  const std::string chosen = config == "tpmon.yaml" ? "" : "export TPMON_CONFIG=" + config + "\n";
  return std::make_unique<Process>(chosen + command, directory, database);
}

Finished System::run(const std::string& command) const {
  return spawn("set -e -o pipefail\n" + command)->wait();
}

std::string System::ok(const std::string& command) const {
  const Finished finished = run(command);
  EXPECT_EQ(finished.status, 0) << command << "\n" << finished;
  return finished.out;
}

Process& System::start_monitor(const std::string& options) {
  Process& monitor = *monitors_.emplace_back(spawn("exec tpmon run " + options));
  EXPECT_TRUE(monitor.logs("TPM00001-I")) << monitor.err();
  return monitor;
}

testing::AssertionResult System::shares_become(const std::string& counts) {
  return becomes(
      "SELECT count(q.queue) FROM dbq_store.running_monitor m LEFT JOIN dbq.queues q ON q.instance = m.id"
      " GROUP BY m.id ORDER BY m.id",
      counts);
}

std::unique_ptr<Session> System::close_gate() const {
  auto gate = std::make_unique<Session>(database);
  (*gate)("SELECT pg_advisory_lock(1)");
  return gate;
}

void System::put(const std::string& queue, const std::string& words) {
  sql("SELECT dbq.put_many($1, string_to_array($2, ' '))", {queue, words});
}

testing::AssertionResult System::becomes(const std::string& query, const std::string& rows) {
  std::string last;
  if (eventually([&] { return (last = sql(query)) == rows; })) return testing::AssertionSuccess();
  return testing::AssertionFailure() << query << " gave " << last.substr(0, 2000) << ", never " << rows;
}

testing::AssertionResult System::vacuums_while_serving(const std::string& queue) {
  return becomes(
      "SELECT vacuum_count > 0 FROM pg_stat_user_tables, dbq.put('" + queue + "', 'x') WHERE relname = 'message'",
      "t");
}

testing::AssertionResult System::blocked(int sessions) {
  return becomes(
      "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
      std::to_string(sessions));
}

std::string System::state(const std::string& queue, const std::string& columns) {
  return sql(fmt::format("SELECT {} FROM dbq.queues WHERE queue = '{}'", columns, queue));
}

testing::AssertionResult System::state_becomes(const std::string& queue, const std::string& columns,
                                               const std::string& row) {
  return becomes(fmt::format("SELECT {} FROM dbq.queues WHERE queue = '{}'", columns, queue), row);
}

std::string System::runs() const {
  std::string text = read_file(directory / "runs");
  std::ranges::replace(text, '\n', ',');
  return text.substr(0, text.size() - 1);
}

std::string System::transactions() {
  return sql("SELECT string_agg(body, ' ' ORDER BY n) FROM effect GROUP BY xid ORDER BY min(n)");
}

}  // namespace tpmon::test
