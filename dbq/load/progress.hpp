#pragma once

// How far a load has come.

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "dbq/pg/situation.hpp"

namespace tpmon::dbq {

struct LoadProgress {
  std::int64_t skipped = 0;    // Put by an earlier run of the job, or passed over on request.
  std::int64_t committed = 0;  // By this run, with the duplicates.
  std::int64_t in_doubt = 0;   // Those of a commit that has had no answer.
  std::optional<std::int64_t> job_records;
  std::optional<std::string> chosen_queue;
};

// For someone who is watching. The first is set while the input is being checked, and the others after that.
struct LoadAdvance {
  std::optional<double> share_checked;
  std::int64_t records_in = 0;
  std::optional<std::int64_t> records;
};

enum class Ending { failure, bad_record, changed_input, interruption };

// Why a load ended early, and how far it had come.
class LoadFailure : public Error {
 public:
  LoadFailure(const Error& cause, Ending its_ending, LoadProgress its_progress)
      : Error(cause), ending(its_ending), progress(std::move(its_progress)) {}

  Ending ending;
  LoadProgress progress;
  std::optional<Advised> advised;
};

}  // namespace tpmon::dbq
