#include "monitor/gateway/remote/receiver_channel.hpp"

#include "base/log.hpp"
#include "dbq/mq/receiver_channels.hpp"
#include "monitor/gateway/clients/client.hpp"
#include "monitor/gateway/clients/put_link.hpp"
#include "monitor/gateway/limits.hpp"
#include "monitor/gateway/message.hpp"
#include "monitor/gateway/remote/protocol.hpp"

namespace tpmon::gateway {
namespace {

class Answers final : public Link {
 public:
  using Link::Link;

  void attach() override {
    accept();
    client_.tell_sender = [this](const std::string& message) {
      if (pn_link_credit(native_) <= 0) return client_.expel({MqReason::connection_broken, "it takes no answers"});
      pn_delivery_t* delivery = pn_delivery(native_, pn_dtag("", 0));
      pn_link_send(native_, message.data(), message.size());
      pn_link_advance(native_);
      pn_delivery_settle(delivery);
    };
  }
  void on_delivery(pn_delivery_t* /*delivery*/) override {}

 private:
  void on_end(const Ending& /*ending*/) override { client_.tell_sender = nullptr; }
};

class Requests final : public IncomingLink {
 public:
  using IncomingLink::IncomingLink;

  void attach() override {
    start();
    longest_message_ = std::exchange(longest_body_, limits::batch_bytes);
    pn_link_set_max_message_size(native_, limits::batch_bytes);
    const Seat& seat = client_.seat();
    flow_ = std::make_shared<dbq::Inflow>(
        dbq::Inflow{seat.channel.name, seat.applicant.queue_manager, seat.user, seat.by_qmgrmap});
  }

 private:
  void on_message(pn_delivery_t* delivery, std::string_view bytes,
                  const std::optional<Refusal>& too_long) override {
    answer(delivery, std::nullopt);
    if (client_.gateway.quiescing) return refuse({MqReason::q_mgr_quiescing, "the monitor is ending"});
    try {
      if (too_long) throw Error(Reason::usage, "a batch is too long");
      if (busy_) throw Error(Reason::usage, "it did not wait for its answer");
      const protocol::Decoded request = protocol::decode(bytes);
      const std::string ask = request.head.at("ask");
      if (ask == "greet") return greet(request.head);
      if (ask == "batch") return receive(request);
      if (ask == "queues") return advertise(request.head);
      throw Error(Reason::usage, "it asks for what this tpmon does not know");
    } catch (const std::exception& error) {
      client_.expel({MqReason::connection_broken, std::string("a sender's request is unsound: ") + error.what()});
    }
  }

  // `work` runs on a database thread, and `reply` makes the answer of its result on this one.
  template <class Work, class Reply>
  void serve(Work work, const Reply& reply, bool is_large = false) {
    busy_ = true;
    const auto result = std::make_shared<std::invoke_result_t<Work, dbq::Connection&>>();
    client_.call({[result, work = std::move(work)](dbq::Connection& connection) { *result = work(connection); },
                  [this, weak = weak_from_this(), result, reply](const std::optional<Error>& failure) {
                    if (weak.expired() || stage_ != Stage::open) return;
                    busy_ = false;
                    if (failure) return refuse(refusal_for(*failure));
                    if (client_.tell_sender) client_.tell_sender(reply(*result));
                  },
                  is_large});
  }

  void log(std::string_view id, const std::string& text) {
    client_.gateway.refusals.log(id, fmt::format("channel {} from {}: {}", flow_->channel, flow_->partner, text));
  }

  void greet(const Json& head) {
    const dbq::Greeting greeting{head.at("batch"), head.at("pending"), head.at("messages"), head.at("reset")};
    longest_message_ = std::min(longest_message_, head.at("longest").get<std::size_t>());
    serve([flow = flow_, greeting](dbq::Connection& connection) { return dbq::greet(connection, *flow, greeting); },
          [this, sent = greeting.messages](const dbq::Welcome& welcome) {
            greeted_ = welcome.agreed;
            if (!welcome.agreed) {
              log(event::channel_stopped,
                  fmt::format("AMQ9526: the ends disagree: it has sent {} messages, and this end has received {}",
                              sent, welcome.messages));
            }
            return protocol::encode({{"agreed", welcome.agreed},
                                     {"taken", welcome.taken},
                                     {"messages", welcome.messages},
                                     {"identity", welcome.identity},
                                     {"batch_size", client_.seat().channel.number("BATCHSZ")}});
          });
  }

