#pragma once

// One process of a service, with a process group of its own. Its standard input is a socket to the monitor. The
// whole group is killed when this object ends, or when the worker does, however that happens.

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace tpmon::services {

struct Launch {
  std::string program;
  std::vector<std::string> arguments;  // With the program's own name first.
  std::filesystem::path directory;     // Empty for the monitor's.
  // Over the monitor's own. An empty value unsets.
  std::map<std::string, std::string> environment;
};

class Child {
 public:
  explicit Child(const Launch& launch);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Neither blocks. The second has its standard output and its standard error.
  [[nodiscard]] int socket() const { return socket_.get(); }
  [[nodiscard]] int output() const { return output_.get(); }

  void kill_group() const;
  [[nodiscard]] bool is_frozen() const;
  // As from waitpid(), once it has ended. It does not wait.
  std::optional<int> exit_status();

 private:
  Descriptor socket_;
  Descriptor output_;
  Descriptor lifeline_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace tpmon::services
