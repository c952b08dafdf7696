#include "monitor/gateway/remote/sender_channels.hpp"

#include <fmt/chrono.h>

#include <thread>

#include "base/host.hpp"
#include "base/log.hpp"
#include "base/sqlstates.hpp"
#include "dbq/membership/liveness.hpp"
#include "monitor/gateway/remote/batch_sender.hpp"

namespace tpmon::gateway {
namespace {

using std::chrono::seconds;

struct Leave {};

}  // namespace

class SenderChannels::Sender {
 public:
  Sender(const SenderChannels& senders, const mqsc::Object& channel, std::weak_ptr<void> token)
      : senders_(senders), channel_(channel), generation_(channel.generation), token_(std::move(token)) {}

  void run() {
    const std::string application = senders_.application_ + " channel " + channel_.name;
    try {
      for (worker::Outage outage(application);;) {
        try {
          pipeline_.emplace(worker::connect(senders_.home_, application));
          dbq::put_on_lease(pipeline_->connection());
          outage.over();
          return serve();
        } catch (const Error& error) {
          pipeline_.reset();
          pause(error.reason() == Reason::unreachable ? outage.note(error) : seconds(1) + outage.note(error));
        }
      }
    } catch (const Leave&) {
      // Its session ends, and with it its locks.
    }
  }

 private:
  dbq::Connection& database() { return pipeline_->connection(); }

  // A batch that is out gets a moment, so that a stop leaves none in doubt.
  void tick(seconds grace) {
    if (token_.expired()) dismissed_ = std::min(dismissed_, Clock::now());
    if (Clock::now() - grace >= dismissed_) throw Leave{};
    if (!pipeline_ || Clock::now() < lease_due_) return;
    database().script("");
    lease_due_ = Clock::now() + seconds(1);
  }

  void pause(Clock::duration time) {
    for (const Clock::time_point until = Clock::now() + time; tick(seconds(0)), Clock::now() < until;)
      std::this_thread::sleep_until(std::min(until, Clock::now() + std::chrono::milliseconds(50)));
  }

  void serve() {
    std::optional<dbq::SenderChannelId> sender;
    while (!(sender = dbq::acquire_sender(database(), channel_.name, generation_))) pause(Socket::slice * 2);
    // A batch may take longer than the lease, and the database is not idle then.
    database().set_patience(seconds(60));
    const dbq::Ledger ledger = dbq::read_ledger(database(), *sender);
    const std::tm now = fmt::localtime(std::time(nullptr));
    dbq::set_sender_status(database(), *sender, "BINDING", "",
                           {{"CONNAME", channel_["CONNAME"]},
                            {"INSTANCE", senders_.monitor_},
                            {"CHSTADA", fmt::format("{:%F}", now)},
                            {"CHSTATI", fmt::format("{:%H.%M.%S}", now)},
                            {"messages", ledger.messages},
                            {"batches", ledger.batches},
                            {"SHORTRTS", channel_.number("SHORTRTY")},
                            {"LONGRTS", channel_.number("LONGRTY")}});
    try {
      while (true) retry(*sender, attempt(*sender));
    } catch (const Halt& halt) {
      dbq::halt_sender(database(), channel_.name, generation_, halt.what());
      log(event::channel_stopped, "channel {} has stopped: {}", channel_.name, halt.what());
    }
  }

