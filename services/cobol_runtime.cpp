#include "services/cobol_runtime.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>

#ifdef TPMON_WITH_COBOL
#include <libcob.h>
#endif

#include "definitions/error.hpp"

namespace tpmon::services {
namespace {

std::atomic<const CobolRuntime*> runtime = nullptr;

}  // namespace

const CobolRuntime* CobolRuntime::loaded() {
  return runtime;
}

std::string cobol_symbol(const std::string& program) {
  return boost::replace_all_copy(program, "-", "__");
}

#ifdef TPMON_WITH_COBOL

const CobolRuntime* CobolRuntime::of(void* module) {
  auto* start = reinterpret_cast<decltype(&cob_init)>(dlsym(module, "cob_init"));
  if (start == nullptr) return nullptr;
  static const CobolRuntime started = [&] {
    // cob_init installs signal handlers of its own, and the monitor's must stay.
    std::array<struct sigaction, NSIG> handlers{};
    for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &handlers[signal]);
    start(0, nullptr);
    for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, &handlers[signal], nullptr);
    return CobolRuntime(reinterpret_cast<decltype(&cob_get_global_ptr)>(dlsym(module, "cob_get_global_ptr"))());
  }();
  runtime = &started;
  return &started;
}

void CobolRuntime::abandon_programs() const {
  cob_module*& program = static_cast<cob_global*>(globals_)->cob_current_module;
  for (; program != nullptr; program = program->next) program->module_active = 0;
}

int CobolRuntime::argument_count() const {
  return static_cast<cob_global*>(globals_)->cob_call_params;
}

std::size_t CobolRuntime::argument_size(int place) const {
  const cob_field* field = static_cast<cob_global*>(globals_)->cob_current_module->cob_procedure_params[place];
  return field == nullptr ? 0 : field->size;
}

#else

const CobolRuntime* CobolRuntime::of(void* module) {
  if (dlsym(module, "cob_init") == nullptr) return nullptr;
  throw Error(Reason::definitions, "this tpmon was built without COBOL support",
              "Install libcob4-dev and build it again.");
}

// No object exists to call these on.
void CobolRuntime::abandon_programs() const {}
int CobolRuntime::argument_count() const {
  return 0;
}
std::size_t CobolRuntime::argument_size(int /*place*/) const {
  return 0;
}

#endif

}  // namespace tpmon::services
