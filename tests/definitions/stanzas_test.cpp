// qm.ini, and lists of connection names.

#include "definitions/ini/stanzas.hpp"

#include <gmock/gmock.h>

#include "base/endpoint.hpp"
#include "base/error.hpp"
#include "definitions/ini/qm_ini.hpp"

namespace tpmon::definitions {
namespace {

using testing::HasSubstr;

// The mode, or the first error.
std::string stanzas_in(const std::string& text) {
  Definitions definitions;
  Diagnostics diagnostics("qm.ini");
  read_qm_ini(text, definitions, diagnostics);
  for (const Diagnostic& each : diagnostics.all()) {
    if (each.is_error) return diagnostics.describe(each);
  }
  return !definitions.cluster_access                          ? "unset"
         : definitions.cluster_access == ClusterAccess::xmitq ? "XmitQ"
                                                              : "RQMName";
}

TEST(QmIni, AnyLayoutThatMqAllows_GivesTheSameMode) {
  for (const char* text :
       {"Security:\n   ClusterQueueAccessControl=RQMName\n", "Security:\rClusterQueueAccessControl=RQMName",
        "#* note\r\n; note\r\nLog:\r\n  LogType=CIRCULAR\r\nsecurity :\r\n\tclusterqueueaccesscontrol = rqmname # "
        "why\r\n"})
    EXPECT_EQ(stanzas_in(text), "RQMName") << text;
  EXPECT_EQ(stanzas_in("Security:\nClusterQueueAccessControl=Xmitq"), "XmitQ");
  EXPECT_EQ(stanzas_in(""), "unset");
}

TEST(QmIni, WhatWouldLeaveTheModeUnset_IsAnErrorWithItsLine) {
  EXPECT_THAT(stanzas_in("Security:\nClusterQueueAccesControl=RQMName"), HasSubstr("qm.ini:2"));
  EXPECT_THAT(stanzas_in("Log:\nClusterQueueAccessControl=RQMName"), HasSubstr("belongs under Security:"));
  EXPECT_THAT(stanzas_in("Security\nClusterQueueAccessControl=RQMName"), HasSubstr("neither a stanza's name"));
  EXPECT_THAT(stanzas_in("Security:\nClusterQueueAccessControl=Both"), HasSubstr("RQMName"));
  EXPECT_THAT(stanzas_in("Security:\nClusterQueueAccessControl=XmitQ\nClusterQueueAccessControl=RQMName"),
              HasSubstr("otherwise"));
}

TEST(Conname, AListGivesEachHostItsPortOrTheDefault) {
  std::string all;
  for (const Endpoint& each : parse_conname("a(1), b ,::1(65535),10.0.0.1 ( 7 )")) all += each.text();
  EXPECT_EQ(all, "a(1)b(1414)::1(65535)10.0.0.1(7)");
  for (const char* text : {"a:1414", "a(", "(1)", "a(0)", "a(1)x", "a b", "a(1),,b"})
    EXPECT_THROW(parse_conname(text), Error) << text;
}

}  // namespace
}  // namespace tpmon::definitions
