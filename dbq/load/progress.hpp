#pragma once

// How far a load has come, and what its user must be told if it ends there.

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.hpp"

namespace tpmon::dbq {

struct LoadProgress {
  std::int64_t skipped = 0;    // Put by an earlier run of the job, or passed over on request.
  std::int64_t committed = 0;  // By this run, with the duplicates.
  std::int64_t in_doubt = 0;   // Those of a commit that has had no answer.
  std::optional<std::int64_t> job_records;
  std::optional<std::string> chosen_queue;
  bool has_dedup = false;
  bool could_be_job = false;
};

enum class Ending { failure, changed_input, interruption };

// The cause with the counts and the way to go on. Its reason is partly_done if a plain rerun would repeat records.
Error explain(const Error& cause, Ending ending, const LoadProgress& progress);

}  // namespace tpmon::dbq
