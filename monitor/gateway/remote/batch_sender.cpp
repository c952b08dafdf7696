#include "monitor/gateway/remote/batch_sender.hpp"

#include <cstring>

#include "base/log.hpp"
#include "dbq/mq/channel_calls.hpp"
#include "dbq/queue/wakeups.hpp"
#include "monitor/gateway/limits.hpp"

namespace tpmon::gateway {
namespace {

using std::chrono::milliseconds;

// At most what it adds to a batch. JSON may need six bytes for one.
std::size_t room_for(const dbq::Message& message) {
  std::size_t bytes = message.body.size() + message.envelope.size() + 400;
  for (const char* text : {message.key, message.dedup, message.correlation_id, message.reply_to, message.job,
                           message.sender, message.properties})
    bytes += text == nullptr ? 0 : 6 * std::strlen(text);
  return bytes;
}

class BatchSender : SenderContext {
 public:
  explicit BatchSender(const SenderContext& context) : SenderContext(context) {}

  [[noreturn]] void run() {
    agree();
    learn();
    set_status("RUNNING", "");
    log(event::channel_running, "channel {} is sending to {} at {}", channel.name, partner.name(),
        partner.details()["CONNAME"].get<std::string>());
    for (bool worked = false;;) {
      between_batches();
      learn();
      const Step step = send_batch();
      if (step != Step::again) on_progress();
      worked = worked || step == Step::sent;
      if (step == Step::empty) await_put(std::exchange(worked, false));
      if (step == Step::stopped) rest(Socket::slice);
      if (step == Step::sent) hear();
    }
  }

 private:
  enum class Step { sent, again, empty, stopped };

  dbq::Connection& database() { return pipeline.connection(); }

  void set_status(const char* status, const std::string& reason) {
    Json details = partner.details();
    details["BATCHSZ"] = batch_size_;
    dbq::set_sender_status(database(), sender, status, reason, details);
  }

  void agree() {
    const dbq::Ledger ledger = dbq::read_ledger(database(), sender);
    const auto longest = static_cast<std::size_t>(channel.number("MAXMSGL"));
    const Json answer = partner
                            .ask(protocol::encode({{"ask", "greet"},
                                                   {"batch", ledger.batch},
                                                   {"pending", ledger.pending},
                                                   {"messages", ledger.messages},
                                                   {"reset", ledger.reset},
                                                   {"longest", longest == 0 ? dbq::longest_body_bytes : longest}}))
                            .head;
    const std::string remedy =
        fmt::format("Once the queues are in order, run {}RESET CHANNEL({}) and start it",
                    ledger.pending.empty() ? "" : "RESOLVE CHANNEL for the batch in doubt, then ", channel.name);
    const bool has_history = !ledger.batch.empty() || !ledger.pending.empty();
    const bool agreed = answer.at("agreed");
    if (!ledger.reset && has_history && answer.at("identity") != ledger.partner_identity &&
        (!agreed || !ledger.pending.empty())) {
      throw Halt(fmt::format(
          "AMQ9507: the queue manager {} that answered is not the {} to which this channel has sent. {}",
          partner.name(), ledger.partner, remedy));
    }
    if (!agreed) {
      const std::int64_t received = answer.at("messages");
      const std::string cause =
          received < ledger.messages
              ? fmt::format("{} was probably restored from an older backup, and has lost the last {}",
                            partner.name(), ledger.messages - received)
          : received > ledger.messages
              ? fmt::format(
                    "this queue manager was probably restored from an older backup, and could send {} again",
                    received - ledger.messages)
              : "they are not the same messages: one end was probably restored, or has a copy that sends too";
      throw Halt(fmt::format("AMQ9526: this end has sent {} messages, and {} has received {}: {}. {}",
                             ledger.messages, partner.name(), received, cause, remedy));
    }
    dbq::record_agreement(database(), sender, partner.name(), answer.at("identity"), answer.at("taken"));
    most_ = batch_size_ =
        std::clamp(answer.at("batch_size").get<int>(), 1, static_cast<int>(channel.number("BATCHSZ")));
  }

  void learn() {
    if (channel["CHLTYPE"] != "CLUSSDR" || Clock::now() < learn_due_) return;
    const Json clusters = dbq::clusters_of(database(), channel.name);
    const protocol::Decoded answer =
        partner.ask(protocol::encode({{"ask", "queues"}, {"clusters", clusters}, {"known", known_}}));
    if (!answer.rest.empty()) dbq::learn_cluster_queues(database(), sender, answer.rest[0]);
    if (!answer.head.at("shared").get<bool>()) {
      throw Refused(MqReason::channel_config_error, fmt::format("at {}, the channel is in none of the clusters {}",
                                                                partner.name(), to_text(clusters)));
    }
    known_ = answer.head.at("revision");
    learn_due_ = Clock::now() + std::chrono::seconds(1);
  }

