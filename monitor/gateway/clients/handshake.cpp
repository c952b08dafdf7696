#include "monitor/gateway/clients/handshake.hpp"

#include "base/log.hpp"
#include "monitor/admin/policy.hpp"
#include "monitor/gateway/remote/protocol.hpp"

namespace tpmon::gateway {
namespace {

// The same for every cause, so that a stranger learns nothing of the users or the records.
const Refusal not_authorized{MqReason::not_authorized, "the connection is refused; the monitor's log says why"};

class Handshake : public std::enable_shared_from_this<Handshake> {
 public:
  Handshake(GatewayState& gateway, Arrival arrival, std::function<void(std::variant<Seat, Refusal>)> done)
      : gateway_(gateway), arrival_(std::move(arrival)), done_(std::move(done)) {}

  // By way of the control thread, so that no change committed before now is missed.
  void begin() {
    gateway_.follower.submit([self = shared_from_this()](dbq::Connection&) {
      self->gateway_.loop.post([self] { self->check_channel(); });
    });
  }

 private:
  void refuse(const Refusal& told, const char* step, const std::string& why) {
    gateway_.refusals.log(event::refused,
                          fmt::format("refused {} with {}: step {} refuses: {}", arrival_.applicant.describe(),
                                      static_cast<int>(told.reason), step, why));
    done_(told);
  }
  void refuse(const Refusal& refusal, const char* step) { refuse(refusal, step, refusal.text); }

  void check_channel() {
    policy_ = gateway_.config->policy;
    const std::string& name = arrival_.applicant.channel;
    const auto found = policy_->channels.find(name);
    if (found == policy_->channels.end()) return judge();
    const mqsc::Object& channel = found->second;
    if (channel["CHLTYPE"] != arrival_.channel_type) {
      return refuse(
          {MqReason::channel_config_error, fmt::format("channel {} has CHLTYPE({}), and this connection needs {}",
                                                       name, channel["CHLTYPE"], arrival_.channel_type)},
          "channel");
    }
    const std::string& partner = arrival_.applicant.queue_manager;
    if (channel.receives() && (!is_manager_name(partner) || partner == policy_->manager_name)) {
      return refuse({MqReason::channel_config_error,
                     fmt::format("the sender's queue manager needs a name of its own, not '{}'", partner)},
                    "channel");
    }
    if (const auto refusal = security::check_tls(*policy_, channel, arrival_.tls)) return refuse(*refusal, "TLS");
    // One that is refused whoever it is gets no chance to try a password.
    const security::Verdict so_far = security::admit(*policy_, arrival_.applicant);
    if (!so_far.admitted() && so_far.findings.back().step <= security::Finding::Step::channel) return judge();
    check_password();
  }

  void check_password() {
    if (!arrival_.login || !policy_->checks_passwords() || !arrival_.applicant.queue_manager.empty())
      return judge();
    if (!arrival_.tls && !arrival_.applicant.address.is_loopback())
      return refuse({MqReason::not_authorized, "a password from another host needs TLS"}, "password");
    const std::string user = arrival_.login->user.substr(0, security::longest_user_name + 1);
    const auto account = policy_->accounts.find(user);
    const std::string hash = account == policy_->accounts.end() ? "" : account->second.password;
    const std::string wrong = arrival_.login->password.empty() ? "an empty" : "a wrong";
    gateway_.passwords.check(
        {user, std::move(arrival_.login->password), hash, arrival_.applicant.address.text, arrival_.deadline,
         [self = shared_from_this(), user, wrong, known = !hash.empty()](net::Passwords::Verdict verdict) {
           if (verdict == net::Passwords::Verdict::right) {
             self->arrival_.applicant.password_user = user;
             return self->judge();
           }
           // An unknown name may be a password typed in the wrong place.
           const std::string whose =
               known ? "user '" + user + "'" : "a user that does not exist or has no password";
           self->refuse(not_authorized, "password",
                        verdict == net::Passwords::Verdict::wrong
                            ? "AMQ5534: " + wrong + " password for " + whose
                            : "too many wrong passwords; that for " + whose + " was not looked at");
         }});
  }

  void judge() {
    security::Verdict verdict = security::admit(*policy_, arrival_.applicant);
    // The listener has reported those.
    std::erase_if(verdict.findings, [](const security::Finding& each) {
      return each.step == security::Finding::Step::blocked_address &&
             each.outcome == security::Finding::Outcome::warned;
    });
    if (!verdict.admitted() && !arrival_.tls && arrival_.applicant.queue_manager.empty() &&
        !arrival_.applicant.address.is_loopback() && verdict.findings.back().id == std::string_view("AMQ5540"))
      verdict.findings.back().text += " (a client on another host is asked for a password only over TLS)";
    gateway_.refusals.record(*policy_, arrival_.applicant, verdict);
    if (!verdict.admitted()) return done_(told(verdict.findings.back()));
    by_qmgrmap_ = std::ranges::any_of(verdict.findings, [](const security::Finding& each) {
      return each.outcome == security::Finding::Outcome::passed && each.rule != nullptr &&
             each.rule->type == "QMGRMAP";
    });
    gateway_.follower.submit([self = shared_from_this(), user = verdict.user](dbq::Connection& connection) {
      self->gateway_.loop.post([self, user, why_not = admin::check_connect(connection, user)] {
        if (why_not) return self->refuse(not_authorized, "authority", "AMQ8077: " + *why_not);
        const security::Applicant& applicant = self->arrival_.applicant;
        self->done_(Seat{user, applicant, self->policy_->channels.at(applicant.channel), self->policy_->manager,
                         self->by_qmgrmap_});
      });
    });
  }

  [[nodiscard]] Refusal told(const security::Finding& finding) const {
    const bool is_sender = !arrival_.applicant.queue_manager.empty();
    if (finding.reason == MqReason::channel_not_available ||
        (is_sender && finding.reason == MqReason::unknown_channel_name))
      return {finding.reason, finding.text};
    if (finding.reason != MqReason::unknown_channel_name) return {finding.reason, not_authorized.text};
    return {finding.reason, finding.text +
                                "; give the channel's name as the hostname of the open frame, which clients "
                                "call the virtual host"};
  }

  GatewayState& gateway_;
  Arrival arrival_;
  bool by_qmgrmap_ = false;
  std::function<void(std::variant<Seat, Refusal>)> done_;
  std::shared_ptr<const security::Policy> policy_;
};

}  // namespace

void enter(GatewayState& gateway, Arrival arrival, std::function<void(std::variant<Seat, Refusal>)> done) {
  std::make_shared<Handshake>(gateway, std::move(arrival), std::move(done))->begin();
}

std::optional<Refusal> review(const security::Policy& policy, const Seat& seat) {
  const auto channel = policy.channels.find(seat.channel.name);
  if (channel == policy.channels.end() || channel->second.generation != seat.channel.generation)
    return Refusal{MqReason::channel_not_available,
                   "channel " + seat.channel.name + " has been stopped or deleted"};
  const std::string& user = seat.applicant.password_user;
  if (!user.empty() && !policy.accounts.contains(user))
    return Refusal{MqReason::not_authorized, "user " + user + " has been removed"};
  return std::nullopt;
}

}  // namespace tpmon::gateway
