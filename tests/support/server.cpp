#include "tests/support/server.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <array>
#include <fstream>
#include <iostream>

#include "dbq/catalog/schema.hpp"
#include "tests/support/process.hpp"
#include "tests/support/session.hpp"

namespace tpmon::test {
namespace {

namespace fs = std::filesystem;

const std::string inside = dbq::EmbeddedServer::inside;

bool asks_for_unusual() {
  const char* kind = std::getenv("TPMON_TEST_SERVER");
  return kind != nullptr && std::string_view(kind) == "unusual";
}

}  // namespace

Janitor::Janitor(const std::filesystem::path& directory) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_system("cannot make a pipe");
  const Descriptor watched(ends[0], "make a pipe");
  lifeline_ = Descriptor(ends[1], "make a pipe");
  std::fflush(nullptr);
  pid_ = fork();
  if (pid_ < 0) fail_system("cannot fork");
  if (pid_ > 0) return;

  setsid();
  dup2(watched.get(), STDIN_FILENO);
  closefrom(STDERR_FILENO + 1);
  std::cin.get();
  try {
    static_cast<void>(dbq::EmbeddedServer(directory / "tpmon-data").stop());
    std::filesystem::remove_all(directory);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  _exit(0);
}

Janitor::~Janitor() {
  lifeline_ = {};
  waitpid(pid_, nullptr, 0);
}

Server& Server::shared() {
  static Server server;
  return server;
}

Server::Server() : Server(asks_for_unusual() ? Kind::unusual : Kind::ordinary) {}

Server::Server(Kind kind)
    : directory_(make_temporary_directory()),
      janitor_(directory_),
      embedded_(directory_ / "tpmon-data"),
      address_(embedded_.start()) {
  // Debian's psql on the PATH is a Perl script, which takes longer to start than most statements take.
  // Only PostgreSQL's own programs go there, since conda-forge's folder also has an openssl.
  fs::create_directory(directory_ / "bin");
  for (const auto& program : fs::directory_iterator(embedded_.program("psql").parent_path())) {
    const std::string name = program.path().filename();
    if (name.starts_with("pg") || name == "psql") fs::create_symlink(program.path(), directory_ / "bin" / name);
  }
  setenv("PATH", ((directory_ / "bin").string() + ":" + std::getenv("PATH")).c_str(), 1);
  // A standby's account must reach its primary's socket.
  fs::permissions(directory_, fs::perms::others_exec, fs::perm_options::add);
  Session{address_}("CREATE ROLE app LOGIN; CREATE ROLE guest LOGIN");
  const fs::path data = directory_ / "tpmon-data";
  std::ofstream(data / "cluster/postgresql.conf", std::ios::app)
      << "max_prepared_transactions = 4\ndeadlock_timeout = 50ms\nmax_connections = 100\nwal_level = logical\n"
         "shared_buffers = 64MB\nwal_keep_size = 64MB\nwal_retrieve_retry_interval = 100ms\n";
  fs::copy_file(BUILD_DIR "/lib/libfull_disk.so", data / "full_disk.so");
  std::ofstream(data / "postgres.sh") << fmt::format(
      "#!/bin/sh\nLOCPATH={0}:/usr/lib/locale LD_PRELOAD={0}/full_disk.so exec '{1}' \"$@\"\n", inside,
      embedded_.program("postgres").string());
  for (const char* file : {"full_disk.so", "postgres.sh"}) fs::permissions(data / file, fs::perms(0755));
  if (kind == Kind::unusual) make_unusual();
  stop();
  start();
}

void Server::make_unusual() const {
  const Finished locale = Process("localedef -i ja_JP -f UTF-8 ./ja_JP.UTF-8 && chmod -R a+rX ja_JP.UTF-8",
                                  directory_ / "tpmon-data", "")
                              .wait();
  if (locale.status != 0) throw Error(Reason::failed, "localedef failed: " + locale.err);
  Session{address_ + "&dbname=template1"}(
      "SET client_min_messages = error; CREATE PUBLICATION everything FOR ALL TABLES;"
      "REVOKE EXECUTE ON FUNCTION md5(text), md5(bytea) FROM PUBLIC;"
      "ALTER DEFAULT PRIVILEGES FOR ROLE app REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC");
  std::ofstream(directory_ / "tpmon-data/cluster/postgresql.conf", std::ios::app)
      << "lc_messages = 'ja_JP.UTF-8'\nclient_min_messages = error\nstandard_conforming_strings = off\n"
         "datestyle = 'SQL, DMY'\ntimezone = 'Asia/Kolkata'\narray_nulls = off\ntransform_null_equals = on\n";
}

void Server::restart_with(const std::string& name, const std::string& value) const {
  Session{address_}(fmt::format("ALTER SYSTEM SET {} = '{}'", name, value));
  stop();
  start();
}

void Server::control(std::vector<std::string> arguments) const {
  const std::string action = arguments.front();
  arguments.insert(arguments.end(), {"--silent", "--timeout=300", "-D", inside + "/cluster"});
  if (!embedded_.succeeds("pg_ctl", arguments)) {
    const std::string log = read_file(directory_ / "tpmon-data/postgres.log");
    throw Error(Reason::failed, "pg_ctl " + action + " failed:\n" +
                                    log.substr(log.size() - std::min<std::size_t>(log.size(), 2000)));
  }
}

void Server::start() const {
  control({"start", "-p", inside + "/postgres.sh"});
}

void Server::recover() const {
  static_cast<void>(embedded_.succeeds("pg_ctl", {"stop", "--mode=immediate", "-D", inside + "/cluster"}));
  start();
}

void Server::set(const std::string& name, const std::string& value) const {
  Session session(address_ + "&target_session_attrs=any");
  session(fmt::format("ALTER SYSTEM SET {} = '{}'", name, value));
  session("SELECT pg_reload_conf()");
  if (!eventually([&] { return session("SHOW " + name) == value; })) {
    throw Error(Reason::failed, name + " did not become " + value);
  }
}

void Server::fill_disk(bool full) const {
  const fs::path flag = directory_ / "tpmon-data/full";
  if (full) std::ofstream(flag).put('\n');
  if (!full) fs::remove(flag);
}

void Server::follow(const Server& primary) const {
  static_cast<void>(embedded_.stop());
  fs::remove_all(directory_ / "tpmon-data/cluster");
  primary.set("synchronous_standby_names", "follower");
  const bool copied = embedded_.succeeds(
      "pg_basebackup", {"--dbname", primary.address() + "&application_name=copier", "--checkpoint=fast",
                        "--no-sync", "--write-recovery-conf", "-D", inside + "/cluster"});
  if (!copied)
    throw Error(Reason::failed, "pg_basebackup failed: " + read_file(directory_ / "tpmon-data/postgres.log"));
  std::ofstream(directory_ / "tpmon-data/cluster/postgresql.auto.conf", std::ios::app)
      << fmt::format("primary_conninfo = '{}&application_name=follower'\n", primary.address());
  start();
  Session session(primary.address());
  if (!eventually(
          [&] { return session("SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'") == "1"; })) {
    throw Error(Reason::failed, "the standby did not catch up");
  }
}

std::string at_ports(const std::string& database, const std::vector<int>& ports) {
  return fmt::format("{}&sslmode=disable&gssencmode=disable&host={}&port={}", database,
                     fmt::join(std::vector<std::string>(ports.size(), "127.0.0.1"), ","), fmt::join(ports, ","));
}

std::string Server::copy_database(const std::string& original) {
  const std::string name = "test_" + std::to_string(++databases_);
  Session{address_}("CREATE DATABASE " + name + " OWNER app TEMPLATE " + original);
  return as("app", address_ + "&dbname=" + name);
}

std::string Server::new_database() {
  return copy_database("template1");
}

std::string Server::schema_template() {
  std::string name = "with_schema";
  if (std::exchange(has_template_, true)) return name;
  Session{address_}("CREATE DATABASE " + name + " OWNER app");
  dbq::Connection connection(as("app", address_ + "&dbname=" + name), "template", dbq::Settings::whole_session);
  dbq::Transaction transaction(connection);
  dbq::migrate(connection);
  transaction.commit();
  return name;
}

std::string Server::new_database_with_schema() {
  std::string database = copy_database(schema_template());
  Session{database}(adopt_copy);
  return database;
}

std::string Server::as(const std::string& role, const std::string& database) {
  return database + "&user=" + role;
}

}  // namespace tpmon::test
