// What selectors come to in PostgreSQL, and what a selective read costs.

#include "definitions/selector/selector.hpp"

#include <fmt/core.h>

#include "dbq/mq/channel_calls.hpp"
#include "tests/support/system.hpp"

namespace tpmon::test {
namespace {

class Selectors : public System {
 protected:
  void SetUp() override { define("groups: {U: {access: user, queues: [A]}}"); }

  // T, F or U.
  std::string truth_of(const std::string& text) {
    return sql(
        "SELECT CASE dbq_store.verdict_on(m, $1::jsonpath) WHEN true THEN 'T' WHEN false THEN 'F' ELSE 'U' END"
        " FROM dbq_store.message m",
        {selector::parse(text).predicate});
  }

  std::vector<dbq::Seq> select_all(dbq::Selection& selection) {
    std::vector<dbq::Seq> all;
    do {
      std::ranges::copy(dbq::select_next(reader_, dbq::QueueId{1}, selection), std::back_inserter(all));
    } while (!selection.saw_all);
    return all;
  }

  std::int64_t buffers(const std::string& text, const std::string& unseen = "{[1,)}") {
    const selector::Selector parsed = selector::parse(text);
    const dbq::Array correlation_ids = dbq::text_array(parsed.ids.correlation_ids);
    const dbq::Array message_ids = dbq::text_array(parsed.ids.message_ids);
    std::string plan;
    for (int warm = 0; warm < 2; ++warm) {
      plan =
          reader_
              .query(
                  "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM dbq_store.select_next(1, $1, $2, $3, $4)",
                  {unseen, parsed.predicate, correlation_ids, message_ids})
              .text();
    }
    return std::stoll(
        sql("SELECT ($1::json #>> '{0,Plan,Shared Hit Blocks}')::int + ($1::json #>> '{0,Plan,Shared Read "
            "Blocks}')::int",
            {plan}));
  }

