#pragma once

// The parts of GnuCOBOL's library that tpmon uses. The library is not linked: they are looked up in a module.

// libcob.h needs these first.
#include <cstddef>
#include <cstdio>

#include <libcob.h>

namespace tpmon::services {

struct Libcob {
  cob_global* globals;
  decltype(&cob_move) move;
  decltype(&cob_cmp) compare;
  decltype(&cob_is_numeric) is_numeric;
  decltype(&cob_sys_error_proc) set_error_procedure;
};

// Null until a COBOL module is loaded.
const Libcob* libcob();

}  // namespace tpmon::services
