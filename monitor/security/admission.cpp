#include "monitor/security/admission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/text.hpp"
#include "monitor/security/generic_name.hpp"

namespace tpmon::security {
namespace {

using Outcome = Finding::Outcome;
using Step = Finding::Step;

bool maps(const Rule& rule, const Applicant& applicant, bool is_client) {
  if (rule.is_list() || !matches_generic(rule.profile, applicant.channel)) return false;
  if (!rule.addresses.empty() && !rule.addresses[0].matches(applicant.address)) return false;
  if (rule.type == "USERMAP") return is_client && rule["CLNTUSER"] == applicant.client_user();
  if (rule.type == "QMGRMAP") return !is_client && matches_generic(rule["QMNAME"], applicant.queue_manager);
  return (!rule.peer || (applicant.subject && rule.peer->matches(*applicant.subject))) &&
         (!rule.issuer || (applicant.issuer && rule.issuer->matches(*applicant.issuer)));
}

// The channel profile counts first, then the type, then what the type matches, then the address.
auto precedence(const Rule& rule) {
  const int type = rule.type == "SSLPEERMAP" ? 2 : rule.type == "ADDRESSMAP" ? 0 : 1;
  using Rank = std::vector<int>;
  return std::tuple(generic_rank(rule.profile), type, rule.peer ? rule.peer->rank() : generic_rank(rule["QMNAME"]),
                    rule.issuer ? rule.issuer->rank() : Rank{},
                    rule.addresses.empty() ? Rank{} : rule.addresses[0].rank(), rule.warns(),
                    // Where nothing else decides, the one that refuses wins.
                    rule["USERSRC"] == "NOACCESS");
}

class Judge {
 public:
  Judge(const Policy& policy, const Applicant& applicant) : policy_(policy), applicant_(applicant) {}

  Verdict run() {
    verdict_ = screen(policy_, applicant_.address);
    for (const auto step :
         {&Judge::find_channel, &Judge::choose_user, &Judge::check_password, &Judge::block_user}) {
      if (verdict_.admitted()) (this->*step)();
    }
    return std::move(verdict_);
  }

 private:
  void add(Step step, Outcome outcome, const char* id, std::string text, const Rule* rule = nullptr,
           MqReason reason = MqReason::not_authorized) {
    verdict_.findings.push_back({step, outcome, id, std::move(text), rule, reason});
  }

  template <class Applies>
  [[nodiscard]] const Rule* best(Applies applies) const {
    const Rule* found = nullptr;
    if (policy_.manager["CHLAUTH"] == "DISABLED") return found;
    for (const Rule& rule : policy_.rules) {
      if (applies(rule) && (found == nullptr || precedence(*found) < precedence(rule))) found = &rule;
    }
    return found;
  }

  void find_channel() {
    const auto found = policy_.channels.find(applicant_.channel);
    if (found == policy_.channels.end()) {
      const std::string upper = upper_case(applicant_.channel);
      return add(Step::channel, Outcome::refused, "AMQ9519",
                 fmt::format("channel '{}' is not defined{}", applicant_.channel,
                             policy_.channels.contains(upper) ? "; " + upper + " differs in case" : ""),
                 nullptr, MqReason::unknown_channel_name);
    }
    channel_ = &found->second;
    if (channel_->stopped) {
      return add(Step::channel, Outcome::refused, "AMQ9533", "channel " + channel_->name + " is stopped", nullptr,
                 MqReason::channel_not_available);
    }
    const std::string& wanted = (*channel_)["SSLPEER"];
    if (wanted.empty() || (applicant_.subject && PeerPattern(wanted).matches(*applicant_.subject))) return;
    add(Step::channel, Outcome::refused, "AMQ9636",
        fmt::format("the channel's SSLPEER('{}') does not match {}", wanted,
                    applicant_.subject ? "the certificate's name" : "a client with no certificate"),
        nullptr, MqReason::ssl_peer_name_mismatch);
  }

  void choose_user() {
    const auto applies = [&](const Rule& rule) { return maps(rule, applicant_, channel_->serves_clients()); };
    mapping_ = best(applies);
    if (mapping_ != nullptr && mapping_->warns()) {
      add(Step::mapping, Outcome::warned, "AMQ9787", "the best matching record would refuse it, but only warns",
          mapping_);
      mapping_ = best([&](const Rule& rule) { return !rule.warns() && applies(rule); });
    }
    const std::string source = mapping_ == nullptr ? "CHANNEL" : (*mapping_)["USERSRC"];
    if (source == "NOACCESS")
      return add(Step::mapping, Outcome::refused, "AMQ9777", "the best matching record gives no access", mapping_);

    const bool adopted = !applicant_.password_user.empty() && policy_.authentication &&
                         (*policy_.authentication)["ADOPTCTX"] == "YES";
    const char* origin = "the client's authenticated name";
    verdict_.user = applicant_.client_user();
    if (source == "MAP") {
      std::tie(verdict_.user, origin) = std::pair((*mapping_)["MCAUSER"], "the record's");
    } else if (!adopted && !(*channel_)["MCAUSER"].empty()) {
      std::tie(verdict_.user, origin) = std::pair((*channel_)["MCAUSER"], "the channel's");
    }
    const std::string match = mapping_ != nullptr                        ? "a record matches"
                              : policy_.manager["CHLAUTH"] == "DISABLED" ? "CHLAUTH is disabled"
                                                                         : "no mapping record matches";
    if (!verdict_.user.empty()) {
      add(Step::mapping, Outcome::passed, "AMQ9783",
          fmt::format("{}; MCAUSER('{}') is {}", match, verdict_.user, origin), mapping_);
    } else {
      add(Step::mapping, Outcome::refused, "AMQ5540",
          match + ", and there is no identity: no checked password, no certificate and no MCAUSER", mapping_);
    }
  }

