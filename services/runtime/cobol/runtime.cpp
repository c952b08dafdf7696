#include "services/runtime/cobol/runtime.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "base/descriptor.hpp"

#ifdef TPMON_WITH_COBOL
#include "services/runtime/cobol/libcob.hpp"
#endif

namespace tpmon::services {
namespace {

// It has no destructor, since it is read while exit() destroys the thread's objects.
thread_local std::array<char, 1024> error_text{};

}  // namespace

std::string_view cobol_error() {
  return error_text.data();
}

void forget_cobol_error() {
  error_text[0] = '\0';
}

std::string cobol_symbol(const std::string& program) {
  return boost::replace_all_copy(program, "-", "__");
}

#ifdef TPMON_WITH_COBOL

namespace {

std::atomic<const Libcob*> started = nullptr;

// libcob reads its search path only once, and modules come later from any directory. So the path has one entry of
// tpmon's, which names a descriptor, and that descriptor is moved to the directory of the service that is running.
class SubprogramDirectory {
 public:
  [[nodiscard]] std::string entry() const { return fmt::format("/proc/self/fd/{}", descriptor_.get()); }

  [[nodiscard]] const std::string& present() const { return present_; }

  void move_to(const std::filesystem::path& directory) {
    if (directory.native() == present_) return;
    const int opened = open(directory.c_str(), O_PATH | O_CLOEXEC);
    // A service goes on running after its directory is removed.
    if (opened < 0) return;
    dup3(opened, descriptor_.get(), O_CLOEXEC);
    close(opened);
    present_ = directory;
  }

 private:
  Descriptor descriptor_{open("/", O_PATH | O_CLOEXEC), "open the root directory"};
  std::string present_;
};

SubprogramDirectory& subprogram_directory() {
  static SubprogramDirectory directory;
  return directory;
}

template <class Function>
Function find(void* module, const char* name) {
  return reinterpret_cast<Function>(dlsym(module, name));
}

Libcob start(void* module) {
  constexpr const char* variable = "COB_LIBRARY_PATH";
  const char* inherited = std::getenv(variable);
  const auto given = inherited == nullptr ? std::nullopt : std::optional<std::string>(inherited);
  setenv(variable, ((given ? *given + ":" : "") + subprogram_directory().entry()).c_str(), 1);

  // cob_init installs signal handlers of its own, and the monitor's must stay.
  std::array<struct sigaction, NSIG> handlers{};
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &handlers[signal]);
  find<decltype(&cob_init)>(module, "cob_init")(0, nullptr);
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, &handlers[signal], nullptr);

  // The entry would mean something else to a program that a service starts.
  given ? setenv(variable, given->c_str(), 1) : unsetenv(variable);
  return {find<decltype(&cob_get_global_ptr)>(module, "cob_get_global_ptr")(),
          find<decltype(&cob_move)>(module, "cob_move"), find<decltype(&cob_cmp)>(module, "cob_cmp"),
          find<decltype(&cob_is_numeric)>(module, "cob_is_numeric"),
          find<decltype(&cob_sys_error_proc)>(module, "cob_sys_error_proc")};
}

// Zero keeps libcob from printing the text, which may quote a message's body.
int keep_error(char* text) {
  error_text[std::string_view(text).copy(error_text.data(), error_text.size() - 1)] = '\0';
  return 0;
}

}  // namespace

const Libcob* libcob() {
  return started;
}

bool adopt_if_cobol(void* module, const std::filesystem::path& path) {
  if (dlsym(module, "cob_init") == nullptr) return false;
  // libcob finds a subprogram that is linked into its caller's module only among the global symbols.
  dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  static const Libcob library = start(module);
  started = &library;
  return true;
}

CobolScope::CobolScope(const std::filesystem::path& directory)
    : callers_program_(libcob()->globals->cob_current_module) {
  if (callers_program_ != nullptr) callers_directory_ = subprogram_directory().present();
  // Below another program, an entry takes this for the number of its arguments.
  libcob()->globals->cob_call_params = 5;
  subprogram_directory().move_to(directory);
  // libcob drops its error procedures once it has called them, and ignores one that it has already.
  const unsigned char install = 0;
  int (*const procedure)(char*) = keep_error;
  libcob()->set_error_procedure(&install, &procedure);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only the first use of the directory can throw, and that has passed.
CobolScope::~CobolScope() {
  cob_module*& program = libcob()->globals->cob_current_module;
  for (; program != nullptr && program != callers_program_; program = program->next) program->module_active = 0;
  if (callers_program_ != nullptr) subprogram_directory().move_to(callers_directory_);
}

#else

bool adopt_if_cobol(void* module, const std::filesystem::path& /*path*/) {
  if (dlsym(module, "cob_init") == nullptr) return false;
  throw Error(Reason::definitions, "this tpmon was built without COBOL support",
              "Install libcob4-dev and build it again.");
}

// No COBOL module can be loaded to need these.
CobolScope::CobolScope(const std::filesystem::path& /*directory*/) {}
CobolScope::~CobolScope() = default;

#endif

}  // namespace tpmon::services
