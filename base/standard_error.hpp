#pragma once

#include <cstdio>
#include <string>

namespace tpmon {

// It cannot fail: there is nowhere left to say so, and the exit status must still be the work's.
inline void print_stderr(const std::string& text) {
  std::fputs(text.c_str(), stderr);
}

}  // namespace tpmon
