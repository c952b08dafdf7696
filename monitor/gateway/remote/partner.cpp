#include "monitor/gateway/remote/partner.hpp"

namespace tpmon::gateway {

Partner::Partner(const Config& config, const mqsc::Object& channel, const net::Task& meanwhile) {
  Refused failure(MqReason::channel_config_error, "it has no CONNAME");
  std::string causes;
  for (const Endpoint& endpoint : parse_conname(channel["CONNAME"])) {
    try {
      dial(config, channel,
           {endpoint, channel["LOCLADDR"].substr(0, channel["LOCLADDR"].find('(')), {}, meanwhile});
      return;
    } catch (const Refused& refused) {
      causes += (causes.empty() ? "" : "; ") + endpoint.text() + ": " + refused.what();
      failure = Refused::described(refused.code, causes);
    }
  }
  throw failure;
}

void Partner::dial(const Config& config, const mqsc::Object& channel, Dialling dialling) {
  details_ = {{"CONNAME", dialling.endpoint.text()},
              {"HBINT", channel.number("HBINT")},
              {"SECPROT", "NONE"},
              {"SSLCIPH", ""},
              {"SSLPEER", ""},
              {"SSLCERTI", ""}};
  if (security::has_tls(channel)) {
    dialling.new_tls = [&, host = dialling.endpoint.host] {
      try {
        if (!config.keys) throw Error(Reason::refused, config.keys_problem);
        return security::new_sender_tls(*config.policy, *config.keys, channel, host);
      } catch (const Error& error) {
        throw Refused(MqReason::ssl_initialization_error, error.what());
      }
    };
  }
  amqp_.emplace(std::move(dialling));
  if (amqp_->tls() != nullptr) {
    const security::TlsFacts tls = security::facts_of(amqp_->tls());
    const std::string subject = printable(tls.subject ? tls.subject->text() : "");
    if (!tls.subject ||
        (!channel["SSLPEER"].empty() && !security::PeerPattern(channel["SSLPEER"]).matches(*tls.subject)))
      throw Refused(MqReason::ssl_peer_name_mismatch,
                    "its certificate, for '" + subject + "', does not match the channel's SSLPEER");
    details_.update({{"SECPROT", tls.protocol},
                     {"SSLCIPH", tls.cipher_spec},
                     {"SSLPEER", subject},
                     {"SSLCERTI", printable(tls.issuer->text())}});
  }
  const std::string& own_name = config.policy->manager_name;
  amqp_->open({channel.name,
               own_name,
               {{protocol::queue_manager, own_name}, {protocol::channel_type, channel["CHLTYPE"]}},
               std::chrono::seconds(channel.number("HBINT"))});
  name_ = or_empty(pn_connection_remote_container(amqp_->connection()));
  if (text_at(pn_connection_remote_properties(amqp_->connection()), "product") != "tpmon" ||
      !is_manager_name(name_))
    throw Refused(MqReason::channel_config_error, "it is not a tpmon queue manager");
  answers_ = pn_receiver(amqp_->session(), "answers");
  requests_ = pn_sender(amqp_->session(), "requests");
  pn_terminus_set_address(pn_link_source(answers_), "answers");
  pn_terminus_set_address(pn_link_target(requests_), "requests");
  pn_link_set_snd_settle_mode(requests_, PN_SND_SETTLED);
  for (pn_link_t* link : {answers_, requests_}) amqp_->attach(link);
}

protocol::Decoded Partner::ask(const std::string& request) {
  // The credit must arrive before the request.
  if (pn_link_credit(answers_) < 2) {
    pn_link_flow(answers_, 1000);
    amqp_->idle(-1, Clock::now());
  }
  pn_delivery_settle(amqp_->send(requests_, request));
  amqp_->await([&] {
    auto answer = AmqpConnection::take(answers_);
    if (!answer) AmqpConnection::check(requests_);
    if (!answer) return false;
    answer_ = std::move(answer->first);
    pn_delivery_settle(answer->second);
    return true;
  });
  return protocol::decode(answer_);
}

void Partner::idle(int other, Clock::time_point until) {
  amqp_->idle(other, until);
  AmqpConnection::check(requests_);
}

}  // namespace tpmon::gateway
