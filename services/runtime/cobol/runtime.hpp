#pragma once

// The life of GnuCOBOL's run-time library, which comes in with the first COBOL module. No two threads may be in
// COBOL at once.

#include <filesystem>
#include <string>
#include <string_view>

namespace tpmon::services {

// Returns whether the module, which was loaded from this path, is COBOL. If so, makes it ready to be called.
bool adopt_if_cobol(void* module, const std::filesystem::path& path);

// Before each call of a service. Subprograms are then looked for in this directory too.
void enter_cobol(const std::filesystem::path& directory);

// After a service's frames were unwound: its programs must not count as still running.
void abandon_cobol_programs();

// The run-time error that libcob has reported in this thread's present call of a service, or nothing. libcob calls
// exit() next. The text may quote the program's data.
std::string_view cobol_error();
void forget_cobol_error();

// The C name that cobc gives a PROGRAM-ID.
std::string cobol_symbol(const std::string& program);

}  // namespace tpmon::services
