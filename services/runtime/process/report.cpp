#include "services/runtime/process/report.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/json.hpp"
#include "base/sqlstates.hpp"

namespace tpmon::services {
namespace {

Failure reported_failure(const std::string& step, std::size_t place, const std::string& code,
                         const std::string& delay, const std::string& text) {
  if (code == sqlstate_of("transaction_ended") || (code == sqlstate_of("unknown_cursor") && step == "commit"))
    return {.cause = Cause::fault,
            .text = "the handler tried to commit or roll back by itself",
            .message = step == "handler" ? std::optional(place) : std::nullopt};
  if (code == sqlstate_of("transaction_failed") && step == "commit")
    return {.text = "the handler caught a SQL error, and returned with its transaction lost"};
  // Class 08 is a connection's trouble, of which the server has said nothing.
  const bool is_silent = code.starts_with("08");
  const bool is_lost = is_silent || code == sqlstate_of("idle_in_transaction");
  const std::string state = code == "-" || is_silent ? "" : code;
  const bool is_bad_reply = step == "commit" && code == sqlstate_of("bad_argument");
  const dbq::Purpose purpose = step == "handler" ? dbq::Purpose{dbq::Phase::service, place}
                               : is_bad_reply
                                   ? dbq::Purpose{}
                                   : dbq::Purpose{step == "begin" ? dbq::Phase::setup : dbq::Phase::commit};
  Failure failure =
      failure_of({Error(is_lost ? Reason::unreachable : reason_for_sqlstate(state), text, delay, state),
                  purpose,
                  {.last_words = state}});
  // No handler has run, and the process connects again by itself.
  if (step == "begin" && failure.cause == Cause::disconnected) failure.cause = Cause::unavailable;
  return failure;
}

}  // namespace

std::optional<Outcome> read_report(const std::string& report, std::size_t count) {
  if (report == "committed") return Outcome{count};
  std::istringstream fields(report);
  std::string word;
  std::string step;
  std::size_t place = 0;
  std::string code;
  std::string delay;
  std::string text;
  const bool is_whole = static_cast<bool>(fields >> word >> step >> place >> code >> delay);
  if (!is_whole || word != "failed" || (step != "begin" && step != "handler" && step != "commit") ||
      place >= count || (code != "-" && code.size() != 5))
    return std::nullopt;
  std::getline(fields >> std::ws, text);
  return Outcome{0, reported_failure(step, place, code, delay, text)};
}

std::string write_outcome(const Outcome& outcome) {
  constexpr std::size_t longest_text = 4'000;
  Json json{{"committed", outcome.committed}};
  if (outcome.thread_ended) json["thread_ended"] = *outcome.thread_ended;
  if (const auto& failure = outcome.failure) {
    json.update({{"cause", failure->cause},
                 {"text", failure->text.substr(0, longest_text)},
                 {"retry_ms", failure->retry_after.count()}});
    if (failure->message) json["message"] = *failure->message;
    if (const auto& error = failure->statement) {
      json.update({{"reason", error->reason()},
                   {"sqlstate", error->sqlstate()},
                   {"phase", error->purpose().phase},
                   {"put_to", error->diagnosis().put_to},
                   {"names", error->diagnosis().names},
                   {"last_words", error->diagnosis().last_words}});
    }
  }
  return to_text(json);
}

std::optional<Outcome> read_outcome(const std::string& report, std::size_t count) try {
  const Json json = Json::parse(report);
  Outcome outcome{json.at("committed")};
  if (outcome.committed > count || json.value("message", std::size_t{0}) >= count) return std::nullopt;
  if (json.contains("thread_ended")) outcome.thread_ended = json["thread_ended"].get<long>();
  if (!json.contains("cause")) return outcome.committed > 0 ? std::optional(outcome) : std::nullopt;
  Failure& failure = outcome.failure.emplace(
      Failure{.cause = json["cause"],
              .text = json.at("text"),
              .retry_after = std::chrono::milliseconds(json.at("retry_ms").get<std::int64_t>())});
  if (json.contains("message")) failure.message = json["message"].get<std::size_t>();
  if (json.contains("reason")) {
    failure.statement.emplace(
        Error(json["reason"], failure.text, "", json.at("sqlstate")),
        dbq::Purpose{json.at("phase"), failure.message},
        dbq::Diagnosis{
            .put_to = json.at("put_to"), .names = json.at("names"), .last_words = json.at("last_words")});
  }
  return outcome;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace tpmon::services