  void receive(const protocol::Decoded& request) {
    const mqsc::Object& channel = client_.seat().channel;
    if (!greeted_ || request.rest.size() % 2 == 0 || std::ssize(request.rest) / 2 > channel.number("BATCHSZ"))
      throw Error(Reason::usage, "a batch is not as agreed");
    const auto batch = std::make_shared<dbq::Batch>();
    batch->id = request.head.at("batch");
    batch->headers = request.rest[0];
    batch->longest = longest_message_;
    batch->use_dead_queue = channel["USEDLQ"] == "YES";
    if (channel.number("MRRTY") == 0) batch->spent = 0;
    if (retries_ > 0 && retries_ >= channel.number("MRRTY")) batch->spent = refused_;
    for (std::size_t i = 1; i < request.rest.size(); i += 2) {
      batch->bodies.add(request.rest[i]);
      batch->envelopes.add(request.rest[i + 1]);
      // Whatever is stored must be fit to send to a client.
      if (!request.rest[i + 1].empty()) decode_message(request.rest[i + 1]);
    }
    serve([flow = flow_,
           batch](dbq::Connection& connection) { return dbq::receive_batch(connection, *flow, *batch); },
          [this, batch, bodies = traced_bodies(request)](const dbq::Taken& taken) {
            trace(*batch, bodies, taken);
            return protocol::encode(answer_for(taken));
          },
          true);
  }

  struct TracedBody {
    std::size_t length;
    std::string contents;
  };

  [[nodiscard]] std::vector<TracedBody> traced_bodies(const protocol::Decoded& request) const {
    std::vector<TracedBody> bodies;
    for (std::size_t i = 1; i < request.rest.size() && client_.activity().on(); i += 2)
      bodies.push_back(
          {request.rest[i].size(), std::string(client_.activity().wants_contents() ? request.rest[i] : "")});
    return bodies;
  }

  void trace(const dbq::Batch& batch, const std::vector<TracedBody>& bodies, const dbq::Taken& taken) {
    if (bodies.empty()) return;
    // The partner wrote these, and the database has looked only at those that it took.
    // Json keeps its keys in order, at a cost that is quadratic in their number.
    const auto headers = nlohmann::json::parse(batch.headers, nullptr, false);
    const auto note = [&](std::size_t place, const std::optional<Refusal>& refusal) {
      if (!headers.is_array() || place >= std::min(headers.size(), bodies.size())) return;
      const auto text = [&header = headers[place]](const char* name) {
        return header.contains(name) && header[name].is_string()
                   ? std::string_view(header[name].get_ref<const std::string&>())
                   : "";
      };
      client_.activity().note(trace::Verb::put, text("destination"), refusal,
                              {.length = bodies[place].length,
                               .body = bodies[place].contents,
                               .key = text("key"),
                               .dedup = text("dedup"),
                               .correlation_id = text("correlation_id"),
                               .reply_to = text("reply_to"),
                               .sender = text("sender")});
    };
    for (int place = 0; place < taken.messages; ++place) note(place, std::nullopt);
    if (!taken.cause.empty()) note(taken.messages, Refusal{static_cast<MqReason>(taken.reason), taken.cause});
    client_.activity().note(trace::Verb::cmit);
  }

  Json answer_for(const dbq::Taken& taken) {
    client_.messages += taken.messages;
    if (taken.dead > 0)
      log(event::dead_letter,
          fmt::format("AMQ9544: {} of a batch went to the DEADQ; tpmon dead list says why", taken.dead));
    Json answer{{"taken", taken.messages}};
    retries_ = !taken.waits ? 0 : taken.refused == refused_ ? retries_ + 1 : 1;
    refused_ = taken.refused;
    if (taken.cause.empty()) return answer;
    const std::string cause = Refusal{static_cast<MqReason>(taken.reason), taken.cause}.describe().substr(0, 1000);
    answer["cause"] = cause;
    if (taken.waits) {
      answer["wait_ms"] = client_.seat().channel.number("MRTMR");
    } else {
      log(event::channel_stopped, "AMQ9511: a message cannot be put, so its sender stops: " + cause);
    }
    return answer;
  }

  void advertise(const Json& head) {
    serve([flow = flow_, clusters = Json(head.at("clusters").get<std::vector<std::string>>()),
           known = head.at("known").get<std::string>()](
              dbq::Connection& connection) { return dbq::advertise(connection, flow->channel, clusters, known); },
          [](const dbq::Adverts& adverts) {
            std::string message = protocol::encode({{"revision", adverts.revision}, {"shared", adverts.shared}});
            if (!adverts.queues.empty()) append_section(message, Section::Kind::data, false, adverts.queues);
            return message;
          });
  }

  std::shared_ptr<dbq::Inflow> flow_;  // Only its calls use its fence.
  std::size_t longest_message_ = 0;
  bool greeted_ = false;
  bool busy_ = false;
  dbq::Seq refused_ = 0;
  std::int64_t retries_ = 0;  // That the refused message has been granted.
};

}  // namespace

std::shared_ptr<Link> make_receiver_link(Client& client, pn_link_t* native) {
  if (pn_link_is_sender(native)) return std::make_shared<Answers>(client, native);
  return std::make_shared<Requests>(client, native);
}

}  // namespace tpmon::gateway
