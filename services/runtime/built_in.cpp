#include "services/runtime/built_in.hpp"

#include "dbq/catalog/control.hpp"
#include "dbq/catalog/service_function.hpp"
#include "dbq/queue/forward.hpp"
#include "services/runtime/transaction.hpp"

namespace tpmon::services {
namespace {

class SqlService : public Service {
 public:
  SqlService(dbq::Connection& connection, dbq::Function function)
      : call_(std::move(function)), version_(call_.version(connection)) {}

  void run(Transaction& transaction) const override {
    const auto messages = transaction.given();
    transaction.attempt(
        [&] { call_.queue(transaction.pipeline(), transaction.place(), transaction.reader().source(), messages); });
    for (const dbq::Message& each : messages) {
      if (call_.replies_to(each)) transaction.expect_reply(each);
    }
  }
  [[nodiscard]] bool takes_batch() const override { return call_.takes_batch(); }
  [[nodiscard]] std::size_t most_in_a_row(std::span<const dbq::Message> messages) const override {
    return call_.most_in_a_row(messages);
  }
  [[nodiscard]] bool is_callable(dbq::Connection& connection, const std::string& role) const override {
    return !version_.empty() && call_.version(connection, role) == version_;
  }

 private:
  dbq::FunctionCall call_;
  std::string version_;
};

class ForwardingService : public Service {
 public:
  explicit ForwardingService(std::string home) : home_(std::move(home)) {}

  void run(Transaction& transaction) const override {
    transaction.attempt([&] {
      try {
        Host& host = transaction.host();
        dbq::forward(transaction.reader(), transaction.given(), host.databases().at(home_),
                     host.databases().at(host.home()));
      } catch (const dbq::StatementError&) {
        throw;
      } catch (const Error& error) {
        wait_for_target(transaction, error);
      }
    });
  }
  [[nodiscard]] bool takes_batch() const override { return true; }

 private:
  // No trouble at the other end is the fault of a message.
  void wait_for_target(Transaction& transaction, const Error& error) const {
    Host& host = transaction.host();
    transaction.fail(Cause::unavailable, "forwarding to " + home_ + ": " + error.what());
    if (error.reason() == Reason::unreachable) return host.drop_databases();
    if (error.reason() != Reason::storage) return;
    dbq::inhibit_on_fault(host.databases().at(home_), {transaction.reader().source().name}, error,
                          host.monitor_name());
  }

  std::string home_;
};

class UnavailableService : public Service {
 public:
  explicit UnavailableService(std::string cause) : cause_(std::move(cause)) {}

  void run(Transaction& transaction) const override { transaction.fail(Cause::unavailable, cause_); }

 private:
  std::string cause_;
};

}  // namespace

std::shared_ptr<Service> sql_service(dbq::Connection& connection, const std::string& function) {
  return std::make_shared<SqlService>(connection, dbq::find_function(connection, function));
}

std::shared_ptr<Service> forwarding_service(const std::string& home) {
  return std::make_shared<ForwardingService>(home);
}

std::shared_ptr<Service> unavailable_service(const std::string& cause) {
  return std::make_shared<UnavailableService>(cause);
}

}  // namespace tpmon::services
