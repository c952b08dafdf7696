#include "dbq/pg/embedded.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <libpq-fe.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/descriptor.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"

namespace tpmon::dbq {
namespace {

namespace fs = std::filesystem;

// The server reaches its directory through an inherited descriptor. Under root it runs as another account,
// which may be unable to search the directories above, and its socket's path stays short.
constexpr int directory_descriptor = 3;

// An error's own text may quote a message, and so may what a service raises at any level up to LOG. Only FATAL and
// PANIC are the server's words alone. pg_dump takes a lock for each queue's sequence.
constexpr std::string_view later_settings =
    "\n# Added by tpmon. The log's settings keep the bodies of messages out of it.\n"
    "log_min_messages = fatal\nlog_min_error_statement = panic\nlog_error_verbosity = terse\n"
    "unix_socket_permissions = 0700\nmax_locks_per_transaction = 128\n";

struct stat status_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) fail_system("cannot use " + path.string());
  return status;
}

Descriptor lock(const fs::path& directory) {
  Descriptor descriptor(open(directory.c_str(), O_RDONLY | O_CLOEXEC), "open " + directory.string());
  if (flock(descriptor.get(), LOCK_EX) != 0) fail_system("cannot lock " + directory.string());
  return descriptor;
}

// The server trusts whoever reaches its socket, so these permissions are its only access control.
void make_private(const fs::path& path, const struct stat& status, uid_t owner, int flags) {
  if (status.st_uid != owner) {
    const passwd* account = getpwuid(status.st_uid);
    throw Error(Reason::refused,
                fmt::format("{} belongs to another user, {}, so the embedded database would not be private",
                            path.string(), account == nullptr ? std::to_string(status.st_uid) : account->pw_name),
                "Run tpmon as that user, or change the owner with chown -R.");
  }
  if ((status.st_mode & 0077) != 0 && fchmodat(AT_FDCWD, path.c_str(), 0700, flags) != 0 && errno != ENOENT)
    fail_system("cannot make " + path.string() + " private");
}

// Runs in the child. The server must inherit nothing of the caller's: it would hold a pipe open for ever.
[[noreturn]] void execute(const fs::path& directory, const struct stat& owner, std::vector<char*>& command) {
  sigset_t none{};
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const bool ready =
      dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 && chdir(directory.c_str()) == 0 &&
      (geteuid() != 0 || (setgroups(0, nullptr) == 0 && setgid(owner.st_gid) == 0 && setuid(owner.st_uid) == 0)) &&
      dup2(open("postgres.log", O_WRONLY | O_CREAT | O_APPEND, 0600), STDOUT_FILENO) >= 0 &&
      dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 && dup2(open(".", O_RDONLY), directory_descriptor) >= 0 &&
      chdir("/") == 0;
  closefrom(directory_descriptor + 1);
  std::array<char*, 2> environment{const_cast<char*>("PATH=/usr/bin:/bin"), nullptr};
  if (ready) execve(command[0], command.data(), environment.data());
  perror(command[0]);
  _exit(1);
}

}  // namespace

EmbeddedServer::EmbeddedServer(const fs::path& directory)
    : directory_(fs::absolute(directory).lexically_normal()) {}

fs::path EmbeddedServer::program(const std::string& name) const {
  if (const char* chosen = std::getenv("TPMON_PG_BINDIR")) return fs::absolute(fs::path(chosen) / name);
  int version = 0;
  std::ifstream(directory_ / "cluster/PG_VERSION") >> version;
  std::vector<fs::path> places;
  for (int major = version == 0 ? 99 : version; major >= std::max(version, 14); --major) {
    places.emplace_back(fmt::format("/usr/lib/postgresql/{}/bin", major));
  }
  std::istringstream path(std::getenv("PATH") == nullptr ? "" : std::getenv("PATH"));
  for (std::string place; std::getline(path, place, ':');) places.emplace_back(place);
  for (const fs::path& place : places) {
    if (access((place / "pg_ctl").c_str(), X_OK) == 0) return fs::absolute(place / name);
  }
  throw Error(Reason::failed,
              fmt::format("the embedded database needs the server programs of PostgreSQL {}",
                          version == 0 ? "14 or later" : std::to_string(version)),
              "Install the postgresql package, or name their directory in TPMON_PG_BINDIR.");
}

