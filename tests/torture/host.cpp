#include "host.hpp"

#include <fmt/core.h>

#include <sstream>

namespace torture {

Host::Host(std::filesystem::path its_directory) : directory(std::move(its_directory)) {
  std::filesystem::create_directory(directory);
  ask("CREATE TABLE effect (n bigserial, body text);"
      "CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$"
      " BEGIN PERFORM pg_advisory_xact_lock_shared(TG_ARGV[0]::bigint); RETURN NULL; END $$");
}

std::string Host::ask(const std::string& sql) const {
  std::string answer;
  Rig::await("the database", [&] {
    try {
      answer = Session(database)(sql);
      return true;
    } catch (const Disconnected&) {
      return false;
    }
  });
  return answer;
}

void Host::run(const std::string& command) const {
  const Finished finished = Process(command, directory, database).wait();
  if (finished.status != 0) throw std::runtime_error(command + ": " + finished.out + finished.err);
}

std::unique_ptr<Process> Host::start_monitor() const {
  return std::make_unique<Process>("exec tpmon run 2>>monitor.log", directory, database);
}

void Host::crash() const {
  server.crash();
  server.recover();
}

std::unique_ptr<Session> Host::shut_gate(int gate) const {
  auto session = std::make_unique<Session>(database);
  (*session)(fmt::format("SELECT pg_advisory_lock({})", gate));
  Rig::await("a commit at its gate", [&] {
    return (*session)(
               "SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'advisory' AND classid = 0") != "0";
  });
  return session;
}

void Host::back_up() const {
  run(fmt::format("'{}' -Fc -f backup '{}'", server.embedded().program("pg_dump").string(), database));
}

void Host::restore() const {
  run(fmt::format("'{}' --clean --if-exists --single-transaction -d '{}' backup",
                  server.embedded().program("pg_restore").string(), Server::as("tpmon", database)));
}

bool Host::has_served(const std::string& part, const std::map<std::string, int>& written) const {
  std::map<std::string, int> served;
  std::istringstream words(ask("SELECT string_agg(body, ' ' ORDER BY n) FROM effect"));
  std::string writer;
  for (int number = 0; words >> writer >> number;) {
    if (number == ++served[writer]) continue;
    fmt::print("VIOLATED {}: {} {} came where {} was due: {}\n", part, writer, number, served[writer],
               number < served[writer] ? "doubled" : "lost or out of order");
    return false;
  }
  if (served != written) fmt::print("VIOLATED {}: the last messages were lost\n", part);
  return served == written;
}

}  // namespace torture
