// A slow COBOL service, whose library runs one transaction in each process.

#include <fmt/core.h>

#include "run.hpp"

namespace bench {

void cobol_processes(Run& run) {
  const auto with = [&](int processes) {
    return Measure{
        fmt::format("tpmon, processes: {}", processes), [&run, processes] {
          Trial trial(run.cluster);
          const std::int64_t messages = run.scaled(std::int64_t{96} * processes);
          trial.write("tpmon.yaml", fmt::format("groups: {{G: {{queues: [Q], ordering: key, history: 1d, service: "
                                                "{{module: {}/lib/slow.so, entry: SLOW, processes: {}}}}}}}",
                                                BUILD_DIR, processes));
          trial.run("tpmon apply");
          trial.sql.query("SELECT dbq.put('Q', 'x', key => n) FROM generate_series(1, $1::bigint) n", {messages});
          const double seconds = seconds_for([&] { trial.run("tpmon run --no-apply --until-empty"); });
          require(
              trial.sql.query("SELECT count(*) FROM dbq.history WHERE outcome = 'processed'").integer() == messages,
              "some messages were not served");
          return static_cast<double>(messages) / seconds;
        }};
  };
  run.compare("A 50 ms COBOL service", "messages/s", {with(1), with(4)});
}

}  // namespace bench
