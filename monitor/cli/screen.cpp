#include "monitor/cli/screen.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

termios as_it_was{};

void put_back() {
  constexpr std::string_view leave = "\033[?7h\033[?25h\033[?1049l";
  [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, leave.data(), leave.size());
  tcsetattr(STDOUT_FILENO, TCSANOW, &as_it_was);
}

winsize window() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size
                                                                         : winsize{.ws_row = 24, .ws_col = 80};
}

}  // namespace

Screen::Screen() {
  tcgetattr(STDOUT_FILENO, &as_it_was);
  termios keys_at_once = as_it_was;
  keys_at_once.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  keys_at_once.c_cc[VSUSP] = _POSIX_VDISABLE;
  tcsetattr(STDOUT_FILENO, TCSANOW, &keys_at_once);
  // At once, since it may be waiting for the database.
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT}) {
    std::signal(signal, [](int) {
      put_back();
      _exit(0);
    });
  }
  print_bytes("\033[?1049h\033[?25l\033[?7l");
}

Screen::~Screen() {
  std::fflush(stdout);
  put_back();
}

int Screen::height() {
  return window().ws_row;
}

int Screen::width() {
  return window().ws_col;
}

void Screen::draw(const std::vector<ScreenLine>& lines) {
  const bool colours = std::getenv("NO_COLOR") == nullptr;
  std::string frame = "\033[H";
  for (std::size_t i = 0; i < lines.size() && std::cmp_less(i, height()); ++i) {
    frame += i == 0 ? "\033[2K" : "\n\033[2K";
    if (lines[i].look == ScreenLine::Look::heading) frame += "\033[1m";
    if (lines[i].look == ScreenLine::Look::trouble && colours) frame += "\033[31m";
    frame += lines[i].text + " \033[m";
  }
  print_bytes(frame + "\033[J");
  flush_output();
}

bool Screen::wait_until(std::chrono::steady_clock::time_point time) {
  for (pollfd keys{isatty(STDIN_FILENO) != 0 ? STDIN_FILENO : -1, POLLIN, 0};
       std::chrono::steady_clock::now() < time;) {
    char key = 0;
    if (poll(&keys, 1, 50) > 0 && (read(STDIN_FILENO, &key, 1) != 1 || key == 'q')) return false;
  }
  return true;
}

}  // namespace tpmon::cli
