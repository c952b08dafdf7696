// Puts and gets through <tpmon/pqxx.hpp>, and prints what each call gives. Its argument names the case.

#include <functional>
#include <iostream>
#include <map>
#include <tpmon/pqxx.hpp>

namespace {

using namespace std::chrono_literals;

const std::string awkward("a\0'\\\xff\"{,}", 9);

void print(const std::optional<std::int64_t>& answer) {
  std::cout << (answer ? std::to_string(*answer) : "duplicate") << ' ';
}

void put_each_way(pqxx::work& work) {
  const tpmon::PutOptions options{.key = "it's",
                                  .dedup = "d",
                                  .expiry = 1h,
                                  .reply_to = "B",
                                  .correlation_id = "c",
                                  .properties = {{"", ""}, {"fee", 1.5}, {"o'k", true}, {"who", "\"x\""}}};
  print(tpmon::put(work, "A", awkward, options));
  print(tpmon::put(work, "A", "again", options));
  print(tpmon::put(work, "A", "later", {.delay = 1h}));
  tpmon::put(work, "A", "at a time", {.dedup = "t", .due = std::chrono::system_clock::now() + 1h});
  tpmon::put_many(work, "A", {"at a time"}, {.dedups = {"u"}, .due = std::chrono::system_clock::now() + 1h});
  if (!tpmon::cancel(work, "A", "t") || !tpmon::cancel(work, "A", "u") || tpmon::cancel(work, "A", "t"))
    std::cout << "not cancelled once";
  print(tpmon::put_group(work, "ONE", {}, {.key = "k"}));
  print(tpmon::publish(work, "news", "told"));
  print(tpmon::put_many(work, "A", {awkward, "", "twice"}, {.keys = {"\"k\"", "", ""}, .dedups = {"", "", "d"}}));
  print(tpmon::put_many(work, "A", {}));
  print(tpmon::put_many(work, "B", std::vector<std::string>(100'000, "many")));
}

void get_all(pqxx::work& work) {
  work.exec("SET LOCAL bytea_output = escape");
  std::cout << tpmon::get(work, "A", {.correlation_id = "none", .wait = 1ms}).size() << '\n';
  for (const tpmon::StoredMessage& m : tpmon::get(work, "A", {.most = 9})) {
    const bool recent = std::chrono::abs(std::chrono::system_clock::now() - m.put_at) < 1h;
    std::cout << m.queue << m.seq << '|' << (m.body == awkward ? "awkward" : m.body) << '|' << m.key << '|'
              << m.dedup << '|' << m.correlation_id << '|' << m.reply_to << '|' << m.sender << '|' << m.attempt
              << recent;
    for (const auto& [name, value] : m.properties) std::cout << ' ' << name << '=' << value.text() << value.type();
    std::cout << '\n';
  }
}

void give_up_parts(pqxx::work& work) {
  {
    pqxx::subtransaction part(work, "part");
    tpmon::put(part, "B", std::to_string(tpmon::get(part, "A").size()));
  }
  try {
    pqxx::subtransaction part(work, "part");
    tpmon::put(part, "NOWHERE", "x");
  } catch (const pqxx::sql_error& error) {
    std::cout << error.sqlstate() << tpmon::get(work, "OUT").size();
  }
}

void put_after_the_end(pqxx::work& work) {
  work.abort();
  tpmon::put(work, "B", "late");
}

}  // namespace

int main(int /*argc*/, char** argv) {
  try {
    const std::map<std::string, std::function<void(pqxx::work&)>> cases{
        {"put", put_each_way},
        {"get", get_all},
        {"part", give_up_parts},
        {"ended", put_after_the_end},
        {"nul", [](pqxx::work& work) { tpmon::put(work, "A", "x", {.key = std::string("a\0b", 3)}); }},
        {"uneven",
         [](pqxx::work& work) {
           tpmon::put_many(work, "A", {"x", "y"}, {.keys = {"k"}});
         }},
        {"abandon", [](pqxx::work& work) {
           tpmon::put(work, "B", std::to_string(tpmon::get(work, "A").size()));
           throw std::runtime_error("abandoned");
         }}};
    pqxx::connection connection(argv[2]);
    pqxx::work work(connection);
    cases.at(argv[1])(work);
    work.commit();
  } catch (const pqxx::insufficient_privilege&) {
    std::cerr << "not authorized\n";
    return 1;
  } catch (const pqxx::sql_error& error) {
    std::cerr << error.sqlstate() << '\n';
    return 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