  // Returns why it ended.
  std::string attempt(dbq::SenderChannelId sender) {
    const std::shared_ptr<const Config> config = senders_.config();
    if (config->policy->channels.contains(channel_.name)) channel_ = config->policy->channels.at(channel_.name);
    try {
      const dbq::Source source = dbq::open_transmission(database(), sender);
      Partner partner(*config, channel_, [this] { tick(seconds(failures_ < 0 ? 3 : 0)); });
      trace::Activity activity(senders_.tracer_, {{channel_.name, "", definitions::ApplicationClass::mca},
                                                  "MQAT_QMGR",
                                                  account_name(),
                                                  channel_.name,
                                                  channel_["CONNAME"]});
      activity.note(trace::Verb::open, source.name);
      send_batches({*pipeline_, sender, channel_, partner, activity, source, [this] { tick(seconds(0)); },
                    [this] { failures_ = -1; }});
    } catch (const Halt&) {
      throw;
    } catch (const Error& error) {
      if (error.reason() == Reason::unreachable || pipeline_->in_transaction()) throw;
      if (error.sqlstate() == sqlstate_of("no_transmission_queue") || error.sqlstate() == sqlstate_of("in_doubt"))
        throw Halt(error.what() + (error.hint().empty() ? "" : ". " + error.hint()));
      return error.what();
    } catch (const Json::exception& error) {
      return std::string("the partner's answer is unsound: ") + error.what();
    }
  }

  // A channel that was working tries again at once, and then has its short and its long retries.
  void retry(dbq::SenderChannelId sender, const std::string& cause) {
    dbq::close_transmission(database());
    const std::int64_t short_left = channel_.number("SHORTRTY") - std::max<std::int64_t>(0, failures_);
    const std::int64_t long_left = channel_.number("LONGRTY") + std::min<std::int64_t>(0, short_left);
    if (failures_ >= 0 && short_left <= 0 && long_left <= 0) throw Halt("it has used up its retries: " + cause);
    const seconds wait(failures_ < 0 ? 0 : channel_.number(short_left > 0 ? "SHORTTMR" : "LONGTMR"));
    dbq::set_sender_status(database(), sender, "RETRYING", cause,
                           {{"SHORTRTS", std::max<std::int64_t>(0, short_left)}, {"LONGRTS", long_left}});
    if (std::exchange(last_cause_, cause) != cause || failures_ < 0)
      log(event::channel_retrying, "channel {}: {}; trying again in {}", channel_.name, cause, wait);
    ++failures_;
    pause(std::max<Clock::duration>(wait, std::chrono::milliseconds(50)));
  }

  const SenderChannels& senders_;
  mqsc::Object channel_;
  const int generation_;
  const std::weak_ptr<void> token_;
  std::optional<dbq::Pipeline> pipeline_;
  Clock::time_point lease_due_;
  Clock::time_point dismissed_ = Clock::time_point::max();
  std::int64_t failures_ = 0;  // In a row; -1 while it works.
  std::string last_cause_;
};

std::shared_ptr<const Config> SenderChannels::config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

void SenderChannels::update(const std::shared_ptr<const Config>& config) {
  {
    const std::lock_guard lock(mutex_);
    config_ = config;
  }
  auto before = std::exchange(running_, {});
  for (const auto& [name, channel] : config->policy->channels) {
    const bool started = channel["CHLTYPE"] == "CLUSSDR" ? !channel.stopped : channel.started;
    // A name with +INSERTS+ is a template.
    if (ended_ || !channel.sends() || !started || channel.built_in || name.find('+') != std::string::npos) continue;
    std::shared_ptr<void>& token = running_[{name, channel.generation}] = before[{name, channel.generation}];
    if (token) continue;
    token = std::make_shared<int>();
    ++threads_;
    std::thread([this, its_channel = channel, weak = std::weak_ptr(token)] {
      Sender(*this, its_channel, weak).run();
      --threads_;
    }).detach();
  }
}

void SenderChannels::ping(const std::string& channel, std::function<void(const Json&)> done) {
  std::thread([config = config(), channel, done = std::move(done)] {
    try {
      const Partner partner(*config, config->policy->channels.at(channel), {});
      done({{"partner", partner.name()}, {"at", partner.details()["CONNAME"]}});
    } catch (const Refused& refused) {
      done({{"problem", refused.what()}, {"code", refused.code}});
    } catch (const std::exception& error) {
      done({{"problem", error.what()}, {"code", MqReason::channel_config_error}});
    }
  }).detach();
}

}  // namespace tpmon::gateway
