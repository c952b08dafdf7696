#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "dbq/queue/databases.hpp"
#include "dbq/queue/reader.hpp"
#include "definitions/model.hpp"

namespace tpmon::services {

class Transaction;
struct Failure;

// Code that serves messages. Any number of threads may run one at once, unless it is exclusive.
class Service {
 public:
  virtual ~Service() = default;

  // Serves the messages that the transaction has been moved to.
  virtual void run(Transaction& transaction) const = 0;
  [[nodiscard]] virtual bool takes_batch() const { return false; }
  // If it takes none: how many of these, from the first, it can be given together and still serve one by one.
  [[nodiscard]] virtual std::size_t most_in_a_row(std::span<const dbq::Message> /*messages*/) const { return 1; }

  // Whether its code is still as it was found, and the role may call it. An empty role is the monitor's.
  [[nodiscard]] virtual bool is_callable(dbq::Connection& /*connection*/, const std::string& /*role*/) const {
    return true;
  }

  // Whether it runs in this process, where only ending the process can enforce a time limit.
  [[nodiscard]] virtual bool in_process() const { return false; }
  // Whether no two transactions of any exclusive service may overlap.
  [[nodiscard]] virtual bool exclusive() const { return false; }
};

// A module's entry, as another service calls it.
class Callee {
 public:
  virtual ~Callee() = default;

  // Serves the transaction's innermost call.
  virtual void answer(Transaction& transaction) const = 0;
  [[nodiscard]] virtual bool exclusive() const = 0;
};

// Hears what a transaction does, as it does it.
class Witness {
 public:
  virtual void got(std::string_view queue, const dbq::Message& message) = 0;
  virtual void put(std::string_view target, const dbq::Message& message) = 0;
  virtual void committed() = 0;
  virtual void rolled_back(const Failure& failure) = 0;

 protected:
  ~Witness() = default;
};

// What the monitor lends to a service transaction.
class Host {
 public:
  virtual ~Host() = default;

  [[nodiscard]] virtual const std::string& monitor_name() const = 0;
  // The name of the transaction's database.
  [[nodiscard]] virtual const std::string& home() const = 0;
  // Connections outside the transaction.
  virtual dbq::Databases& databases() = 0;
  virtual void drop_databases() = 0;

  // Null unless that service is a module's. Throws Error(Reason::definitions) if it cannot be loaded.
  virtual const Callee* find_callee(const std::string& service) = 0;
  // Returns whether no other exclusive transaction can overlap this one from now on. If not, the next try will be
  // so.
  virtual bool become_exclusive() = 0;

  // These bracket the user's code, so that a crash or an overrun can be traced to its message.
  virtual void entering(std::span<const dbq::Message> messages) = 0;
  virtual void leaving() = 0;
  [[noreturn]] virtual void end_process(long code) = 0;

  // Whether the batch should end with the message that has just been served.
  [[nodiscard]] virtual bool interrupted() const = 0;
  // Asked just before the commit: how many messages to read with it, if the thread stays with the queue.
  virtual std::optional<int> read_ahead() = 0;
  // Null when nobody is listening.
  virtual Witness* witness() = 0;
};

}  // namespace tpmon::services
