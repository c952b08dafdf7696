#include "definitions/mqsc/kinds.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tpmon::mqsc {
namespace {

using Effect = Attribute::Effect;
using Type = Attribute::Type;

constexpr std::int64_t most = 999'999'999;
constexpr std::int64_t longest_mq_message = 104'857'600;
constexpr const char* no_exits = "tpmon runs no exits";

Table common() {
  return Table().text("DESCR").inert("CUSTOM CMDSCOPE QSGDISP").shown("ALTDATE ALTTIME");
}

Table any_queue() {
  return common()
      .choice("PUT", "ENABLED DISABLED")
      .inert("NPMCLASS", "every message is persistent")
      .inert("DEFPSIST", "every message is persistent", "YES")
      .inert("DEFPRTY MSGDLVSQ", "a queue keeps its order, whatever the priority")
      .text("CLUSTER", 48)
      .name("CLUSNL")
      .inert("CLWLPRTY CLWLRANK DEFBIND", "puts go to the reachable instances in turn, or by their key")
      .inert("CLWLUSEQ", "a local instance always takes the put")
      .inert("DEFPRESP DEFREADA PROPCTL SCOPE OTELTRAC OTELPCTL")
      .shown("TYPE");
}

Table holding_queue() {
  return any_queue()
      .choice("GET", "ENABLED DISABLED")
      .number("MAXDEPTH", 0, most, "5000")
      .number("MAXMSGL", 0, longest_mq_message, "4194304")
      .number("BOTHRESH", 0, most, "0")
      .name("BOQNAME")
      .word("SHARE NOSHARE")
      .word("NOTRIGGER TRIGGER", Effect::none)
      .word("HARDENBO NOHARDENBO", Effect::none)
      .inert(
          "ACCTQ CAPEXPRY CFSTRUCT CLCHNAME DEFSOPT DISTL IMGRCOVQ INDXTYPE INITQ MAXFSIZE MONQ PROCESS QDEPTHHI "
          "QDEPTHLO QDPHIEV QDPLOEV QDPMAXEV QSVCIEV QSVCINT RETINTVL STATQ STGCLASS STREAMQ STRMQOS TRIGDATA "
          "TRIGDPTH "
          "TRIGMPRI TRIGTYPE");
}

Table queue_manager() {
  return common()
      .choice("CHLAUTH", "ENABLED DISABLED")
      .choice("CHLEV", "DISABLED ENABLED EXCEPTION")
      .name("CONNAUTH", "SYSTEM.DEFAULT.AUTHINFO.IDPWOS")
      .number("MAXMSGL", 32'768, longest_mq_message, "8388608")
      .number("MAXUMSGS", 1, most, "10000")
      .number("MAXHANDS", 0, most, "256")
      .text("SSLKEYR")
      .text("CERTLABL", 64)
      .choice("SSLFIPS", "NO YES")
      .list("SUITEB", "NONE 128_BIT 192_BIT")
      .choice("CERTVPOL", "ANY RFC5280")
      .name("DEADQ")
      .name("DEFXMITQ")
      .choice("ACTVTRC", "OFF ON")
      .choice("ACTVCONO", "DISABLED ENABLED")
      .inert("REPOS REPOSNL", "a member learns only from the partners of its own cluster senders")
      .inert("AUTHOREV SSLEV", "the monitor's log has these refusals")
      .inert("CMDEV CONFIGEV", "tpmon audit lists every change")
      .inert("REVDNS", "host names are never looked up")
      .inert(
          "ACCTCONO ACCTINT ACCTMQI ACCTQ ACTCHL ACTIVREC ADOPTCHK ADOPTMCA BRIDGEEV CCSID CHAD "
          "CHADEV "
          "CLWLDATA CLWLLEN CLWLMRUC CLWLUSEQ DEFCLXQ EXPRYINT IMGINTVL IMGLOGLN IMGRCOVO IMGRCOVQ "
          "IMGSCHED "
          "INHIBTEV IPADDRV LOCALEV LOGGEREV MARKINT MAXCHL MAXPROPL MONACLS MONCHL MONQ OTELPCTL OTELTRAC PARENT "
          "PERFMEV PSCLUS PSMODE PSNPMSG PSNPRES PSRTYCNT PSSYNCPT REMOTEEV ROUTEREC SCHINIT "
          "SCMDSERV "
          "STATACLS STATCHL STATINT STATMQI STATQ STRSTPEV TREELIFE TRIGINT")
      .refused("CHADEXIT CLWLEXIT", no_exits)
      .refused("SSLCRLNL", "tpmon asks no LDAP or OCSP server; put a ca.crl in the key repository")
      .refused("SSLCRYP", "tpmon drives no cryptographic hardware")
      .refused("KEYRPWD INITKEY", "tpmon reads unencrypted PEM files; protect them with file permissions")
      .refused("SSLRKEYC", "tpmon does not renegotiate keys", "0")
      .shown("QMNAME PLATFORM COMMANDQ VERSION CMDLEVEL QMID CRDATE CRTIME DISTL MAXPRTY SYNCPT");
}

Table channel() {
  return common()
      .choice("CHLTYPE", "SVRCONN AMQP CLNTCONN SDR SVR RCVR RQSTR CLUSSDR CLUSRCVR")
      .choice("TRPTYPE", "TCP")
      .text("MCAUSER", 64)
      .number("MAXMSGL", 0, longest_mq_message, "4194304")
      .number("MAXINST", 0, most, "999999999")
      .number("MAXINSTC", 0, most, "999999999")
      .number("HBINT", 0, 999'999, "300")
      .text("SSLCIPH", 32)
      .choice("SSLCAUTH", "REQUIRED OPTIONAL")
      .text("SSLPEER")
      .text("CERTLABL", 64)
      .number("PORT", 1, 65'535, "5672")
      .text("LOCLADDR", 48)
      .name("TMPMODEL", "SYSTEM.DEFAULT.MODEL.QUEUE")
      .text("TMPQPRFX", 26, "AMQ.*")
      .text("CONNAME", 264)
      .name("XMITQ")
      .number("BATCHSZ", 1, 9999, "50")
      .number("BATCHLIM", 0, 999'999, "5000")
      .number("SHORTRTY", 0, most, "10")
      .number("SHORTTMR", 0, most, "60")
      .number("LONGRTY", 0, most, "999999999")
      .number("LONGTMR", 0, most, "1200")
      .number("MRRTY", 0, most, "10")
      .number("MRTMR", 0, most, "1000")
      .choice("USEDLQ", "YES NO")
      .text("CLUSTER", 48)
      .name("CLUSNL")
      .inert("AMQPKA KAINT BATCHHB", "HBINT sets the heartbeat")
      .inert("BATCHINT", "a batch never waits to fill")
      .inert("DISCINT", "a sender stays connected")
      .inert("NPMSPEED", "every message is persistent")
      .inert("SEQWRAP", "the count never wraps")
      .inert(
          "AFFINITY BACKLOG CLNTWGHT CLWLPRTY CLWLRANK CLWLWGHT COMPHDR COMPMSG CONVERT DEFCDISP DEFRECON MCANAME")
      .inert("MCATYPE MODENAME MONCHL MRDATA MSGDATA NETPRTY PROPCTL QMNAME RCVDATA SCYDATA SENDDATA SHARECNV")
      .inert("STATCHL TPNAME USERID")
      .refused("SCYEXIT MSGEXIT SENDEXIT RCVEXIT MREXIT JAASCFG", no_exits)
      .refused("PUTAUT", "only the channel's own user is ever checked", "DEF ONLYMCA")
      .refused("USECLTID", "a name that a client only asserts is never trusted", "NO")
      .refused("SPLPROT", "tpmon has no message policies", "PASSTHRU")
      .refused("TPROOT", "tpmon has no topic root to confine a channel to", "SYSTEM.BASE.TOPIC")
      .refused("PASSWORD", "it would be stored, and never used");
}

Table listener() {
  return common()
      .choice("TRPTYPE", "TCP")
      .choice("CONTROL", "MANUAL QMGR STARTONLY")
      .text("IPADDR", 48)
      .number("PORT", 0, 65'535, "0")
      .number("BACKLOG", 0, most, "0");
}

Table authentication() {
  constexpr const char* no_directory =
      "tpmon checks only its own users' passwords, and asks no LDAP or OCSP server";
  return common()
      .refused("AUTHTYPE", no_directory, "IDPWOS")
      .choice("CHCKCLNT", "REQDADM NONE OPTIONAL REQUIRED")
      .choice("ADOPTCTX", "NO YES")
      .inert("FAILDLAY", "guesses are always slowed")
      .refused("CHCKLOCL", "local programs log in to PostgreSQL, so pg_hba.conf decides", "OPTIONAL NONE")
      .refused("AUTHENMD", no_directory, "OS")
      .refused(
          "AUTHORMD BASEDNG BASEDNU CLASSGRP CLASSUSR CONNAME FINDGRP GRPFIELD LDAPPWD LDAPUSER NESTGRP OCSPURL "
          "SECCOMM "
          "SHORTUSR USRFIELD",
          no_directory);
}

Table topic() {
  return common()
      .text("TOPICSTR", 10'240)
      .choice("PUB", "ASPARENT ENABLED DISABLED")
      .choice("SUB", "ASPARENT ENABLED DISABLED")
      .choice("DURSUB", "ASPARENT YES NO")
      .choice("USEDLQ", "ASPARENT YES NO")
      .choice("MCAST", "ASPARENT ENABLED DISABLED ONLY")
      .name("COMMINFO")
      .name("MDURMDL")
      .name("MNDURMDL")
      .inert("DEFPSIST", "every message on a queue is persistent")
      .inert("PMSGDLV NPMSGDLV", "a publication fails if a durable subscription would miss it")
      .inert("CLUSTER CLROUTE PROXYSUB PUBSCOPE SUBSCOPE", "a topic belongs to one queue manager")
      .inert("CAPEXPRY DEFPRESP DEFPRTY TYPE")
      .refused("WILDCARD", "a wildcard reaches every topic below it", "PASSTHRU");
}

Table subscription() {
  return common()
      .text("TOPICSTR", 10'240)
      .name("TOPICOBJ")
      .choice("DESTCLAS", "PROVIDED MANAGED")
      .text("DEST", 48)
      .text("DESTQMGR", 48)
      .text("SUBUSER", 64)
      .inert("DESTCORL EXPIRY PSPROP PUBACCT PUBAPPID PUBPRTY REQONLY SUBLEVEL SUBSCOPE USERDATA VARUSER")
      .refused("SELECTOR", "its queue would get every publication")
      .refused("WSCHEMA", "the only wildcards are + and #", "TOPIC");
}

Table multicast() {
  return common()
      .choice("TYPE", "MULTICAST")
      .text("GRPADDR", 264, "239.0.0.0")
      .number("PORT", 1, 65'535, "1414")
      .choice("BRIDGE", "ENABLED DISABLED")
      .number("MCHBINT", 1, 999'999, "2000")
      .number("MSGHIST", 0, most, "100")
      .choice("NSUBHIST", "NONE ALL")
      .choice("MCPROP", "ALL REPLY USER NONE COMPAT")
      .number("MONINT", 0, most, "60")
      .choice("COMMEV", "DISABLED ENABLED EXCEPTION")
      .text("CCSID", 8, "ASPUB")
      .text("ENCODING", 8, "ASPUB");
}

std::vector<Kind> make_kinds() {
  return {
      {"QMGR", "QMGR", "Queue manager", "", 0, 8005, 0, 8408, "", queue_manager()},
      {"QLOCAL", "QUEUE", "Queue", "SYSTEM.DEFAULT.LOCAL.QUEUE", 8006, 8008, 8007, 8409, "",
       holding_queue().choice("USAGE", "NORMAL XMITQ").shown("CURDEPTH IPPROCS OPPROCS DEFTYPE CRDATE CRTIME")},
      {"QMODEL", "QUEUE", "Queue", "SYSTEM.DEFAULT.MODEL.QUEUE", 8006, 8008, 8007, 8409, "",
       holding_queue().choice("DEFTYPE", "TEMPDYN PERMDYN").inert("USAGE", "", "NORMAL")},
      {"QALIAS", "QUEUE", "Queue", "SYSTEM.DEFAULT.ALIAS.QUEUE", 8006, 8008, 8007, 8409, "",
       any_queue()
           .choice("GET", "ENABLED DISABLED")
           .name("TARGET")
           .inert("TARGTYPE", "the target is always a queue")},
      {"QREMOTE", "QUEUE", "Queue", "SYSTEM.DEFAULT.REMOTE.QUEUE", 8006, 8008, 8007, 8409, "",
       any_queue().text("RNAME", 48).text("RQMNAME", 48).name("XMITQ")},
      {"CHANNEL", "CHANNEL", "Channel", "", 8014, 8016, 8015, 8414, "", channel()},
      {"LISTENER", "LISTENER", "Listener", "SYSTEM.DEFAULT.LISTENER.TCP", 8626, 8623, 8628, 8630, "", listener()},
      {"AUTHINFO", "AUTHINFO", "Authentication information", "SYSTEM.DEFAULT.AUTHINFO.IDPWOS", 8563, 8567, 8564,
       8566, "", authentication()},
      {"TOPIC", "TOPIC", "Topic", "SYSTEM.DEFAULT.TOPIC", 8690, 8691, 8692, 8633, "", topic()},
      {"SUB", "SUB", "Subscription", "SYSTEM.DEFAULT.SUB", 8094, 8098, 8095, 8096, "", subscription()},
      {"COMMINFO", "COMMINFO", "Communication information", "SYSTEM.DEFAULT.COMMINFO.MULTICAST", 8858, 8860, 8859,
       8861, "", multicast()},
      {"NAMELIST", "NAMELIST", "Namelist", "SYSTEM.DEFAULT.NAMELIST", 8552, 8551, 8553, 8550, "",
       common().list("NAMES").inert("NLTYPE")},
      {"PROCESS", "PROCESS", "Process", "SYSTEM.DEFAULT.PROCESS", 8010, 8012, 8011, 8407,
       "its program is never run", common().inert("APPLICID APPLTYPE ENVRDATA USERDATA")},
      {"SERVICE", "SERVICE", "Service", "SYSTEM.DEFAULT.SERVICE", 8625, 8624, 8627, 8629,
       "its programs are never run",
       common().inert("CONTROL SERVTYPE STARTARG STARTCMD STDERR STDOUT STOPARG STOPCMD")},
  };
}

}  // namespace

Table& Table::text(const char* name, std::int64_t longest, const char* fallback) {
  push_back({.name = name, .type = Type::text, .fallback = fallback, .highest = longest});
  return *this;
}

Table& Table::name(const char* name, const char* fallback) {
  push_back({.name = name, .type = Type::name, .fallback = fallback});
  return *this;
}

Table& Table::number(const char* name, std::int64_t lowest, std::int64_t highest, const char* fallback) {
  push_back({.name = name, .type = Type::number, .fallback = fallback, .lowest = lowest, .highest = highest});
  return *this;
}

Table& Table::choice(const char* name, const char* choices) {
  list(name, choices).back().type = Type::choice;
  return *this;
}

Table& Table::list(const char* name, const char* choices) {
  const auto words = split(choices, ' ');
  push_back({.name = name, .type = Type::list, .fallback = words.empty() ? "" : words[0], .choices = words});
  return *this;
}

Table& Table::word(const char* choices, Effect effect) {
  const auto words = split(choices, ' ');
  push_back({words[0].substr(words[0].starts_with("NO") ? 2 : 0), Type::word, effect, words[0], words});
  return *this;
}

Table& Table::inert(const char* names, const char* why, const char* fallback) {
  for (const std::string& each : split(names, ' '))
    push_back({.name = each, .effect = Effect::none, .fallback = fallback, .why = why});
  return *this;
}

Table& Table::refused(const char* names, const char* why, const char* harmless) {
  for (const std::string& each : split(names, ' ')) {
    list(each.c_str(), harmless).back().type = Type::loose;
    back().effect = Effect::refused;
    back().why = why;
  }
  return *this;
}

Table& Table::shown(const char* names) {
  for (const std::string& each : split(names, ' ')) push_back({.name = each, .effect = Effect::shown});
  return *this;
}

Table& Table::add(const Table& more) {
  insert(end(), more.begin(), more.end());
  return *this;
}

const Attribute* Table::find(std::string_view keyword) const {
  const auto found = std::ranges::find_if(*this, [&](const Attribute& each) {
    return each.name == keyword || (each.type == Type::word && std::ranges::count(each.choices, keyword) > 0);
  });
  return found == end() ? nullptr : &*found;
}

const std::vector<Kind>& kinds() {
  static const std::vector<Kind> all = make_kinds();
  return all;
}

const Kind* find_kind(std::string_view noun) {
  const auto found = std::ranges::find(kinds(), noun, &Kind::noun);
  return found == kinds().end() ? nullptr : &*found;
}

std::string Object::family() const {
  // A client's definition has the name of the channel that it connects to.
  return noun == "CHANNEL" && (*this)["CHLTYPE"] == "CLNTCONN" ? "CLNTCONN" : kind().family;
}

const std::string& Object::operator[](std::string_view attribute) const {
  const auto stated = attributes.find(attribute);
  return stated == attributes.end() ? kind().attributes.find(attribute)->fallback : stated->second;
}

bool Object::serves_clients() const {
  return noun == "CHANNEL" && ((*this)["CHLTYPE"] == "SVRCONN" || (*this)["CHLTYPE"] == "AMQP");
}

bool Object::sends() const {
  return noun == "CHANNEL" && ((*this)["CHLTYPE"] == "SDR" || (*this)["CHLTYPE"] == "CLUSSDR");
}

bool Object::receives() const {
  return noun == "CHANNEL" && ((*this)["CHLTYPE"] == "RCVR" || (*this)["CHLTYPE"] == "CLUSRCVR");
}

std::string Object::default_object() const {
  if (noun != "CHANNEL") return kind().default_object;
  static const Attributes spelt_out{
      {"SDR", "SENDER"}, {"SVR", "SERVER"}, {"RCVR", "RECEIVER"}, {"RQSTR", "REQUESTER"}};
  const std::string& type = (*this)["CHLTYPE"];
  return "SYSTEM.DEF." + (spelt_out.contains(type) ? spelt_out.at(type) : type);
}

}  // namespace tpmon::mqsc