// A socket's path may have 107 bytes, libpq splits a host at commas, and other drivers decode a URL as UTF-8.
// Other directories go by a link.
fs::path EmbeddedServer::socket_directory() const {
  constexpr std::size_t longest_bytes = 90;
  const std::string& path = directory_.native();
  if (path.size() <= longest_bytes && path.find(',') == std::string::npos && is_utf8(path)) return directory_;
  const fs::path links = fmt::format("/tmp/tpmon-{}", geteuid());
  mkdir(links.c_str(), 0700);
  struct stat status {};
  if (lstat(links.c_str(), &status) != 0 || status.st_uid != geteuid() || (status.st_mode & 0077) != 0) {
    throw Error(Reason::refused, links.string() + " is not a private directory of this user", "Remove it.");
  }
  fs::path watch = links / Digest().add(directory_.string()).hex().substr(0, 32);
  if (symlink(directory_.c_str(), watch.c_str()) != 0 && errno != EEXIST)
    fail_system("cannot make " + watch.string());
  return watch;
}

std::string EmbeddedServer::url() const {
  std::string host;
  for (const unsigned char byte : socket_directory().string()) {
    const bool plain = std::isalnum(byte) != 0 || byte == '/' || byte == '-' || byte == '.' || byte == '_';
    host += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  // A URL parser refuses a user or a port with no host, and a stand-in host could be some other server.
  return "postgresql:///postgres?host=" + host + "&port=5432&user=tpmon";
}

bool EmbeddedServer::succeeds(const std::string& name, std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program(name).string());
  std::vector<char*> command(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) command[i] = arguments[i].data();
  const struct stat owner = status_of(directory_);
  const pid_t child = fork();
  if (child == 0) execute(directory_, owner, command);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) fail_system("cannot run " + name);
  return status == 0;
}

std::uintmax_t EmbeddedServer::log_size() const {
  return fs::exists(directory_ / "postgres.log") ? fs::file_size(directory_ / "postgres.log") : 0;
}

// The first fatal line is the cause, with any that leads up to it. Those after it are its consequences.
void EmbeddedServer::fail(const std::string& what, std::uintmax_t logged_before) const {
  std::ifstream log(directory_ / "postgres.log");
  log.seekg(static_cast<std::streamoff>(logged_before));
  std::string lead;
  std::string cause;
  for (std::string line; std::getline(log, line);) {
    const auto has = [&](const char* mark) { return line.find(mark) != std::string::npos; };
    if (!line.empty()) cause = fmt::format("{}: {}", lead, line);
    if (has("FATAL:") || has("PANIC:") || has("error:")) break;
    if (has("LOG:")) lead = ": " + line;
  }
  throw Error(Reason::failed, fmt::format("cannot {} the embedded database{}", what, cause),
              fmt::format("See {}.", (directory_ / "postgres.log").string()));
}

void EmbeddedServer::create_directory() const {
  if (mkdir(directory_.c_str(), 0700) != 0 && errno != EEXIST) fail_system("cannot make " + directory_.string());
  if (geteuid() != 0 || status_of(directory_).st_uid != 0) return;
  const passwd* account = getpwnam("postgres");
  if (account == nullptr) account = getpwnam("nobody");
  if (account == nullptr || chown(directory_.c_str(), account->pw_uid, account->pw_gid) != 0) {
    fail_system("cannot hand " + directory_.string() + " to an unprivileged account");
  }
}

