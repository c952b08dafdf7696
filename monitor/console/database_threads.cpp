#include "monitor/console/database_threads.hpp"
#include "base/log.hpp"

#include <thread>

namespace tpmon::console {

dbq::Databases open_databases(const supervisor::SideSetup& setup, std::chrono::seconds patience) {
  return dbq::Databases(setup.addresses, [&setup, patience](const std::string& home, const std::string& address) {
    dbq::Connection connection = worker::connect({home, address}, "tpmon " + setup.definitions.name + " console");
    connection.set_patience(patience);
    return connection;
  });
}

DatabaseThreads::DatabaseThreads(net::Loop& loop, int threads) : loop_(loop) {
  for (int i = 0; i < threads; ++i) std::thread([this] { run(); }).detach();
}

void DatabaseThreads::submit(std::function<net::Task()> work, const Reply& reply) {
  constexpr std::size_t most_waiting = 32;
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= most_waiting) return reply({503, "Too many requests are waiting for the database.\n"});
  waiting_.push_back(std::move(work));
  arrived_.notify_one();
}

void DatabaseThreads::answer(std::function<Response()> work, const Reply& reply) {
  submit(
      [work = std::move(work), reply]() -> net::Task {
        try {
          return [reply, response = work()] { reply(response); };
        } catch (const std::exception& error) {
          log(event::side_died, "a request to the console failed: {}", error.what());
          return [reply] { reply({500, "The request failed; the monitor's log says why.\n"}); };
        }
      },
      reply);
}

void DatabaseThreads::run() {
  while (true) {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [this] { return !waiting_.empty(); });
    const auto work = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    loop_.post(work());
  }
}

}  // namespace tpmon::console
