#pragma once

// Errors whose way out depends on how the caller is used. dbq/ names the situation, and a command says which of its
// flags would help.

#include "base/error.hpp"

namespace tpmon::dbq {

enum class Situation {
  not_text,
  gzip_input,
  archive_input,
  several_arrays,
  other_separator,
  separator_line,
  stray_quote,
  misshapen_row,
  wrong_record_length,
  line_end_in_record,
  binary_fields,
  unknown_record,
  wrong_total,
  one_id_for_many,
  never_fits_at_once,
  job_running,
  file_of_another_job,
  job_elsewhere,
  jobs_unreachable,
  job_of_another_file,
  job_with_other_terms,
  body_with_line_end,
  id_in_several_homes,
  correction_of_many,
  unknown_dead_id,
  too_long_to_replay,
  not_administrator,
};

class Advised : public Error {
 public:
  Advised(const Error& error, Situation its_situation, std::string its_subject = {})
      : Error(error), situation(its_situation), subject(std::move(its_subject)) {}

  Situation situation;
  std::string subject;  // What the advice must name, such as a job or an encoding.
};

}  // namespace tpmon::dbq
