#pragma once

// One run of the benchmark: its options, its server, and the rows that it has measured.

#include <optional>

#include "contender.hpp"

namespace bench {

struct Figure {
  std::string name;
  std::vector<double> runs;

  [[nodiscard]] double median() const;
};

// Each figure is shown with its ratio to the first.
struct Row {
  std::string title;
  std::string unit;
  std::vector<Figure> figures;
};

struct Measure {
  std::string name;
  std::function<double()> take;
};

class Run {
 public:
  int rounds = 3;
  int shrink = 1;
  std::optional<std::string> only;
  Cluster cluster;
  std::vector<Row> rows;

  // A number of messages, which stays a multiple of 16, or a duration.
  [[nodiscard]] std::int64_t scaled(std::int64_t messages) const;
  [[nodiscard]] Clock::duration scaled(Clock::duration time) const { return time / shrink; }
  [[nodiscard]] bool wants(const std::string& name) const;

  // Takes the measures in turn, for each round, and reports them.
  void compare(const std::string& title, const std::string& unit, std::vector<Measure> measures);
  void report(Row row);
};

// The value that this share of the values do not exceed.
double quantile(std::vector<double> values, double share);
// Bars for each row, as SVG.
std::string chart(const std::vector<Row>& rows);

struct Seconds {
  double put = 0;
  double drain = 0;
};

// A bulk put from a file, and then a drain through an empty service.
Seconds load_and_drain(Run& run, const Entrant& entrant, const Workload& workload, std::int64_t messages,
                       std::size_t bytes = usual_bytes);

// In percent of a core.
struct IdleCost {
  double own = 0;
  double backends = 0;
};
// Of a monitor that it starts on the trial's definitions.
IdleCost idle_cost(Trial& trial, Clock::duration time);

// The parts.
void formats(Run& run);
void job_results(Run& run);
void future_messages(Run& run);
void debit_credit(Run& run);
void bad_records(Run& run);
void guarded_puts(Run& run);
void other_languages(Run& run);
void cobol_processes(Run& run);
void calls(Run& run);
void watching(Run& run);
void far_database(Run& run);
void single_puts(Run& run);
void bulk(Run& run);
void scaling(Run& run);
void latency(Run& run);
void held_snapshot(Run& run);
void open_transactions(Run& run);
void steady_flow(Run& run);
void neighbours(Run& run);
void idle(Run& run);
void memory(Run& run);
void recovery(Run& run);
void channels(Run& run);
void bystander(Run& run);
void idle_connections(Run& run);
void two_sites(Run& run);
void topics(Run& run);
void catalog(Run& run);
void held_keys(Run& run);
void slow_keys(Run& run);
void parked_keys(Run& run);
void bank_by_key(Run& run);

}  // namespace bench
