#include "monitor/security/rights.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"

namespace tpmon::security {
namespace {

const std::string mqi = "altusr browse connect get inq passall passid pub put resume set setall setid sub";
const std::string administration = "chg clr ctrl ctrlx dlt dsp";

const std::map<std::string, std::string> collections{
    {"all", mqi + " " + administration + " system"}, {"allmqi", mqi}, {"alladm", administration}, {"none", ""}};

std::vector<std::string> rights_of(const std::string& family) {
  static const std::map<std::string, std::string> particular{
      {"QMGR", "altusr connect inq set setall setid ctrl system"},
      {"QUEUE", "browse get inq put set passall passid setall setid clr"},
      {"TOPIC", "pub sub resume passall passid setall setid clr ctrl"},
      {"RQMNAME", "put inq passall passid setall setid"},
      {"CHANNEL", "ctrl ctrlx"},
      {"LISTENER", "ctrl ctrlx"},
      {"SERVICE", "ctrl ctrlx"}};
  const auto found = particular.find(family);
  return split((found == particular.end() ? "inq set" : found->second) + " chg crt dlt dsp", ' ');
}

}  // namespace

bool is_right(const std::string& word) {
  return collections.contains(word) || word == "crt" ||
         std::ranges::count(split(collections.at("all"), ' '), word) > 0;
}

std::vector<std::string> expand_rights(const std::string& family, const std::vector<std::string>& words) {
  const std::vector<std::string> possible = rights_of(family);
  std::set<std::string> rights;
  for (const std::string& given : words) {
    const std::string word = lower_case(given);
    const bool collective = collections.contains(word);
    for (const std::string& right : split(collective ? collections.at(word) : word, ' ')) {
      if (std::ranges::count(possible, right) > 0) {
        rights.insert(right);
      } else if (!collective) {
        throw Error(Reason::usage,
                    fmt::format("{} is not an authority on a {}; those are {}, all, allmqi, alladm and none", word,
                                lower_case(family), fmt::join(possible, ", ")));
      }
    }
  }
  return {rights.begin(), rights.end()};
}

std::string checked_profile(const std::string& family, const std::string& profile) {
  if (lower_case(profile) == "@class") return "@class";
  if (family == "QMGR") return "self";
  if (profile.empty()) throw Error(Reason::usage, "a profile is needed for every type but the queue manager");
  std::string plain = profile;
  // The names in definitions may also have hyphens.
  std::ranges::replace_if(
      plain, [](char letter) { return letter == '*' || letter == '?' || letter == '-'; }, 'A');
  const std::vector<std::string> qualifiers = split(profile, '.');
  const auto doubled =
      std::ranges::count_if(qualifiers, [](const auto& each) { return each.find("**") != std::string::npos; });
  if (!is_object_name(plain, longest_object_name) || doubled > 1 ||
      doubled != std::ranges::count(qualifiers, "**")) {
    throw Error(Reason::usage,
                fmt::format("'{}' is not a profile: that is a name of up to 48 characters, which may "
                            "hold ? and *, and ** once as a whole qualifier",
                            profile));
  }
  return profile;
}

}  // namespace tpmon::security
