#include "definitions/mqsc/kinds.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace tpmon::mqsc {
namespace {

using Effect = Attribute::Effect;
using Type = Attribute::Type;

constexpr std::int64_t most = 999'999'999;
constexpr std::int64_t longest_mq_message = 104'857'600;
constexpr const char* no_exits = "tpmon runs no exits";
constexpr const char* all_persistent = "every message is persistent";
constexpr const char* no_expiry_cap = "no message would expire by it; have senders give an expiry";
constexpr const char* even_spread = "puts go to the reachable instances in turn, or by their key";
constexpr const char* on_or_off = "ENABLED DISABLED";
constexpr const char* yes_or_no = "YES NO";
constexpr const char* monitoring_levels = "QMGR OFF LOW MEDIUM HIGH NONE";

Table common() {
  return Table()
      .text("DESCR")
      .inert("CUSTOM CMDSCOPE")
      .inert_choice("QSGDISP", "QMGR COPY GROUP PRIVATE SHARED")
      .shown("ALTDATE ALTTIME");
}

Table any_queue() {
  return common()
      .choice("PUT", "ENABLED DISABLED")
      .inert_choice("NPMCLASS", "NORMAL HIGH", all_persistent)
      .inert_choice("DEFPSIST", yes_or_no, all_persistent, "YES")
      .inert_number("DEFPRTY", 9, "", "a queue keeps its order, whatever the priority")
      .inert_choice("MSGDLVSQ", "PRIORITY FIFO", "a queue keeps its order, whatever the priority")
      .text("CLUSTER", 48)
      .name("CLUSNL")
      .inert_choice("DEFBIND", "OPEN NOTFIXED GROUP", even_spread)
      .misleading("CLWLPRTY CLWLRANK", even_spread, "0")
      .misleading("CLWLUSEQ", "a local instance always takes the put", "QMGR LOCAL")
      .misleading("CAPEXPRY", no_expiry_cap, "NOLIMIT")
      .misleading("PROPCTL", "a message always keeps its properties", "COMPAT ALL FORCE V6COMPAT")
      .inert_choice("DEFPRESP", "SYNC ASYNC")
      .inert_choice("DEFREADA", "NO YES DISABLED")
      .inert_choice("SCOPE", "QMGR CELL")
      .inert_choice("OTELTRAC", "QMGR OFF ON")
      .inert_choice("OTELPCTL", "QMGR MANUAL AUTO")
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
      .choice("DEFSOPT", "SHARED EXCL")
      .word("NOTRIGGER TRIGGER", Effect::none)
      .word("HARDENBO NOHARDENBO", Effect::none)
      .misleading("STREAMQ", "that queue would get no copies; publish to a topic, and subscribe both queues")
      .inert("CFSTRUCT CLCHNAME INITQ PROCESS STGCLASS TRIGDATA")
      .inert_choice("ACCTQ STATQ", "QMGR OFF ON")
      .inert_choice("DISTL", yes_or_no)
      .inert_choice("IMGRCOVQ", "QMGR YES NO")
      .inert_choice("INDXTYPE", "NONE MSGID CORRELID GROUPID MSGTOKEN")
      .inert_choice("MONQ", monitoring_levels)
      .inert_choice("QDPHIEV QDPLOEV QDPMAXEV", on_or_off)
      .inert_choice("QSVCIEV", "NONE HIGH OK")
      .inert_choice("STRMQOS", "BESTEF MUSTDUP")
      .inert_choice("TRIGTYPE", "FIRST EVERY DEPTH NONE")
      .inert_number("MAXFSIZE", 267'386'880, "DEFAULT")
      .inert_number("QDEPTHHI QDEPTHLO", 100)
      .inert_number("QSVCINT RETINTVL TRIGDPTH", most)
      .inert_number("TRIGMPRI", 9);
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
      .choice("EVENTFMT", "JSON PCF")
      .inert("REPOS REPOSNL", "a member learns only from the partners of its own cluster senders")
      .inert_choice("AUTHOREV SSLEV", on_or_off, "the monitor's log has these refusals")
      .inert_choice("CMDEV", "ENABLED DISABLED NODISPLAY", "tpmon audit lists every change")
      .inert_choice("CONFIGEV", on_or_off, "tpmon audit lists every change")
      .inert_choice("REVDNS", on_or_off, "host names are never looked up")
      .misleading("PSMODE",
                  "topics stay in use; ALTER TOPIC(SYSTEM.BASE.TOPIC) PUB(DISABLED) SUB(DISABLED) shuts them",
                  "ENABLED COMPAT")
      .misleading("PARENT", "no publication would pass to or from that queue manager")
      .misleading("CLWLUSEQ", "a local instance always takes the put", "LOCAL")
      .misleading("CLWLMRUC", even_spread, "999999999")
      .misleading("MAXPROPL", "properties may always take 64 KiB", "NOLIMIT")
      .inert("CLWLDATA")
      .inert_choice("ACCTCONO BRIDGEEV CHAD CHADEV INHIBTEV LOCALEV LOGGEREV PERFMEV PSCLUS REMOTEEV STRSTPEV",
                    on_or_off)
      .inert_choice("ACCTMQI STATMQI", "OFF ON")
      .inert_choice("ACCTQ STATQ OTELTRAC", "OFF ON NONE")
      .inert_choice("ACTIVREC ROUTEREC", "MSG QUEUE DISABLED")
      .inert_choice("ADOPTCHK", "ALL QMNAME NETADDR NONE")
      .inert_choice("ADOPTMCA", "ALL NO")
      .inert_choice("DEFCLXQ", "SCTQ CHANNEL")
      .inert_choice("IMGRCOVO IMGRCOVQ", yes_or_no)
      .inert_choice("IMGSCHED OTELPCTL", "MANUAL AUTO")
      .inert_choice("IPADDRV", "IPV4 IPV6")
      .inert_choice("MONACLS MONCHL MONQ STATACLS STATCHL", monitoring_levels)
      .inert_choice("PSNPMSG", "DISCARD KEEP")
      .inert_choice("PSNPRES", "NORMAL SAFE DISCARD KEEP")
      .inert_choice("PSSYNCPT", "IFPER YES")
      .inert_choice("SCHINIT SCMDSERV", "QMGR MANUAL")
      .inert_number("ACCTINT ACTCHL CCSID CLWLLEN MAXCHL PSRTYCNT STATINT TREELIFE TRIGINT", most)
      .inert_number("EXPRYINT IMGINTVL IMGLOGLN", most, "OFF")
      .inert_number("MARKINT", most, "NOLIMIT")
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
      .inert_number("AMQPKA KAINT BATCHHB", most, "AUTO", "HBINT sets the heartbeat")
      .inert_number("BATCHINT", most, "", "a batch never waits to fill")
      .inert_number("DISCINT", 999'999, "", "a sender stays connected")
      .inert_choice("NPMSPEED", "FAST NORMAL", all_persistent)
      .inert_number("SEQWRAP", most, "", "the count never wraps")
      .misleading("CLWLPRTY CLWLRANK", even_spread, "0")
      .misleading("CLWLWGHT", even_spread, "50")
      .misleading("PROPCTL", "a message always keeps its properties", "COMPAT ALL")
      .inert_choice("CONVERT", yes_or_no, "no body is converted, and the partner needs none")
      .inert_choice("AFFINITY", "PREFERRED NONE")
      .inert_choice("COMPHDR", "NONE SYSTEM")
      .inert_choice("COMPMSG", "NONE RLE ZLIBFAST ZLIBHIGH LZ4FAST LZ4HIGH ANY")
      .inert_choice("DEFCDISP", "PRIVATE SHARED FIXSHARED")
      .inert_choice("DEFRECON", "NO YES QMGR DISABLED")
      .inert_choice("MCATYPE", "PROCESS THREAD")
      .inert_choice("MONCHL STATCHL", monitoring_levels)
      .inert_number("BACKLOG SHARECNV", most)
      .inert_number("CLNTWGHT", 99)
      .inert_number("NETPRTY", 9)
      .inert("MCANAME MODENAME MRDATA MSGDATA QMNAME RCVDATA SCYDATA SENDDATA TPNAME USERID")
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
      .inert_number("FAILDLAY", 60, "", "guesses are always slowed")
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
      .inert_choice("DEFPSIST", "ASPARENT YES NO", "every message on a queue is persistent")
      .misleading("PMSGDLV", "a publication fails only if a durable subscription would miss it", "ASPARENT ALLDUR")
      .inert_choice("NPMSGDLV", "ASPARENT ALL ALLAVAIL ALLDUR", "every message on a queue is persistent")
      .misleading("CLUSTER",
                  "no publication would reach another queue manager; define a subscription with DESTQMGR")
      .misleading("CAPEXPRY", no_expiry_cap, "ASPARENT NOLIMIT")
      .inert_choice("CLROUTE", "DIRECT TOPICHOST", "a topic belongs to one queue manager")
      .inert_choice("PROXYSUB", "FIRSTUSE FORCE", "a topic belongs to one queue manager")
      .inert_choice("PUBSCOPE SUBSCOPE", "ASPARENT QMGR ALL", "a topic belongs to one queue manager")
      .inert_choice("DEFPRESP", "ASPARENT SYNC ASYNC")
      .inert_number("DEFPRTY", 9, "ASPARENT")
      .inert_choice("TYPE", "LOCAL")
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
      .misleading("EXPIRY", "the subscription would go on until it is deleted", "UNLIMITED")
      .misleading("REQONLY", "its queue would get every publication, with none requested", "NO")
      .misleading("SUBLEVEL", "no subscription intercepts another's publications", "1")
      .misleading("DESTCORL", "a publication keeps its own correlation id",
                  "000000000000000000000000000000000000000000000000")
      .misleading("PUBPRTY", "a publication keeps its own priority", "ASPUB ASQDEF")
      .inert_choice("PSPROP", "NONE COMPAT MSGPROP RFH2")
      .inert_choice("SUBSCOPE", "ALL QMGR")
      .inert_choice("VARUSER", "ANY FIXED")
      .inert("PUBACCT PUBAPPID USERDATA")
      .text("SELECTOR", 10'240)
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
       holding_queue().choice("DEFTYPE", "TEMPDYN PERMDYN").inert_choice("USAGE", "NORMAL XMITQ", "", "NORMAL")},
      {"QALIAS", "QUEUE", "Queue", "SYSTEM.DEFAULT.ALIAS.QUEUE", 8006, 8008, 8007, 8409, "",
       any_queue()
           .choice("GET", "ENABLED DISABLED")
           .name("TARGET")
           .misleading("TARGTYPE", "an alias leads only to a queue; publish to the topic itself", "QUEUE")},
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
       common().list("NAMES").inert_choice("NLTYPE", "NONE QUEUE Q CLUSTER AUTHINFO")},
      {"PROCESS", "PROCESS", "Process", "SYSTEM.DEFAULT.PROCESS", 8010, 8012, 8011, 8407,
       "its program is never run", common().inert("APPLICID APPLTYPE ENVRDATA USERDATA")},
      {"SERVICE", "SERVICE", "Service", "SYSTEM.DEFAULT.SERVICE", 8625, 8624, 8627, 8629,
       "its programs are never run",
       common()
           .inert_choice("CONTROL", "MANUAL QMGR STARTONLY")
           .inert_choice("SERVTYPE", "COMMAND SERVER")
           .inert("STARTARG STARTCMD STDERR STDOUT STOPARG STOPCMD")},
  };
}

}  // namespace

