#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tpmon::dbq {

// A private PostgreSQL that keeps everything in one directory and listens only on a Unix socket there.
// It outlives the process that starts it. Any number of processes may use these calls at once.
class EmbeddedServer {
 public:
  explicit EmbeddedServer(const std::filesystem::path& directory);

  // Makes it private, and creates and starts it as needed. Returns its connection string.
  [[nodiscard]] std::string start() const;
  // Returns false if it was not running.
  [[nodiscard]] bool stop() const;

  // The path of one of PostgreSQL's programs, of the version that made the data.
  [[nodiscard]] std::filesystem::path program(const std::string& name) const;
  // Runs one under the server's account, with its output in the server's log. It sees the directory as `inside`.
  [[nodiscard]] bool succeeds(const std::string& name, std::vector<std::string> arguments) const;
  static constexpr const char* inside = "/proc/self/fd/3";

 private:
  [[nodiscard]] std::string url() const;
  [[nodiscard]] std::filesystem::path socket_directory() const;
  void create_directory() const;
  void shut_out_others() const;
  void create_cluster() const;
  // Those that a cluster of an earlier version lacks. They are added once, so its owner can override them.
  [[nodiscard]] bool has_later_settings() const;
  void add_later_settings() const;
  void launch() const;
  [[nodiscard]] std::uintmax_t log_size() const;
  [[noreturn]] void fail(const std::string& what, std::uintmax_t logged_before) const;

  std::filesystem::path directory_;
};

}  // namespace tpmon::dbq
