#include "definitions/mqsc/not_offered.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tpmon::mqsc {
namespace {

using WordLists = std::multimap<std::string, const char*>;

void refuse_if_listed(const WordLists& lists, const std::string& heading, const std::string& word,
                      const std::string& what) {
  for (auto [each, end] = lists.equal_range(heading); each != end; ++each) {
    if (std::ranges::count(split(each->second, ' '), word) > 0)
      throw Error(Reason::refused, fmt::format("tpmon does not offer {}, so the command was not run", what));
  }
}

}  // namespace

void refuse_if_mq_command(const std::string& verb, const std::string& noun) {
  static const WordLists nouns{
      {"ALTER", "BUFFPOOL CFSTRUCT PSID SECURITY SMDS STGCLASS TRACE"},
      {"ARCHIVE", "LOG"},
      {"BACKUP", "CFSTRUCT"},
      {"CLEAR", "TOPICSTR"},
      {"DEFINE", "BUFFPOOL CFSTRUCT LOG MAXSMSGS PSID STGCLASS"},
      {"DELETE", "BUFFPOOL CFSTRUCT POLICY PSID STGCLASS"},
      {"DISPLAY",
       "APSTATUS ARCHIVE AUTHSERV CFSTATUS CFSTRUCT CHINIT CMDSERV GROUP LOG MAXSMSGS POLICY PUBSUB SECURITY SMDS"},
      {"DISPLAY", "SMDSCONN STGCLASS SYSTEM TCLUSTER THREAD TRACE USAGE"},
      {"MOVE", "QLOCAL"},
      {"PURGE", "CHANNEL"},
      {"RECOVER", "BSDS CFSTRUCT"},
      {"REFRESH", "CLUSTER QMGR"},
      {"RESET", "CFSTRUCT CLUSTER QMGR QSTATS SMDS TPIPE"},
      {"RESOLVE", "INDOUBT"},
      {"RESUME", "QMGR"},
      {"RVERIFY", "SECURITY"},
      {"SET", "ARCHIVE LOG SYSTEM"},
      {"START", "CHINIT CMDSERV QMGR SMDSCONN TRACE"},
      {"STOP", "CHINIT CMDSERV CONN QMGR SMDSCONN TRACE"},
      {"SUSPEND", "QMGR"}};
  refuse_if_listed(nouns, verb, noun, verb + " " + noun);
}

void refuse_if_mq_keyword(const std::string& verb, const std::string& noun, const std::string& keyword) {
  constexpr const char* of_queues = "CLUSDATE CLUSINFO CLUSQMGR CLUSQT CLUSTIME PSID QMID TPIPE";
  static const WordLists keywords{
      {"", "CHLDISP CMDSCOPE QSGDISP"},
      {"AUTHREC", "SERVCOMP"},
      {"CHANNEL", "CLIENTID CONNAME PROTOCOL QMNAME SSLKEYP SSLKEYR"},
      {"CHLAUTH", "ALTDATE ALTTIME"},
      {"CHSTATUS",
       "AMQPKA BUFSRCVD BUFSSENT CLIENTID COMPHDR COMPMSG COMPRATE COMPTIME CONNS EXITTIME KAINT LOCLADDR MAXMSGL "
       "MCASTAT"},
      {"CHSTATUS",
       "MONCHL NETTIME NPMSPEED RPRODUCT RVERSION SHORT SSLCERTU SSLKEYDA SSLKEYTI SSLRKEYS STATCHL STOPREQ "
       "SUMMARY XBATCHSZ XQTIME"},
      {"CLUSQMGR", "CLUSDATE CLUSTIME DEFTYPE QMID QMTYPE SUSPEND VERSION"},
      {"CONN",
       "ASTATE CLIENTID CONNTAG DEST DESTQMGR HSTATE OBJTYPE OPENOPTS QMURID READA SUBID SUBNAME TOPICSTR UOWLOG "
       "UOWLOGDA UOWLOGTI"},
      {"CONN", "UOWSTDA UOWSTTI URDISP URTYPE EXTURID"},
      {"ENTAUTH", "SERVCOMP"},
      {"LISTENER", "ADAPTER COMMANDS INDISP IPADDR LOCLNAME LUNAME NTBNAMES PORT SESSIONS SOCKET TPNAME TRPTYPE"},
      {"QCLUSTER", of_queues},
      {"QLOCAL", of_queues},
      {"QUEUE", of_queues},
      {"QMGR",
       "ADVCAP AMQPCAP AUTHEVSC CERTQSGL CFCONLOS CHIADAPS CHIDISPS CHINIT CHISERVP CLUSTER CPILEVEL DNSGROUP "
       "DNSWLM EVENT GROUPUR IGQ"},
      {"QMGR",
       "IGQAUT IGQUSER LSTRTMR LU62ARM LU62CHL LUGROUP LUNAME OPORTMAX OPORTMIN PUBSUB QSGNAME RCVTIME RCVTMIN "
       "RCVTTYPE SCYCASE SPLCAP"},
      {"QMGR", "SQQMNAME SSLTASKS SYSTEM TCPCHL TCPKEEP TCPNAME TCPSTACK TRAXSTR TRAXTBL XRCAP"},
      {"QMSTATUS",
       "ARCHLOG ARCHSZ CURRLOG HOSTNAME INSTDESC INSTPATH LDAPCONN LOG LOGINUSE LOGPATH LOGUTIL MEDIALOG MEDIASZ "
       "RECLOG RECSZ"},
      {"QMSTATUS", "REUSESZ STANDBY TYPE"},
      {"QSTATUS", "ASTATE CURFSIZE CURMAXFS HSTATE INQUIRE MEDIALOG QMURID SET URID URTYPE"},
      {"SBSTATUS", "MCASTREL"},
      {"SUB", "CRDATE CRTIME DISTYPE DURABLE SELTYPE SUBID SUBTYPE SUMMARY"},
      {"TOPIC", "CLSTATE CLUSDATE CLUSINFO CLUSQMGR CLUSTIME QMID"},
      {"TPSTATUS",
       "CLROUTE CLUSTER DEFPRESP DEFPRTY DEFPSIST LPUBDATE LPUBTIME MCASTREL NPMSGDLV PMSGDLV PUBSCOPE RETAINED "
       "SUBSCOPE"}};
  const std::string what = fmt::format("{} in {} {}", keyword, verb, noun);
  refuse_if_listed(keywords, "", keyword, what);
  refuse_if_listed(keywords, noun, keyword, what);
}

void refuse_if_mq_value(const std::string& keyword, const std::string& value) {
  static const WordLists values{{"CERTVPOL", "NONE"},
                                {"CHLTYPE", "MQTT"},
                                {"DEFTYPE", "SHAREDYN"},
                                {"SUBTYPE", "PROXY"},
                                {"TRPTYPE", "LU62 NETBIOS SPX"},
                                {"TYPE", "QCLUSTER"},
                                {"WHERE", "CT CTG EX EXG"}};
  refuse_if_listed(values, keyword, value, fmt::format("{}({})", keyword, value));
}

}  // namespace tpmon::mqsc
