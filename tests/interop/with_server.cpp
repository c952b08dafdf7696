// Runs a command beside a PostgreSQL of its own, whose superuser's address is in TPMON_TEST_SERVER.

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <iostream>

#include "tests/support/server.hpp"

int main(int /*argc*/, char** argv) try {
  tpmon::test::Server& server = tpmon::test::Server::shared();
  setenv("TPMON_TEST_SERVER", server.address().c_str(), 1);
  setenv("TPMON_TEST_TEMPLATE", server.schema_template().c_str(), 1);
  setenv("TPMON_TEST_ADOPT_COPY", tpmon::test::Server::adopt_copy, 1);
  setenv("TPMON_TEST_BUILD", BUILD_DIR, 1);
  setenv("TPMON_TEST_PG_DUMP", server.embedded().program("pg_dump").c_str(), 1);
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execvp(argv[1], argv + 1);
    _exit(127);
  }
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
