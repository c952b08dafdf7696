// The pure decisions of monitor/security, as tables.

#include <gmock/gmock.h>

#include "definitions/mqsc/command.hpp"
#include "monitor/security/admission.hpp"
#include "monitor/security/generic_name.hpp"
#include "monitor/security/password.hpp"
#include "monitor/security/throttle.hpp"

namespace tpmon::security {
namespace {

using std::chrono::milliseconds;
using Texts = std::vector<std::string>;

// Each matches, and outranks the next.
template <class Pattern, class Value>
void expect_in_order(const Texts& patterns, const Value& value) {
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    EXPECT_TRUE(Pattern(patterns[i]).matches(value)) << patterns[i];
    EXPECT_TRUE(i == 0 || Pattern(patterns[i]).rank() < Pattern(patterns[i - 1]).rank()) << patterns[i];
  }
}

TEST(AddressPatterns, MatchTheirAddresses) {
  for (const auto& [pattern, inside, outside] :
       std::vector<std::array<const char*, 3>>{{"192.0.2.*", "192.0.2.255", "192.0.3.0"},
                                               {"192.0.*", "::ffff:192.0.9.9", "192.1.0.0"},
                                               {"192.*.2", "192.7.7.2", "192.7.2.7"},
                                               {"192.*.2.*", "192.7.2.7", "192.7.7.2"},
                                               {"192.0.*.1-8", "192.0.5.8", "192.0.5.9"},
                                               {"::FFFF:10.1.2.*", "10.1.2.3", "::10.1.2.3"},
                                               {"2001:*:1", "2001:db8::1", "2001:db8::2"},
                                               {"2001:DB8:0:0:0:*:0:0-8", "2001:db8::ff:0:8", "2001:db8::ff:0:9"},
                                               {"fe80::a-1f", "fe80::10%eth0", "fe80::20"},
                                               {"::a01:203", "::10.1.2.3", "10.1.2.3"},
                                               {"0.*", "0.0.0.1", "::1"}}) {
    EXPECT_TRUE(AddressPattern(pattern).matches(Address::parse(inside))) << pattern;
    EXPECT_FALSE(AddressPattern(pattern).matches(Address::parse(outside))) << pattern;
  }
}

TEST(AddressPatterns, TakeAnAddressAsItIsShown) {
  EXPECT_EQ(Address::parse("::10.1.2.3").text, "::a01:203");
}

TEST(AddressPatterns, ThatAreUnsound_AreRefused) {
  for (const char* pattern :
       {"", "192.0.2", "192.0*", "192.0.*.*", "2001::*", "1.2.3.5-5", "1.2.3.9-5", "1.2.3.256", "1.2.3.4.5",
        "1..3.4", "1.2.3.-4", "1.2.3.4-", "10.0.0.0/8", "example.org", "1::2::3", "1:*:2:*:3", "1:2:3:4:5:6:7::8",
        "::10000", "::ffff:a01:101"})
    EXPECT_THROW(AddressPattern{pattern}, Error) << pattern;
}

TEST(AddressPatterns, RankFromTheLeft) {
  expect_in_order<AddressPattern>(
      {"1.2.3.4", "1.2.3.4-5", "1.2.3.0-255", "1.2.3.*", "1.2.1-9.4", "1.2.*.4", "1.2.*", "1.*", "*.2.3.4", "*"},
      Address::parse("1.2.3.4"));
}

TEST(AddressPatterns, ConflictOnlyWhenRangesPartlyOverlap) {
  for (const auto& [other, conflicts] : std::vector<std::pair<const char*, bool>>{{"1.2.3.5-15", true},
                                                                                  {"1.2.3.20-25", true},
                                                                                  {"1.2.3.21-25", false},
                                                                                  {"1.2.3.12-15", false},
                                                                                  {"1.2.3.10-30", false},
                                                                                  {"1.2.4.5-15", false},
                                                                                  {"1.2.3.*", false}}) {
    EXPECT_EQ(AddressPattern("1.2.3.10-20").conflicts_with(AddressPattern(other)), conflicts) << other;
    EXPECT_EQ(AddressPattern(other).conflicts_with(AddressPattern("1.2.3.10-20")), conflicts) << other;
  }
}

TEST(GenericNames, RankFromTheLeft) {
  const Texts patterns{"A.B.C", "A.B.C*", "A.B.*", "A.*.C", "A.*", "*.B.C", "*"};
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    EXPECT_TRUE(matches_generic(patterns[i], "A.B.C"));
    EXPECT_TRUE(i == 0 || generic_rank(patterns[i]) < generic_rank(patterns[i - 1])) << patterns[i];
  }
  EXPECT_FALSE(matches_generic("A.*.C", "a.B.C"));
}