// Root acts for whoever owns the directory.
void EmbeddedServer::shut_out_others() const {
  const struct stat directory = status_of(directory_);
  make_private(directory_, directory, geteuid() == 0 ? directory.st_uid : geteuid(), 0);
  const fs::path socket = directory_ / ".s.PGSQL.5432";
  if (struct stat status{}; lstat(socket.c_str(), &status) == 0)
    make_private(socket, status, directory.st_uid, AT_SYMLINK_NOFOLLOW);
}

// Built aside and renamed, so that a cluster that exists is whole.
void EmbeddedServer::create_cluster() const {
  fs::remove_all(directory_ / "cluster.new");
  const std::uintmax_t logged = log_size();
  if (!succeeds("initdb", {"-D", fmt::format("{}/cluster.new", inside), "--username=tpmon", "--auth=trust",
                           "--encoding=UTF8", "--locale=C.UTF-8", "--data-checksums"})) {
    fail("create", logged);
  }
  std::ofstream(directory_ / "cluster.new/postgresql.conf", std::ios::app) << fmt::format(
      "listen_addresses = ''\nport = 5432\nunix_socket_directories = '{}'\nmax_connections = 300\n"
      "shared_buffers = 256MB\nmax_wal_size = 2GB\n",
      inside);
  fs::rename(directory_ / "cluster.new", directory_ / "cluster");
}

bool EmbeddedServer::has_later_settings() const {
  std::ostringstream settings;
  settings << std::ifstream(directory_ / "cluster/postgresql.conf").rdbuf();
  return settings.view().find(later_settings) != std::string_view::npos;
}

void EmbeddedServer::add_later_settings() const {
  const fs::path path = directory_ / "cluster/postgresql.conf";
  const Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC), "write " + path.string());
  if (write(file.get(), later_settings.data(), later_settings.size()) != std::ssize(later_settings))
    fail_system("cannot write " + path.string());
  const std::uintmax_t logged = log_size();
  if (PQping(url().c_str()) != PQPING_NO_RESPONSE &&
      !succeeds("pg_ctl", {"reload", "--silent", "-D", fmt::format("{}/cluster", inside)})) {
    fail("reconfigure", logged);
  }
}

void EmbeddedServer::launch() const {
  const std::string cluster = fmt::format("{}/cluster", inside);
  const std::uintmax_t logged = log_size();
  // The server names a wrong setting at a level that its log leaves out, so a run that only reads them goes first.
  if (!succeeds("postgres", {"-C", "listen_addresses", "-D", cluster, "-c", "log_min_messages=warning"}) ||
      !succeeds("pg_ctl", {"start", "--silent", "--timeout=600", "-D", cluster})) {
    fail("start", logged);
  }
}

std::string EmbeddedServer::start() const {
  create_directory();
  shut_out_others();
  std::string address = url();
  if (has_later_settings() && PQping(address.c_str()) == PQPING_OK) return address;
  const Descriptor held = lock(directory_);
  if (!fs::exists(directory_ / "cluster")) create_cluster();
  if (!has_later_settings()) add_later_settings();
  // One that is recovering or shutting down refuses connections, and cannot be started yet either.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (PQping(address.c_str()) == PQPING_REJECT && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  if (PQping(address.c_str()) != PQPING_OK) launch();
  return address;
}

bool EmbeddedServer::stop() const {
  if (!fs::exists(directory_)) return false;
  shut_out_others();
  if (!fs::exists(directory_ / "cluster")) return false;
  const Descriptor held = lock(directory_);
  if (PQping(url().c_str()) == PQPING_NO_RESPONSE) return false;
  const std::uintmax_t logged = log_size();
  if (!succeeds("pg_ctl",
                {"stop", "--silent", "--timeout=600", "--mode=fast", "-D", fmt::format("{}/cluster", inside)})) {
    fail("stop", logged);
  }
  if (socket_directory() != directory_) fs::remove(socket_directory());
  return true;
}

}  // namespace tpmon::dbq
