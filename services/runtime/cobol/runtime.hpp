#pragma once

// The life of GnuCOBOL's run-time library, which comes in with the first COBOL module. No two threads may be in
// COBOL at once.

#include <filesystem>
#include <string>
#include <string_view>

namespace tpmon::services {

// Returns whether the module, which was loaded from this path, is COBOL. If so, makes it ready to be called.
bool adopt_if_cobol(void* module, const std::filesystem::path& path);

// Brackets each call of a service, whose subprograms are looked for in this directory too. Afterwards none of its
// programs counts as running, even if their frames were unwound.
class CobolScope {
 public:
  explicit CobolScope(const std::filesystem::path& directory);
  CobolScope(const CobolScope&) = delete;
  CobolScope& operator=(const CobolScope&) = delete;
  ~CobolScope();

 private:
  // Set if a COBOL service has called this one.
  const void* callers_program_ = nullptr;
  std::string callers_directory_;
};

// The run-time error that libcob has reported in this thread's present call of a service, or nothing. libcob calls
// exit() next. The text may quote the program's data.
std::string_view cobol_error();
void forget_cobol_error();

// The C name that cobc gives a PROGRAM-ID.
std::string cobol_symbol(const std::string& program);

}  // namespace tpmon::services