TEST(PeerPatterns, MatchAndRank) {
  const PeerName name = PeerName::parse(R"(CN=Pay\*Roll, OU=One, OU=Two; O="Bank, Inc.", ST=Kent, DC=a, DC=b)");
  expect_in_order<PeerPattern>(
      {R"(CN=pay\*roll)", R"(CN=Pay\*R*)", "CN=*roll", "CN=*ol*", "CN=*", "OU=*,OU=*", "OU=One", "DC=*,DC=b",
       "DC=a,DC=*", R"( O="bank, inc." ; SP=KENT)", R"(O=Bank\, Inc.)", "S=Kent"},
      name);
  for (const char* pattern : {"CN=Pay", "OU=Two", "OU=Two,OU=One", "OU=*,OU=*,OU=*", "C=*", "ST=\" Kent\""})
    EXPECT_FALSE(PeerPattern(pattern).matches(name)) << pattern;
  for (const char* pattern : {"", "cn=a", "CN =a", "CN", "CN=", "CN=a*b", "CN=a,CN=b", "X=1", "CN=\"a"})
    EXPECT_THROW(PeerPattern{pattern}, Error) << pattern;
  EXPECT_EQ(PeerName::parse(name.text()).parts, name.parts);
}

std::string user_for(const Texts& records, const Applicant& applicant) {
  Policy policy{.manager = {"QMGR"}};
  policy.channels["TEST.TEST1"] = {"CHANNEL", "TEST.TEST1", {{"CHLTYPE", "RCVR"}, {"MCAUSER", "own"}}};
  for (const std::string& record : records) {
    const mqsc::Command command = mqsc::parse("SET CHLAUTH(TEST.TEST1) " + record);
    policy.rules.emplace_back(command.name, command["TYPE"], command.attributes);
  }
  const Verdict verdict = admit(policy, applicant);
  return verdict.admitted() ? verdict.user : verdict.findings.back().id;
}

TEST(Admission, AQueueManagerIsMappedByItsName_AndUserRecordsPassItBy) {
  const Applicant partner{.channel = "TEST.TEST1",
                          .address = Address::parse("127.0.0.1"),
                          .subject = PeerName::parse("CN=own"),
                          .queue_manager = "TEST"};
  EXPECT_EQ(user_for({"TYPE(QMGRMAP) QMNAME(TEST) USERSRC(NOACCESS)"}, partner), "AMQ9777");
  EXPECT_EQ(
      user_for({"TYPE(USERMAP) CLNTUSER('own') USERSRC(NOACCESS)", "TYPE(BLOCKUSER) USERLIST('own')"}, partner),
      "own");
  Texts records{"TYPE(QMGRMAP) QMNAME(TEST) ADDRESS(127.0.0.2) USERSRC(NOACCESS)"};
  for (const char* better : {"TYPE(ADDRESSMAP) ADDRESS(127.0.0.1)", "TYPE(QMGRMAP) QMNAME(*)",
                             "TYPE(QMGRMAP) QMNAME(T*)", "TYPE(QMGRMAP) QMNAME(TEST)",
                             "TYPE(QMGRMAP) QMNAME(TEST) ADDRESS(*)", "TYPE(SSLPEERMAP) SSLPEER('CN=*')"}) {
    const std::string user = "U" + std::to_string(records.size());
    records.insert(records.begin() + std::ssize(records) / 2, better + (" MCAUSER(" + user + ")"));
    EXPECT_EQ(user_for(records, partner), user) << better;
  }
}

TEST(Passwords, AreSaltedScrypt) {
  const std::string hash = hash_password("secret");
  EXPECT_THAT(hash, testing::StartsWith("scrypt:15:8:1:"));
  EXPECT_NE(hash, hash_password("secret"));
  EXPECT_TRUE(verify_password("secret", hash));
  EXPECT_FALSE(verify_password("Secret", hash));
  EXPECT_FALSE(verify_password("", ""));
  // The start of the second test vector of RFC 7914.
  EXPECT_TRUE(verify_password(
      "password", "scrypt:10:8:16:NaCl:fdbabe1c9d3472007856e7190d01e9fe7c6ad7cbc8237830e77376634b373162"));
}

TEST(Throttling, GrowsToItsLimit_AndSparesAUserWhereItIsKnown) {
  Throttle throttle;
  const Throttle::Time now = std::chrono::steady_clock::now();
  const auto wait = [&](const char* user, const char* address) {
    return (std::max(throttle.turn(user, address), now) - now) / milliseconds(1);
  };
  std::vector<std::int64_t> waits;
  for (int guess = 0; guess < 8; ++guess) {
    throttle.failed("ann", "far", now);
    waits.push_back(wait("ann", "far"));
  }
  EXPECT_THAT(waits, testing::ElementsAre(0, 0, 250, 500, 1000, 2000, 4000, 4000));
  EXPECT_EQ(wait("ann", "home") + wait("bob", "far"), 0);

  throttle.succeeded("ann", "home");
  for (int guess = 0; guess < 30; ++guess) {
    throttle.failed("ann", "host" + std::to_string(guess), now);
    throttle.failed("user" + std::to_string(guess), "far", now);
  }
  EXPECT_EQ(std::tuple(wait("ann", "home"), wait("ann", "new"), wait("bob", "far"), wait("bob", "new")),
            std::tuple(0, 4000, 4000, 0));
}

}  // namespace
}  // namespace tpmon::security
