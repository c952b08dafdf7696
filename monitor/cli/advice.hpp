#pragma once

// What to type next, for the errors that dbq/ leaves to its caller to put into words.

#include "dbq/load/loader.hpp"
#include "dbq/pg/situation.hpp"

namespace tpmon::cli {

// The error's own hint, or the advice for its situation.
std::string hint_for(const Error& error, const dbq::RecordFormat& format = {});

// The cause with the counts and the way to go on. Its reason is partly_done if a plain rerun would repeat records.
Error explain(const dbq::LoadFailure& cause, const dbq::Load& request, bool could_be_job);

// The flags that decide what a record becomes, and where it goes. A job's later runs must repeat them.
dbq::JobTerms job_terms_of(const dbq::Load& request);

// The same, where the advice may depend on which command failed.
std::string hint_for_command(const std::string& command, const Error& error);

}  // namespace tpmon::cli
