#pragma once

// What a module's code may do to the process that it runs in, and how that is kept from everything else.

namespace tpmon::services {

// Whether this is a copy of the process that loaded the modules, made by a module's fork().
bool in_forked_child();

// Brackets a module's code. The calling thread gets a current directory and umask of its own. Afterwards those,
// its signal mask, its locale and its floating-point modes are again as they were before any module was loaded.
// A forked child that leaves the bracket ends there, so it never goes on with the monitor's work.
class ModuleScope {
 public:
  ModuleScope();
  ModuleScope(const ModuleScope&) = delete;
  ModuleScope& operator=(const ModuleScope&) = delete;
  ~ModuleScope();
};

}  // namespace tpmon::services