  void check_password() {
    if (!channel_->serves_clients()) return;
    const auto demands = [&](const std::string& level) {
      return level == "REQUIRED" || (level == "REQDADM" && policy_.is_privileged(verdict_.user));
    };
    const bool by_record = mapping_ != nullptr && demands((*mapping_)["CHCKCLNT"]);
    if (by_record && !policy_.checks_passwords()) {
      return add(Step::password, Outcome::refused, "AMQ9793",
                 "the record demands a password, but the queue manager's CONNAUTH checks none", mapping_);
    }
    if (!applicant_.password_user.empty()) return;
    if (by_record) {
      add(Step::password, Outcome::refused, "AMQ5541", "the record demands a password, and none was given",
          mapping_);
    } else if (policy_.authentication && demands((*policy_.authentication)["CHCKCLNT"])) {
      add(Step::password, Outcome::refused, "AMQ5541",
          fmt::format("AUTHINFO({}) CHCKCLNT({}) demands a password for user '{}', and none was given",
                      policy_.authentication->name, (*policy_.authentication)["CHCKCLNT"], verdict_.user));
    }
  }

  // Lists do not add up: that of the most specific profile stands alone.
  void block_user() {
    if (!channel_->serves_clients()) return;
    const auto applies = [&](const Rule& rule) {
      return rule.type == "BLOCKUSER" && matches_generic(rule.profile, applicant_.channel);
    };
    const auto test = [&](const Rule* list) {
      if (list == nullptr) return;
      for (const std::string& entry : list->entries()) {
        const bool privileged = entry == "*MQADMIN" && policy_.is_privileged(verdict_.user);
        if (!privileged && entry != verdict_.user) continue;
        return add(Step::blocked_user, list->warns() ? Outcome::warned : Outcome::refused,
                   list->warns() ? "AMQ9785" : "AMQ9776",
                   fmt::format("MCAUSER('{}') is {}on the record's list", verdict_.user,
                               privileged ? "in group mqm, and *MQADMIN is " : ""),
                   list);
      }
    };
    if (const Rule* first = best(applies); first != nullptr && first->warns()) test(first);
    test(best([&](const Rule& rule) { return !rule.warns() && applies(rule); }));
  }

  const Policy& policy_;
  const Applicant& applicant_;
  Verdict verdict_;
  const mqsc::Object* channel_ = nullptr;
  const Rule* mapping_ = nullptr;
};

}  // namespace

bool Policy::is_privileged(const std::string& user) const {
  const auto account = accounts.find(user);
  return user == "mqm" || (account != accounts.end() && std::ranges::count(account->second.groups, "mqm") > 0);
}

std::string Applicant::client_user() const {
  if (!password_user.empty() || !subject) return password_user;
  const std::vector<std::string> names = subject->values("CN");
  return names.size() == 1 && is_user_name(names[0]) ? names[0] : "";
}

std::string Applicant::describe() const {
  std::string text = fmt::format("CHANNEL('{}') ADDRESS('{}') ", channel, address.text);
  text += queue_manager.empty() ? fmt::format("CLNTUSER('{}')", client_user())
                                : fmt::format("QMNAME('{}')", queue_manager);
  if (subject) text += fmt::format(" SSLPEER('{}')", subject->text());
  if (issuer) text += fmt::format(" SSLCERTI('{}')", issuer->text());
  return text;
}

std::string Finding::describe() const {
  constexpr std::array steps{"BLOCKADDR", "channel", "mapping", "password", "BLOCKUSER"};
  constexpr std::array outcomes{"passes", "warns", "refuses"};
  // A list may be long, and its entry that matched is in the text.
  const std::string record = rule == nullptr ? "" : rule->describe().substr(0, 600);
  return fmt::format("step {} {} ({}): {}{}{}", steps.at(static_cast<std::size_t>(step)),
                     outcomes.at(static_cast<std::size_t>(outcome)), id, text,
                     record.empty() ? "" : "; the record is ", record);
}

Verdict screen(const Policy& policy, const Address& address) {
  Verdict verdict;
  if (policy.manager["CHLAUTH"] == "DISABLED") return verdict;
  for (const Rule& rule : policy.rules) {
    if (rule.type != "BLOCKADDR") continue;
    const auto entry =
        std::ranges::find_if(rule.addresses, [&](const auto& each) { return each.matches(address); });
    if (entry == rule.addresses.end()) continue;
    verdict.findings.push_back({Step::blocked_address, rule.warns() ? Outcome::warned : Outcome::refused,
                                rule.warns() ? "AMQ9786" : "AMQ9782",
                                fmt::format("address {} matches '{}' on the record's list", address.text,
                                            rule.entries()[entry - rule.addresses.begin()]),
                                &rule, MqReason::host_not_available});
  }
  std::ranges::sort(verdict.findings, {}, &Finding::outcome);
  return verdict;
}

Verdict admit(const Policy& policy, const Applicant& applicant) {
  return Judge(policy, applicant).run();
}

}  // namespace tpmon::security
