#include "dbq/load/progress.hpp"

#include <fmt/core.h>

namespace tpmon::dbq {

Error explain(const Error& cause, Ending ending, const LoadProgress& progress) {
  const std::string hint = cause.hint().empty() ? "" : cause.hint() + " ";
  const std::int64_t in = progress.skipped + progress.committed;
  if ((progress.job_records ? in : progress.committed) + progress.in_doubt == 0) {
    const char* rerun = ending == Ending::changed_input  ? " Run it again once the file is complete."
                        : ending == Ending::interruption ? " Run the same command again."
                                                         : "";
    return {cause.reason(), cause.what(), hint + "No record was put." + rerun, cause.sqlstate()};
  }

  std::string message = cause.what();
  message += progress.job_records ? fmt::format("\n{} of {} records are in", in, *progress.job_records)
                                  : fmt::format("\n{} record{} in", in, in == 1 ? " is" : "s are");
  if (progress.in_doubt > 0)
    message += fmt::format(", and it is unknown whether the next {} are", progress.in_doubt);
  if (ending == Ending::changed_input) {
    return {cause.reason(), message,
            fmt::format("They are all from the file as it was. To finish the job, restore that file and run the "
                        "same command again.\nTo put only what follows them in the new file, use --skip {} in "
                        "place of --job. To put all of the new file, give it a new job name.",
                        in)};
  }
  if (progress.job_records || progress.has_dedup) {
    return {cause.reason(), message, hint + "Run the same command again to continue; no record will be repeated.",
            cause.sqlstate()};
  }
  std::string advice = fmt::format("To continue, run it again with --skip {}", in);
  if (progress.in_doubt > 0) advice += fmt::format(", or with --skip {} if those arrived", in + progress.in_doubt);
  if (progress.chosen_queue)
    advice += fmt::format(", and -q {} in place of -d to keep the order", *progress.chosen_queue);
  return {Reason::partly_done, message,
          hint + advice + (progress.could_be_job ? ". With --job, a rerun finds its own place." : ".")};
}

}  // namespace tpmon::dbq
