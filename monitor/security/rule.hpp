#pragma once

// A channel authentication record.

#include <optional>

#include "definitions/mqsc/kinds.hpp"
#include "monitor/security/address.hpp"
#include "monitor/security/peer_name.hpp"

namespace tpmon::security {

constexpr std::size_t longest_channel_name = 20;
constexpr std::size_t longest_user_name = 64;

bool is_user_name(std::string_view name);

class Rule {
 public:
  // Throws Error(Reason::usage) unless the attributes are sound, and suit the type. One that is only named, to be
  // removed, need not say what it does.
  Rule(std::string its_profile, std::string its_type, mqsc::Attributes its_attributes, bool only_named = false);

  std::string profile;
  std::string type;
  mqsc::Attributes attributes;

  std::vector<AddressPattern> addresses;  // A map's ADDRESS, or ADDRLIST.
  std::optional<PeerPattern> peer;
  std::optional<PeerPattern> issuer;

  [[nodiscard]] const std::string& operator[](std::string_view attribute) const;
  [[nodiscard]] bool is_list() const { return type.starts_with("BLOCK"); }
  [[nodiscard]] const char* list_name() const { return type == "BLOCKADDR" ? "ADDRLIST" : "USERLIST"; }
  [[nodiscard]] std::vector<std::string> entries() const;
  [[nodiscard]] bool warns() const { return (*this)["WARN"] == "YES"; }

  // What it matches apart from the address, in one spelling.
  [[nodiscard]] std::string subject() const;
  // With its profile and type, this tells it from every other. A profile has one list that blocks and one that
  // warns.
  [[nodiscard]] std::string identity() const;
  // As SET CHLAUTH takes it, without the verb.
  [[nodiscard]] std::string describe(bool with_description = false) const;
};

}  // namespace tpmon::security
