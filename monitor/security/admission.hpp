#pragma once

// Whether a connection gets in, and as whom. Live connections and MATCH(RUNCHECK) both call admit().

#include <map>
#include <optional>

#include "base/amqp/mq_reason.hpp"
#include "monitor/security/rule.hpp"

namespace tpmon::security {

struct Account {
  std::string password;  // Its hash; empty if it has none.
  std::vector<std::string> groups;
};

struct Policy {
  std::string manager_name;
  mqsc::Object manager;
  std::optional<mqsc::Object> authentication;  // The AUTHINFO that CONNAUTH names.
  std::map<std::string, mqsc::Object> channels;
  std::vector<Rule> rules;
  std::map<std::string, Account> accounts;

  [[nodiscard]] bool checks_passwords() const { return authentication && (*authentication)["CHCKCLNT"] != "NONE"; }
  // A member of group mqm.
  [[nodiscard]] bool is_privileged(const std::string& user) const;
};

struct Applicant {
  std::string channel;
  Address address;
  std::string password_user;  // Only once its password has been verified.
  std::optional<PeerName> subject;
  std::optional<PeerName> issuer;
  std::string queue_manager;  // What the other end of a channel between queue managers claims to be.

  // The authenticated name: the password's, or else the certificate's CN.
  [[nodiscard]] std::string client_user() const;
  // The values that the records are compared with.
  [[nodiscard]] std::string describe() const;
};

// What one step found. Its rule points into the policy.
struct Finding {
  enum class Step { blocked_address, channel, mapping, password, blocked_user };
  enum class Outcome { passed, warned, refused };

  Step step;
  Outcome outcome;
  const char* id;  // Such as AMQ9777.
  std::string text;
  const Rule* rule = nullptr;
  MqReason reason = MqReason::not_authorized;

  // The step, what it found, and the record.
  [[nodiscard]] std::string describe() const;
};

struct Verdict {
  std::vector<Finding> findings;  // In order. A refusal is the last.
  std::string user;               // The MCAUSER, as far as it was settled.

  [[nodiscard]] bool admitted() const {
    return findings.empty() || findings.back().outcome != Finding::Outcome::refused;
  }
};

// The first step alone, for a listener that has read nothing yet.
Verdict screen(const Policy& policy, const Address& address);
// Every step short of the authority to connect, which the database holds.
Verdict admit(const Policy& policy, const Applicant& applicant);

}  // namespace tpmon::security
