#pragma once

// The whole terminal, for a view that is drawn again and again. It is put back as it was, also after a signal.

#include <termios.h>

#include <chrono>
#include <string>
#include <vector>

namespace tpmon::cli {

struct ScreenLine {
  enum class Look { plain, heading, trouble };
  std::string text;  // With no control characters.
  Look look = Look::plain;
};

class Screen {
 public:
  Screen();
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  static int height();
  static int width();
  // What is too wide is cut off.
  static void draw(const std::vector<ScreenLine>& lines);
  // Returns false if the operator has quit.
  static bool wait_until(std::chrono::steady_clock::time_point time);
};

}  // namespace tpmon::cli
