#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "describe.hpp"

namespace tpmon::packaging {
namespace {

// A leading \& keeps a dot or a quote from starting a request.
std::string roff(std::string text) {
  boost::replace_all(text, "\\", "\\e");
  boost::replace_all(text, "-", "\\-");
  return text.starts_with('.') || text.starts_with('\'') ? "\\&" + text : text;
}

std::string heading(const std::string& name, const std::string& summary) {
  return fmt::format(".TH {} 1 \"\" \"tpmon {}\" \"tpmon manual\"\n.SH NAME\n{} \\- {}\n",
                     roff(boost::to_upper_copy(name)), TPMON_VERSION, roff(name), roff(summary));
}

std::string entries(const std::vector<Option>& options) {
  std::string text;
  for (const auto& option : options) {
    text +=
        fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(option.flag), roff(option.value), roff(option.help));
  }
  return text;
}

constexpr const char* description = R"(.SH DESCRIPTION
tpmon keeps queues in PostgreSQL tables.
A monitor takes each message, runs its service, and commits the service's SQL and the message's removal together.
Only \fBrun\fR and \fBstart\fR are a monitor; the other commands work through the database, with or without one.
.SH EXAMPLE
.nf
tpmon init hello && cd hello
echo world | tpmon put \-q HELLO \-\-reply\-to REPLY
tpmon run \-\-until\-empty
tpmon get \-q REPLY
tpmon db stop
.fi
)";

constexpr const char* environment = R"(.SH ENVIRONMENT
.TP
.BR TPMON_CONFIG ", " TPMON_DATABASE
The defaults of \fB\-\-config\fR and \fB\-\-database\fR.
.TP
.B TPMON_PASSWORD
The password for \fB\-\-url\fR.
.TP
.B TPMON_PG_BINDIR
The directory of the programs that run the embedded database.
)";

constexpr const char* exit_status = R"(.SH EXIT STATUS
.TP
.B 0
Done.
.TP
.B 1
Refused or failed.
.TP
.B 2
Wrong usage or definitions.
.TP
.B 3
Partly done: a plain rerun would repeat records.
.TP
.B 75
Safe to run again later.
)";

constexpr const char* mqsc_exit_status = R"(.SH EXIT STATUS
.TP
.B 0
Every command succeeded.
.TP
.B 10
Some commands failed.
.TP
.B 20
The script was not run.
)";

constexpr const char* the_manual = "The manual starts at \\fIshare/doc/tpmon/README.md\\fR under tpmon's prefix.\n";

}  // namespace

std::string page_name(const cli::Command& command) {
  return cli::is_program(command.name) ? command.name : "tpmon-" + boost::replace_all_copy(command.name, " ", "-");
}

std::string manual_page(const cli::Command& command) {
  return heading(page_name(command), command.summary) +
         fmt::format(".SH SYNOPSIS\n\\fB{}{}\\fR [\\fIOPTION\\fR]... {}\n",
                     cli::is_program(command.name) ? "" : "tpmon ", command.name, roff(command.operands)) +
         ".SH OPTIONS\n" + entries(command.options) + entries(cli::common_options) +
         (command.name == "runmqsc" ? mqsc_exit_status : exit_status) + ".SH SEE ALSO\n.BR tpmon (1)\n.PP\n" +
         the_manual;
}

std::string overview_page(const cli::Commands& commands) {
  std::string text = heading("tpmon", "transaction-processing monitor whose queues are PostgreSQL tables") +
                     ".SH SYNOPSIS\n\\fBtpmon\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR]...\n.br\n"
                     "\\fBtpmon \\-\\-version\\fR\n" +
                     description + ".SH COMMANDS\n";
  std::string task;
  for (const auto& command : commands) {
    if (std::exchange(task, command.task) != command.task) text += ".SS " + task + "\n";
    text += fmt::format(".TP\n.B {}\n{}.\nSee \\fB\\%{}\\fR(1).\n", command.name, roff(command.summary),
                        roff(page_name(command)));
  }
  return text + ".SH OPTIONS\nEvery command takes these.\n" + entries(cli::common_options) + environment +
         exit_status + ".SH SEE ALSO\n" + the_manual;
}

}  // namespace tpmon::packaging