std::string Attribute::objection_to(const std::string& value) const {
  const auto is_chosen = [&](const std::string& item) { return std::ranges::count(choices, upper_case(item)) > 0; };
  if (effect == Effect::acts || effect == Effect::shown || value.empty()) return "";
  // Where MQ kept it before it was an attribute.
  if (name == "CUSTOM" && upper_case(value).find("CAPEXPRY") != std::string::npos)
    return fmt::format("CAPEXPRY in CUSTOM is refused, since ignoring it would change what happens to messages: {}",
                       no_expiry_cap);
  if (effect != Effect::none) {
    if (is_chosen(value)) return "";
    return effect == Effect::unsafe
               ? fmt::format("{} is refused, since ignoring it would weaken security: {}", name, why)
               : fmt::format(
                     "{}({}) is refused, since ignoring it would change what happens to messages: {}. It may be {}",
                     name, value, why, choices.empty() ? "only blank" : fmt::to_string(fmt::join(choices, " or ")));
  }
  const bool is_number = value.size() <= 18 && value.find_first_not_of("0123456789") == std::string::npos;
  if (highest > 0 && is_number
          ? std::stoll(value) <= highest
          : (choices.empty() && highest == 0) ||
                (name.starts_with("COMP") ? std::ranges::all_of(split(value, ','), is_chosen) : is_chosen(value)))
    return "";
  std::vector<std::string> allowed = choices;
  if (highest > 0) allowed.push_back(fmt::format("0 to {}", highest));
  return fmt::format("{}({}) is not one of {}", name, value, fmt::join(allowed, ", "));
}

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

Table& Table::inert_choice(const char* names, const char* choices, const char* why, const char* fallback) {
  for (const std::string& each : split(names, ' '))
    inert(each.c_str(), why, fallback).back().choices = split(choices, ' ');
  return *this;
}

Table& Table::inert_number(const char* names, std::int64_t highest, const char* words, const char* why) {
  for (const std::string& each : split(names, ' ')) inert_choice(each.c_str(), words, why).back().highest = highest;
  return *this;
}

// They have no fallback, as when they were only stored.
Table& Table::misleading(const char* names, const char* why, const char* harmless) {
  for (const std::string& each : split(names, ' '))
    inert_choice(each.c_str(), harmless, why).back().effect = Effect::misleading;
  return *this;
}

Table& Table::refused(const char* names, const char* why, const char* harmless) {
  for (const std::string& each : split(names, ' ')) {
    list(each.c_str(), harmless).back().type = Type::loose;
    back().effect = Effect::unsafe;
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
