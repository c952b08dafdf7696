#include "monitor/security/rule.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "definitions/mqsc/command.hpp"
#include "monitor/security/generic_name.hpp"

namespace tpmon::security {
namespace {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Reason::usage, fmt::format(format, std::forward<Args>(args)...));
}

// The first attribute of each is the one that it needs.
const std::map<std::string, std::vector<std::string>> attributes_by_type{
    {"BLOCKADDR", {"ADDRLIST"}},
    {"BLOCKUSER", {"USERLIST"}},
    {"ADDRESSMAP", {"ADDRESS", "USERSRC", "MCAUSER", "CHCKCLNT"}},
    {"USERMAP", {"CLNTUSER", "ADDRESS", "USERSRC", "MCAUSER", "CHCKCLNT"}},
    {"QMGRMAP", {"QMNAME", "ADDRESS", "USERSRC", "MCAUSER"}},
    {"SSLPEERMAP", {"SSLPEER", "SSLCERTI", "ADDRESS", "USERSRC", "MCAUSER", "CHCKCLNT"}},
};

void check_list(const Rule& rule) {
  const std::vector<std::string> entries = rule.entries();
  const std::size_t most = rule.type == "BLOCKADDR" ? 256 : 100;
  if (entries.size() > most)
    fail("{} may hold {} entries, and this makes {}", rule.list_name(), most, entries.size());
  if (rule.type == "BLOCKADDR" && rule.profile != "*")
    fail("BLOCKADDR acts before the channel is known, so its profile must be '*' (3349 MQRCCF_PROFILE_NAME_ERROR)");
  for (const std::string& entry : entries) {
    if (rule.type == "BLOCKUSER" && entry != "*MQADMIN" && entry != "*NOACCESS" && !is_user_name(entry))
      fail("'{}' is not a user's name, and USERLIST takes no wildcard but *MQADMIN", entry);
  }
}

void check_map(const Rule& rule, bool only_named) {
  const std::string& needed = attributes_by_type.at(rule.type).front();
  if (rule[needed].empty()) fail("TYPE({}) needs {}", rule.type, needed);
  if (rule.type == "USERMAP" && !is_user_name(rule["CLNTUSER"]))
    fail("CLNTUSER is one user's name, and takes no wildcard (3348 MQRCCF_CLNT_USER_ID_ERROR)");
  if (rule.type == "QMGRMAP" && !is_generic_name(rule["QMNAME"], longest_object_name))
    fail("QMNAME({}) is not a queue manager's name or a pattern for one", rule["QMNAME"]);
  if (only_named) return;
  const std::string& source = rule["USERSRC"];
  if (source == "MAP" && rule["MCAUSER"].empty()) fail("USERSRC(MAP), the default, needs MCAUSER");
  if (source != "MAP" && !rule["MCAUSER"].empty()) fail("MCAUSER needs USERSRC(MAP)");
  if (source == "MAP" && rule["MCAUSER"] != "*NOACCESS" && !is_user_name(rule["MCAUSER"]))
    fail("MCAUSER({}) is not a user's name", rule["MCAUSER"]);
  if (source != "NOACCESS" && rule.warns()) fail("WARN(YES) needs USERSRC(NOACCESS)");
  if (source == "NOACCESS" && rule["CHCKCLNT"] != "ASQMGR") fail("CHCKCLNT cannot be used with USERSRC(NOACCESS)");
}

}  // namespace

bool is_user_name(std::string_view name) {
  return !name.empty() && name.size() <= longest_user_name && !name.starts_with(' ') && !name.ends_with(' ') &&
         name.find_first_of("*,") == std::string_view::npos && printable(name) == name;
}

Rule::Rule(std::string its_profile, std::string its_type, mqsc::Attributes its_attributes, bool only_named)
    : profile(std::move(its_profile)), type(std::move(its_type)), attributes(std::move(its_attributes)) {
  if (!is_generic_name(profile, longest_channel_name))
    fail("'{}' is not a channel's name or a pattern for one (3349 MQRCCF_PROFILE_NAME_ERROR)", profile);
  std::erase_if(attributes, [](const auto& each) {
    const mqsc::Attribute& known = *mqsc::rule_attributes().find(each.first);
    return each.second == known.fallback || known.effect == mqsc::Attribute::Effect::none;
  });
  for (const auto& [name, value] : attributes) {
    if (name != "DESCR" && name != "WARN" && std::ranges::count(attributes_by_type.at(type), name) == 0)
      fail("{} cannot be used with TYPE({})", name, type);
  }
  if (is_list()) {
    check_list(*this);
  } else {
    check_map(*this, only_named);
  }
  for (const std::string& each : split((*this)["ADDRLIST"], ',')) addresses.emplace_back(each);
  if (attributes.contains("ADDRESS")) addresses.emplace_back((*this)["ADDRESS"]);
  if (attributes.contains("SSLPEER")) peer.emplace((*this)["SSLPEER"]);
  if (attributes.contains("SSLCERTI")) issuer.emplace((*this)["SSLCERTI"]);
}

const std::string& Rule::operator[](std::string_view attribute) const {
  const auto stated = attributes.find(attribute);
  return stated == attributes.end() ? mqsc::rule_attributes().find(attribute)->fallback : stated->second;
}

std::vector<std::string> Rule::entries() const {
  return split((*this)[list_name()], ',');
}

std::string Rule::subject() const {
  return (*this)["CLNTUSER"] + (*this)["QMNAME"] + (peer ? peer->canonical() : "") +
         (issuer ? " by " + issuer->canonical() : "");
}

std::string Rule::identity() const {
  if (is_list()) return warns() ? "WARN" : "";
  const std::string address = addresses.empty() ? "" : addresses[0].canonical();
  return type == "ADDRESSMAP" ? address : subject() + "\n" + address;
}

std::string Rule::describe(bool with_description) const {
  std::string text = fmt::format("CHLAUTH({}) TYPE({})", mqsc::in_quotes(profile), type);
  for (const mqsc::Attribute& each : mqsc::rule_attributes()) {
    const bool stated = each.name == "USERSRC" ? !is_list() : attributes.contains(each.name);
    if (stated && (with_description || each.name != "DESCR")) text += " " + mqsc::spell(each, (*this)[each.name]);
  }
  return text;
}

}  // namespace tpmon::security
