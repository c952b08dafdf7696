// A service of libpqxx code. It records its body in `effect`, and then does what the body names.

#include <filesystem>
#include <functional>
#include <map>
#include <tpmon/pqxx.hpp>

namespace {

void note(pqxx::transaction_base& work, const std::string& text) {
  work.exec("INSERT INTO effect (body) VALUES (" + work.quote(text) + ")");
}

void fail_once(pqxx::transaction_base& work, const std::string& name, const std::string& sql) {
  if (std::filesystem::create_directory(name)) work.exec(sql);
}

using Work = tpmon::PqxxTransaction;
using Tx = tpmon::Transaction;

void stream_a_row(Tx& /*tx*/, Work& work) {
#if PQXX_VERSION_MAJOR >= 7
  auto stream = pqxx::stream_to::raw_table(work, "effect", "body");
#else
  pqxx::stream_to stream(work, "effect", std::vector<std::string>{"body"});
#endif
  stream << std::make_tuple(std::string("streamed"));
  stream.complete();
}

const std::map<std::string, std::function<void(Tx&, Work&)>> deeds{
    {"plain", [](Tx&, Work&) {}},
    {"commit", [](Tx&, Work& work) { work.commit(); }},
    {"commit-then-throw",
     [](Tx&, Work& work) {
       work.commit();
       throw tpmon::Rollback("after commit()");
     }},
    {"abort", [](Tx&, Work& work) { work.abort(); }},
    {"badsql", [](Tx&, Work& work) { work.exec("SELECT 1 / 0"); }},
    {"swallow",
     [](Tx&, Work& work) {
       try {
         work.exec("SELECT 1 / 0");
       } catch (const pqxx::sql_error&) {
         return;
       }
     }},
    {"reject",
     [](Tx&, Work& work) {
       try {
         work.exec("SELECT 1 / 0");
       } catch (const pqxx::sql_error& error) {
         throw tpmon::Reject("caught " + error.sqlstate());
       }
     }},
    {"convert", [](Tx&, Work& work) { static_cast<void>(work.exec("SELECT 'x'")[0][0].as<int>()); }},
    {"savepoint",
     [](Tx&, Work& work) {
       try {
         pqxx::subtransaction part(work, "part");
         note(part, "undone");
         part.exec("SELECT 1 / 0");
       } catch (const pqxx::sql_error&) {
         note(work, "recovered");
       }
     }},
    {"savepoint-escapes", [](Tx&, Work& work) { pqxx::subtransaction(work, "part").exec("SELECT 1 / 0"); }},
    {"prepare",
     [](Tx&, Work& work) {
       work.conn().prepare("mine", "INSERT INTO effect (body) VALUES ('prepared')");
#if PQXX_VERSION_MAJOR >= 7
       work.exec("EXECUTE mine");
#else
       work.exec_prepared("mine");
#endif
     }},
    {"mixed",
     [](Tx& tx, Work& work) {
       tx.exec("INSERT INTO effect (body) VALUES ('first')");
       note(work, "second");
       tx.put("OUT", "third");
       tpmon::put(work, "OUT", "fourth");
     }},
    {"stream", stream_a_row},
    {"no-row", [](Tx&, Work& work) { static_cast<void>(work.exec("SELECT WHERE false").at(0)); }},
    {"caught-outside", [](Tx&, Work&) { throw std::domain_error("half done"); }},
    {"full", [](Tx&, Work& work) { tpmon::put(work, "SMALL", "x"); }},
    {"contend",
     [](Tx&, Work& work) { fail_once(work, "contended", "DO $$ BEGIN RAISE serialization_failure; END $$"); }},
    {"cut", [](Tx&, Work& work) { fail_once(work, "cut", "SELECT pg_terminate_backend(pg_backend_pid())"); }},
};

}  // namespace

TPMON_SERVICE(deed)(tpmon::Transaction& tx, const tpmon::Message& message) {
  const std::string body(message.body());
  try {
    tpmon::PqxxTransaction work(tx);
    note(work, body);
    deeds.at(body)(tx, work);
  } catch (const std::domain_error&) {
    return;
  }
  if (body != "stream") tx.exec("DO $$ BEGIN RAISE WARNING 'libpqxx has gone'; END $$");
}