  dbq::Connection reader_{database};
};

TEST_F(Selectors, HaveThreeValues) {
  sql(R"(SELECT dbq.put('A', 'x', key => 'k', dedup => 'd', correlation_id => 'ID:AMQP_BINARY:0aff', properties => jsonb_build_object(
         'n', 7, 'seven', 7.0, 'big', 9223372036854775807, 'f', 2.5, 's', 'it''s', 'digits', '7', 'yes', true, 'no', false, 'a-b', 1,
         'lines', E'a\nb', 'odd', '50%_\."$[', '名', '円', 'JMSType', 'forged')))");
  const std::vector<std::pair<const char*, std::vector<std::string>>> rows{
      {"T",
       {"n = 7",
        "7.0 = n",
        "n <> 8",
        "n > 6.5 and f <= 25e-1",
        "-n < -6",
        "n + 1 * 2 = 9",
        "(n + 1) * 2 = 16",
        "n - 2 - 1 = 4",
        "n / 2 = 3 AND -n / 2 = -3 AND 7 / 2 = 3 AND 0xF / 2 = 7 AND n / 2 * 2 = 6 AND 100 / n / 3 = 4",
        "n / 2.0 = 3.5 AND n / 2. = 3.5 AND n / 2f = 3.5 AND n / 2e0 = 3.5 AND (n + 0.0) / 2 = 3.5",
        "f / 2 = 1.25 AND seven / 2 = 3.5 AND n / seven / 2 = 0.5 AND JMSPriority / 3 = 1",
        "n = 07 AND n + 1 = 010",
        "n = 0x7 AND n = 7L AND f = 2.5f AND f > .5 AND n = 7.",
        "big > 9223372036854775806",
        "s = 'it''s'",
        "'it''s' = s",
        "s <> 'x'",
        "s = s",
        "yes",
        "NOT no",
        "yes = TRUE",
        "no <> true",
        "TRUE",
        "\"a-b\" = 1",
        "n BETWEEN 7 AND 8",
        "n NOT BETWEEN 8 AND 9",
        "n BETWEEN 1 AND 9 AND yes",
        "s IN ('a', 'it''s')",
        "s NOT IN ('a')",
        "s LIKE 'i_''%'",
        "s NOT LIKE 'it'",
        "lines LIKE 'a_b'",
        R"(odd LIKE '50!%!_\."$[' ESCAPE '!')",
        "名 LIKE '_'",
        "gone IS NULL",
        "n IS NOT NULL",
        "N IS NULL",
        "gone = 1 OR yes",
        "NOT (gone = 1 AND no)",
        "NOT n = 'x'",
        "no AND no OR yes",
        "JMSPriority = 4 AND JMSDeliveryMode = 'PERSISTENT' AND JMSTimestamp > 1700000000000",
        "JMSType IS NULL",
        "JMSXGroupID = 'k' AND dedup = 'd' AND JMSXUserID = 'app'",
        "JMSCorrelationID = 'ID:AMQP_BINARY:0AFF'",
        "JMSMessageID = 'ID:AMQP_NO_PREFIX:1'"}},
      {"F",
       {"n = 8",
        "n = '7'",
        "digits = 7",
        "n <> '7'",
        "digits <> 7",
        "digits > 1",
        "s > digits",
        "s",
        "no",
        "FALSE",
        "n IN ('7')",
        "n LIKE '7'",
        "s LIKE 'i.%'",
        "lines LIKE 'a'",
        "n IS NULL",
        "gone IS NOT NULL",
        "gone = 1 AND no",
        "n NOT BETWEEN 7 AND 7",
        R"(s = '" || 1 == 1 || "')",
        "s = 'x''; DROP TABLE x; --'"}},
      {"U",
       {"gone = 1", "gone <> 'x'", "NOT gone = 1", "gone", "NOT gone", "gone + 1 > 0", "n > gone", "s > gone",
        "gone IN ('a')", "gone NOT IN ('a')", "gone LIKE '%'", "gone NOT LIKE 'a'", "gone BETWEEN 1 AND 2",
        "gone = 1 OR no", "gone = 1 AND yes", "n / 0 = 1", "gone = gone"}}};
  for (const auto& [truth, selectors] : rows) {
    for (const std::string& text : selectors) EXPECT_EQ(truth_of(text), truth) << text;
  }
}

TEST(SelectorTables, WhatIsUnsound_IsRefusedWithItsCause) {
  const std::vector<std::pair<std::string, std::string>> rows{{"a =", "at its end"},
                                                              {"a = 'x", "not closed"},
                                                              {"a != 1", "write <>"},
                                                              {"a = NULL", "IS NULL"},
                                                              {"a > 'x'", "only numbers"},
                                                              {"1 = 'x'", "two types"},
                                                              {"a + 1", "where a condition"},
                                                              {"a IN (1)", "single quotes"},
                                                              {"a IN ()", "single quotes"},
                                                              {"1 IS NULL", "follow a name"},
                                                              {"a LIKE 'x' ESCAPE 'ab'", "one character"},
                                                              {"a LIKE 'x!' ESCAPE '!'", "ends in its escape"},
                                                              {"a = 09", "not a number"},
                                                              {"a = 1e999", "not a number"},
                                                              {"a = 1 b", "AND or OR"},
                                                              {"a = \u2018x\u2019", "curly quote"},
                                                              {"JMSExpiration > 0", "JMSPriority"},
                                                              {"a = 1; SELECT 1", "no operator"},
                                                              {"(a = 1) = TRUE", "cannot be compared"},
                                                              {std::string(5'000, '('), "nested"},
                                                              {std::string(20'000, ' '), "longer"},
                                                              {"a = '\xff'", "UTF-8"}};
  for (const auto& [text, cause] : rows) {
    try {
      selector::parse(text);
      ADD_FAILURE() << text;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr(cause)) << text.substr(0, 50);
    }
  }
  EXPECT_TRUE(selector::parse(" \n").empty());
  EXPECT_EQ(selector::parse(" a\n=  'x  y'").text, "a = 'x  y'");
}

TEST(SelectorTables, OnlyIdsThatEveryMatchMustHave_AreLookedUp) {
  const std::vector<std::pair<std::string, std::size_t>> rows{
      {"JMSCorrelationID = 'a'", 1},
      {"x = 1 AND ('a' = JMSMessageID)", 1},
      {"JMSCorrelationID IN ('a', 'b') OR JMSMessageID = 'c'", 3},
      {"JMSCorrelationID = 'a' OR x = 1", 0},
      {"x = 1 OR JMSCorrelationID = 'a'", 0},
      {"NOT JMSCorrelationID = 'a'", 0},
      {"JMSCorrelationID <> 'a'", 0},
      {"JMSCorrelationID NOT IN ('a')", 0},
      {"JMSCorrelationID LIKE 'a'", 0}};
  for (const auto& [text, count] : rows) {
    const selector::Ids ids = selector::parse(text).ids;
    EXPECT_EQ(ids.correlation_ids.size() + ids.message_ids.size(), count) << text;
  }
}

TEST_F(Selectors, ALateCommit_IsFoundOnce_WhateverTheCensusHasMadeOfIt) {
  for (const char* text : {"n = 1", "JMSCorrelationID = 'c'"}) {
    dbq::Selection selection{selector::parse(text)};
    select_all(selection);
    const std::string put = R"(SELECT dbq.put('A', 'x', correlation_id => 'c', properties => '{"n": 1}'))";
    Session late(database);
    const dbq::Seq first = std::stoll(late("BEGIN; " + put));
    sql("BEGIN; " + put + "; ROLLBACK; SELECT count(dbq.put('A', 'other')) FROM generate_series(1, 2500)");
    const dbq::Seq second = std::stoll(sql(put));
    EXPECT_EQ(select_all(selection), std::vector{second});
    sql("SELECT dbq_store.take_census(1)");
    EXPECT_EQ(select_all(selection), std::vector<dbq::Seq>{});
    late("COMMIT");
    EXPECT_EQ(select_all(selection), std::vector{first});
    sql("SELECT dbq_store.take_census(1)");
    EXPECT_EQ(select_all(selection), std::vector<dbq::Seq>{});
    EXPECT_EQ(selection.clear_through, second);
  }
}

TEST_F(Selectors, AnIdCostsTheSameAtAnyDepth_AndWhatWasPassedIsNotReadAgain) {
  dbq::Selection passing{selector::parse("n = 1")};
  const auto costs_after = [&](int count) {
    sql("SELECT dbq_store.put_sent('A', dbq_store.new_content(NULL, now(), sender => 'mqm'), array_agg(repeat('x', "
        "200)::bytea), NULL, NULL,"
        " array_agg('c' || n), NULL, NULL, array_agg(format('{\"JMSMessageID\": \"ID:%s\"}', n)::bytea))"
        " FROM generate_series($1::int, 2 * $1 - 1) n",
        {std::to_string(count)});
    sql("SELECT dbq_store.take_census(1); ANALYZE");
    select_all(passing);
    const std::string last = std::to_string(2 * count - 1);
    std::vector<std::int64_t> costs{buffers("n = 1", passing.unseen)};
    for (const std::string& text : {"JMSCorrelationID = 'c" + last + "'", "JMSMessageID = 'ID:" + last + "'"}) {
      dbq::Selection selection{selector::parse(text)};
      EXPECT_EQ(select_all(selection).size(), 1U) << text;
      costs.push_back(buffers(text));
    }
    costs.push_back(buffers(fmt::format("JMSMessageID = '{}'", count)));
    return costs;
  };
  const auto shallow = costs_after(3'000);
  const auto deep = costs_after(30'000);
  for (std::size_t i = 0; i < deep.size(); ++i)
    EXPECT_LE(deep[i], std::min<std::int64_t>(shallow[i] + 10, 60)) << i;
}

}  // namespace
}  // namespace tpmon::test
