#pragma once

// A queue under test. Its queues are numbered from 1, and each has a consumer's thread.

#include <span>

#include "trial.hpp"

namespace bench {

enum class Work {
  count,     // The empty service: it adds to the tally.
  stamp,     // It also notes the latency.
  post_cpp,  // Debit-credit, by tpmon's C++ service. A peer does post_each.
  post_each,
  post_all,
  post_all_cpp,
  post_python,  // These two run the statements of peers/bank.py and bank.cjs.
  post_node,
};

struct Workload {
  Work work = Work::count;
  int batch = 1;
  int queues = 1;
  // For tpmon alone.
  int threads = 4;
  int monitors = 1;
  std::string more_groups;  // YAML.
  std::string trace;        // The text of mqat.ini.
  bool history = false;
  int capacity = 0;       // Zero is none.
  std::string job_flags;  // If there are any, each load is a job with these.
  int bad_every = 0;      // If not zero, one order in so many names no account.
};

class Contender {
 public:
  Contender(Trial& its_trial, Workload its_workload) : trial(its_trial), workload(std::move(its_workload)) {}
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  // A statement that puts one message on queue 1, given a SQL expression for its text.
  [[nodiscard]] virtual std::string put_one(const std::string& body) const = 0;
  // A statement that puts the text array $1 on a queue.
  [[nodiscard]] virtual std::string put_many(int queue) const = 0;
  // Puts the lines of a file in the trial's directory, the fastest way that is documented.
  virtual void load(int queue, const std::string& file);

  // Returns once the consumers are running.
  virtual void start() = 0;
  // Waits until every message has left, and stops the consumers.
  virtual void stop() = 0;
  // Serves the messages that are waiting, and returns how many seconds it took.
  virtual double drain(std::int64_t messages);

  Trial& trial;
  const Workload workload;

 protected:
  virtual void load_chunk(int queue, std::span<const std::string> bodies);
  [[nodiscard]] virtual std::size_t chunk_size() const { return 5000; }
};

struct Entrant {
  std::string name;
  std::function<std::unique_ptr<Contender>(Trial&, const Workload&)> make;
};

extern const Entrant tpmon_entrant, skip_locked, pgq, pgq_by_copy, graphile_worker, no_queue;

// Empty unless the work is a script's.
std::vector<std::string> script_command(Work work);
std::string graphile_command(const Trial& trial, const std::string& arguments);
tpmon::dbq::Array text_array(std::span<const std::string> bodies);

}  // namespace bench