  Step send_batch() {
    if (!state_ || state_->stopped) state_ = dbq::source_state(database(), source.id);
    if (state_->deleted) throw Halt("its transmission queue " + source.name + " has been deleted");
    if (state_->stopped) return Step::stopped;
    source.revision = state_->revision;
    if (const dbq::ReadState state = reader_.read(most_); state != dbq::ReadState::ready) {
      reader_.roll_back();
      state_.reset();
      if (state == dbq::ReadState::taken) rest(milliseconds(20));
      return Step::again;
    }

    const std::size_t limit = channel.number("BATCHLIM") == 0 ? SIZE_MAX : channel.number("BATCHLIM") * 1024;
    std::vector<dbq::Message> batch;
    std::size_t passed = 0;
    std::size_t bytes = 0;
    std::size_t room = 0;
    for (const dbq::Message& message : reader_.messages()) {
      room += room_for(message);
      if (!batch.empty() && (bytes >= limit || room > limits::batch_bytes / 2)) break;
      ++passed;
      bytes += message.body.size();
      if (!message.expired) batch.push_back(message);
    }
    if (batch.empty()) {
      reader_.pass(passed);
      return passed == 0 && reader_.reached_tail() ? Step::empty : Step::again;
    }

    const dbq::Consignment consignment = dbq::consign(reader_, sender, batch, passed);
    std::string request = protocol::encode({{"ask", "batch"}, {"batch", consignment.batch}});
    request.reserve(room);
    append_section(request, Section::Kind::data, false, consignment.headers);
    for (const dbq::Message& message : batch) {
      if (activity.on()) activity.note(trace::Verb::get, source.name, {}, trace::TracedMessage::of(message));
      for (const std::string_view part : {message.body, message.envelope})
        append_section(request, Section::Kind::data, false, part);
    }
    conclude(partner.ask(request).head, batch);
    return Step::sent;
  }

  void conclude(const Json& answer, const std::vector<dbq::Message>& batch) {
    const int taken = std::clamp(answer.at("taken").get<int>(), 0, static_cast<int>(batch.size()));
    dbq::settle(database(), sender, taken);
    if (taken > 0) activity.note(trace::Verb::cmit);
    if (std::cmp_equal(taken, batch.size())) {
      most_ = std::min(batch_size_, 2 * most_);
      if (!std::exchange(paused_for_, "").empty()) set_status("RUNNING", "");
      return;
    }
    // The floor has passed the rest. A small batch keeps each further try cheap.
    floor_.reset();
    most_ = std::clamp(2 * taken, 1, batch_size_);
    const std::string cause = fmt::format("{} refuses message {} of {} with {}", partner.name(), batch[taken].seq,
                                          source.name, answer.at("cause").get<std::string>());
    activity.note_rollback(source.name, cause, batch[taken].seq);
    if (!answer.contains("wait_ms")) throw Halt("AMQ9527: " + cause);
    if (std::exchange(paused_for_, cause) != cause) set_status("PAUSED", cause);
    rest(milliseconds(answer["wait_ms"].get<int>()));
  }

  void rest(milliseconds time) {
    for (const Clock::time_point until = Clock::now() + time; Clock::now() < until; hear()) {
      between_batches();
      partner.idle(-1, until);
    }
  }

  // Whether there is news for this queue. Any statement may have brought some that the socket no longer shows.
  bool hear() {
    database();
    bool ours = false;
    for (auto news = wakeups_.news(); news.catalog_changed || !news.put_to.empty(); news = wakeups_.news()) {
      wakeups_.rouse(news.put_to);
      ours = ours || news.catalog_changed || std::ranges::count(news.put_to, source.id) > 0;
    }
    return ours;
  }

  // For a second at most, which backs up the notifications.
  void await_put(bool worked) {
    if (!std::exchange(paused_for_, "").empty()) set_status("RUNNING", "");
    database();
    wakeups_.found_empty(source.id, worked, floor_->clear_through());
    for (const Clock::time_point until = Clock::now() + std::chrono::seconds(1); Clock::now() < until;) {
      between_batches();
      if (!wakeups_.poll([](dbq::QueueId) { return true; }).empty() || hear()) return;
      partner.idle(database().socket(), std::min(until, wakeups_.next_poll()));
    }
    wakeups_.check_borrowed_flags();
  }

  dbq::Wakeups wakeups_{database()};
  std::optional<dbq::ScanFloor> floor_;
  dbq::QueueReader reader_{pipeline, source, floor_};
  std::optional<dbq::SourceState> state_;
  int batch_size_ = 1;
  int most_ = 1;
  std::string paused_for_;
  std::string known_;  // The partner's revision of its cluster queues.
  Clock::time_point learn_due_;
};

}  // namespace

void send_batches(const SenderContext& context) {
  BatchSender(context).run();
}

}  // namespace tpmon::gateway
