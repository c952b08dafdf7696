#include "definitions/mqsc/grammar.hpp"

namespace tpmon::mqsc {
namespace {

using Name = Form::Name;

constexpr const char* object_types =
    "QUEUE QMGR CHANNEL CLNTCONN LISTENER AUTHINFO TOPIC COMMINFO NAMELIST PROCESS SERVICE RQMNAME";
constexpr const char* rule_types = "BLOCKADDR BLOCKUSER ADDRESSMAP USERMAP QMGRMAP SSLPEERMAP";

Table displaying() {
  return Table().word("ALL").inert("CMDSCOPE QSGDISP");
}

void add_object_forms(std::vector<Form>& all, const Kind& kind) {
  const Name name = kind.noun == "QMGR" ? Name::none : Name::required;
  Table display = displaying();
  Table remove = Table().choice("IGNSTATE", "NO YES").choice("AUTHREC", "YES NO");
  if (kind.noun == "QLOCAL" || kind.noun == "SUB") remove.word("NOPURGE PURGE");
  if (kind.noun == "CHANNEL") {
    remove.choice("CHLTABLE", "QMGRTBL CLNTTBL").add(Table().text("CHLTYPE"));
    display.text("CHLTYPE").text("TYPE");
  }
  all.push_back({"ALTER", kind.noun, name, Table().word("FORCE"), kind.attributes});
  all.push_back({"DISPLAY", kind.noun, name, display, kind.attributes});
  if (name == Name::none) return;
  all.push_back({"DEFINE", kind.noun, name, Table().word("NOREPLACE REPLACE").text("LIKE"), kind.attributes});
  all.push_back({"DELETE", kind.noun, name, remove, {}});
}

std::vector<Form> make_forms() {
  const Table repeatable = Table().choice("IGNSTATE", "YES NO");
  const Table record = Table().choice("OBJTYPE", object_types).text("PROFILE", 48).list("PRINCIPAL").list("GROUP");
  const Table subscription =
      Table()
          .shown("SUB TOPICSTR DURABLE SUBTYPE SUBUSER SELECTOR DEST CURDEPTH REASON ACTCONN MCAST MCMSGS MCLOST")
          .inert("SUBID NUMMSGS LMSGDATE LMSGTIME RESMDATE RESMTIME");
  Table any_queue;
  for (const char* noun : {"QLOCAL", "QALIAS", "QREMOTE"}) any_queue.add(find_kind(noun)->attributes);

  std::vector<Form> all{
      {"DISPLAY", "QUEUE", Name::required, displaying().choice("TYPE", "ALL QLOCAL QALIAS QMODEL QREMOTE"),
       any_queue},
      {"DISPLAY", "QSTATUS", Name::required,
       displaying().choice("TYPE", "QUEUE HANDLE").choice("OPENTYPE", "ALL INPUT OUTPUT"),
       Table()
           .shown("CURDEPTH IPPROCS OPPROCS UNCOM MSGAGE REASON CHANNEL CONNAME USERID APPLTAG INPUT OUTPUT "
                  "BROWSE UNSETTLED")
           .inert("MONITOR QTIME LGETDATE LGETTIME LPUTDATE LPUTTIME MONQ PID TID APPLTYPE APPLDESC")},
      {"DISPLAY", "CHSTATUS", Name::required, displaying().word("CURRENT SAVED").text("CHLTYPE").text("CONNAME"),
       Table()
           .shown("STATUS CHLTYPE CONNAME MCAUSER CLNTUSER RAPPLTAG MSGS BYTSRCVD BYTSSENT CHSTADA CHSTATI HBINT "
                  "SECPROT "
                  "SSLCIPH SSLPEER SSLCERTI INSTANCE PORT REASON")
           .shown("RQMNAME XMITQ XQMSGSA BATCHES BATCHSZ INDOUBT CURMSGS CURSEQNO LSTSEQNO CURLUWID LSTLUWID "
                  "SHORTRTS LONGRTS")
           .inert("MONITOR SUBSTATE CURSHCNV MAXSHCNV LSTMSGDA LSTMSGTI JOBNAME")},
      {"DISPLAY", "QCLUSTER", Name::required, displaying().text("CLUSTER"),
       Table().shown("CLUSTER CLUSQMGR CHANNEL PUT")},
      {"DISPLAY", "CLUSQMGR", Name::required, displaying().text("CLUSTER"),
       Table().shown("CLUSTER CHANNEL CONNAME STATUS XMITQ")},
      {"DISPLAY", "TPSTATUS", Name::required, displaying().choice("TYPE", "TOPIC SUB PUB"),
       Table()
           .shown(
               "ADMIN SUBCOUNT PUBCOUNT DURSUB USEDLQ COMMINFO MDURMDL MNDURMDL PUB NUMPUBS CHANNEL CONNAME USERID")
           .add(subscription)},
      {"DISPLAY", "SBSTATUS", Name::required,
       displaying().choice("DURABLE", "ALL YES NO").choice("SUBTYPE", "ALL USER ADMIN API"), subscription},
      {"PING", "CHANNEL", Name::required, Table().inert("DATALEN")},
      {"RESET", "CHANNEL", Name::required, Table().number("SEQNUM", 1, 999'999'999, "1")},
      {"RESOLVE", "CHANNEL", Name::required,
       Table().choice("ACTION", "COMMIT BACKOUT").number("SEQNUM", 0, INT64_MAX, "0")},
      {"DISPLAY", "LSSTATUS", Name::required, displaying(),
       Table()
           .shown("STATUS IPADDR PORT INSTANCE REASON")
           .inert("PID STARTDA STARTTI TRPTYPE CONTROL BACKLOG DESCR")},
      {"DISPLAY", "CONN", Name::required, displaying().choice("TYPE", "CONN HANDLE ALL *"),
       Table()
           .shown("APPLTAG CHANNEL CONNAME USERID")
           .inert("PID TID APPLTYPE APPLDESC CONNOPTS UOWSTATE EXTCONN OBJNAME")},
      {"DISPLAY", "SVSTATUS", Name::required, displaying(), Table().inert("STATUS PID")},
      {"DISPLAY", "QMSTATUS", Name::none, displaying(),
       Table().shown("QMNAME STATUS CONNS").inert("CHINIT CMDSERV STARTDA STARTTI INSTNAME")},
      {"CLEAR", "QLOCAL"},
      {"PING", "QMGR", Name::none},
      {"START", "CHANNEL", Name::required, repeatable},
      {"STOP", "CHANNEL", Name::required,
       Table(repeatable).choice("MODE", "QUIESCE FORCE TERMINATE").choice("STATUS", "STOPPED INACTIVE")},
      {"START", "LISTENER", Name::optional, repeatable},
      {"STOP", "LISTENER", Name::required, repeatable},
      {"START", "SERVICE", Name::required, repeatable},
      {"STOP", "SERVICE", Name::required, repeatable},
      {"REFRESH", "SECURITY", Name::optional, Table().choice("TYPE", "AUTHSERV CONNAUTH SSL CLASSES")},
      {"SET", "CHLAUTH", Name::required,
       Table().choice("TYPE", rule_types).choice("ACTION", "ADD REPLACE REMOVE REMOVEALL"), rule_attributes()},
      {"DISPLAY", "CHLAUTH", Name::required,
       displaying()
           .choice("TYPE", (std::string("ALL ") + rule_types).c_str())
           .choice("MATCH", "GENERIC EXACT ALL RUNCHECK")
           .text("ADDRESS")
           .text("CLNTUSER")
           .text("QMNAME")
           .text("SSLPEER")
           .text("SSLCERTI"),
       Table(rule_attributes()).shown("TYPE")},
      {"SET", "AUTHREC", Name::none, Table(record).list("AUTHADD").list("AUTHRMV").inert("SERVCOMP")},
      {"DELETE", "AUTHREC", Name::none, Table(record).choice("IGNSTATE", "NO YES")},
      {"DISPLAY", "AUTHREC", Name::none, displaying().add(record).choice("MATCH", "PROFILE MEMBERSHIP EXACT"),
       Table().shown("ENTITY ENTTYPE AUTHLIST OBJTYPE")},
      {"DISPLAY", "ENTAUTH", Name::none,
       displaying().choice("OBJTYPE", object_types).text("OBJNAME").list("PRINCIPAL").list("GROUP"),
       Table().shown("ENTITY ENTTYPE AUTHLIST")},
      {"SET", "POLICY", Name::required, {}, Table().inert("ACTION ENCALG ENFORCE KEYREUSE RECIP SIGNALG SIGNER")},
  };
  for (const Kind& kind : kinds()) add_object_forms(all, kind);
  return all;
}

}  // namespace

const Table& rule_attributes() {
  static const Table table = Table()
                                 .text("DESCR")
                                 .text("SSLPEER")
                                 .text("SSLCERTI")
                                 .text("CLNTUSER", 64)
                                 .text("QMNAME", 48)
                                 .text("ADDRESS", 128)
                                 .list("ADDRLIST")
                                 .list("USERLIST")
                                 .choice("USERSRC", "MAP NOACCESS CHANNEL")
                                 .text("MCAUSER", 64)
                                 .choice("CHCKCLNT", "ASQMGR REQDADM REQUIRED")
                                 .choice("WARN", "NO YES")
                                 .inert("CUSTOM CMDSCOPE");
  return table;
}

const std::vector<Form>& forms() {
  static const std::vector<Form> all = make_forms();
  return all;
}

std::string_view spelt_out(std::string_view keyword) {
  static const std::map<std::string_view, std::string_view> abbreviations{
      {"ALT", "ALTER"},   {"DEF", "DEFINE"},    {"DIS", "DISPLAY"},  {"REF", "REFRESH"}, {"STA", "START"},
      {"Q", "QUEUE"},     {"QL", "QLOCAL"},     {"QR", "QREMOTE"},   {"QA", "QALIAS"},   {"QM", "QMODEL"},
      {"CHL", "CHANNEL"}, {"LSTR", "LISTENER"}, {"NL", "NAMELIST"},  {"PRO", "PROCESS"}, {"CHS", "CHSTATUS"},
      {"QS", "QSTATUS"},  {"SEC", "SECURITY"},  {"TARGQ", "TARGET"}, {"RES", "RESOLVE"}, {"QC", "QCLUSTER"},
      {"TPS", "TPSTATUS"}};
  const auto found = abbreviations.find(keyword);
  return found == abbreviations.end() ? keyword : found->second;
}

}  // namespace tpmon::mqsc
