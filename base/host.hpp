#pragma once

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <string>

namespace tpmon {

inline std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// The account that this process runs as.
inline std::string account_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> room{};
  getpwuid_r(geteuid(), &entry, room.data(), room.size(), &found);
  return found == nullptr ? std::to_string(geteuid()) : found->pw_name;
}

}  // namespace tpmon
