#include "monitor/console/api.hpp"

#include <thread>

#include "base/digest.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "dbq/catalog/authority.hpp"
#include "monitor/admin/policy.hpp"
#include "monitor/security/address.hpp"
#include "monitor/security/rule.hpp"

namespace tpmon::console {
namespace {

using net::Passwords;
using std::chrono::seconds;

Response json_response(int status, const Json& json) {
  return {status, to_text(json), "application/json"};
}

Response refusal(int status, const std::string& text, const std::string& hint = "") {
  return json_response(status, {{"error", text}, {"hint", hint}});
}

Response refusal(const Error& error) {
  const auto* failure = dynamic_cast<const admin::Failure*>(&error);
  const int status = failure != nullptr && failure->code == admin::failures::not_authorized.reason ? 403
                     : error.reason() == Reason::usage                                             ? 400
                     : error.reason() == Reason::unknown_queue                                     ? 404
                     : error.reason() == Reason::unreachable                                       ? 503
                                                                                                   : 409;
  return refusal(status, error.what(), error.hint());
}

// A call needs a token that only this origin's pages hold, and no cookie is ever set. This is a second guard.
bool is_cross_site(const Request& request) {
  if (const std::string site = request.header("sec-fetch-site"); !site.empty()) return site != "same-origin";
  const std::string origin = request.header("origin");
  return !origin.empty() && !origin.ends_with("://" + request.header("host"));
}

// No argument is nested, and copying what is would recurse as deep as the sender liked.
Json parse_arguments(const std::string& body) {
  constexpr int most_arguments = 64;
  Json arguments = Json::parse(
      body,
      [keys = 0](int depth, Json::parse_event_t event, Json& /*value*/) mutable {
        if (event == Json::parse_event_t::key && ++keys > most_arguments)
          throw Error(Reason::usage, "there are too many arguments");
        if (depth > 1) throw Error(Reason::usage, "an argument cannot be nested");
        return true;
      },
      false);
  if (!arguments.is_object()) throw Error(Reason::usage, "the request is not a JSON object");
  return arguments;
}

std::string hash_of(dbq::Connection& connection, const std::string& user) {
  const std::vector<dbq::User> found = dbq::list_users(connection, user);
  return found.empty() ? "" : found[0].password;
}

}  // namespace

Api::Api(net::Loop& loop, const supervisor::SideSetup& setup)
    : setup_(setup), logins_(setup.definitions.console_login), passwords_(loop), threads_(loop, 3), door_(loop, 1) {
  for (Calls more :
       {queue_calls(), key_calls(), dead_letter_calls(), job_calls(), time_calls(), system_calls(), mqsc_calls()})
    calls_.merge(more);
  std::thread([this] { passwords_.run(); }).detach();
  std::thread([this] { charts_.run(setup_); }).detach();
}

void Api::handle(const Request& request, const Reply& reply) {
  const std::string name = request.path.substr(std::string_view("/api/").size());
  if (request.method != "POST") return reply(refusal(405, "a call is a POST"));
  if (is_cross_site(request)) return reply(refusal(403, "the request comes from another site"));
  if (!request.header("content-type").starts_with("application/json"))
    return reply(refusal(415, "a call is application/json"));
  if (!request.secure && !security::Address::parse(request.peer).is_loopback())
    return reply(refusal(403, "a login from another host needs HTTPS",
                         "Set console_certificate and console_key, or use an SSH tunnel."));
  try {
    if (name == "login") return log_in(request, parse_arguments(request.body.substr(0, 8 << 10)), reply);
    const std::string credentials = request.header("authorization");
    const std::string token = credentials.starts_with("Bearer ") ? credentials.substr(7) : "";
    const std::optional<Login> login = logins_.find(token);
    if (!login) return reply(refusal(401, logins_.why_ended(token)));
    if (name == "logout") {
      logins_.close(token);
      return reply(json_response(200, Json::object()));
    }
    if (!calls_.contains(name)) return reply(refusal(404, "there is no such call"));
    const std::string once = request.header("idempotency-key");
    const std::optional<Reply> answer =
        once.empty() ? reply : repeats_.admit(Digest().add(token).add(once).hex(), reply);
    if (!answer) return;
    threads_.answer([this, name, login = *login, body = request.body] { return call(name, login, body); },
                    [this, token, reply = *answer](Response response) {
                      if (response.status == 401) logins_.close(token);
                      reply(std::move(response));
                    });
  } catch (const Error& error) {
    reply(refusal(error));
  }
}

Response Api::call(const std::string& name, const Login& login, const std::string& body) const {
  try {
    dbq::Databases databases = open_databases(setup_, seconds(120));
    if (hash_of(databases.manager(), login.user) != login.hash ||
        admin::check_connect(databases.manager(), login.user))
      return refusal(401, "your password or authority has changed");
    Caller caller(databases, charts_, login.user, parse_arguments(body));
    return json_response(200, calls_.at(name)(caller));
  } catch (const Error& error) {
    return refusal(error);
  }
}

void Api::log_in(const Request& request, const Json& arguments, const Reply& reply) {
  if (!arguments.value("user", Json()).is_string() || !arguments.value("password", Json()).is_string())
    throw Error(Reason::usage, "a login needs a user and a password");
  Passwords::Attempt attempt{
      .user = printable(arguments["user"].get<std::string>().substr(0, security::longest_user_name + 1)),
      .password = arguments["password"],
      .address = request.peer};
  door_.submit(
      [this, attempt, reply]() mutable -> net::Task {
        try {
          dbq::Databases databases = open_databases(setup_, seconds(10));
          dbq::Connection& database = databases.manager();
          const Account account{hash_of(database, attempt.user), admin::check_connect(database, attempt.user),
                                dbq::manager_name(database)};
          attempt.hash = account.hash;
          attempt.deadline = Clock::now() + seconds(5);
          attempt.done = [this, user = attempt.user, peer = attempt.address, account,
                          reply](Passwords::Verdict verdict) { reply(admit(user, peer, account, verdict)); };
          return [this, attempt] { passwords_.check(attempt); };
        } catch (const Error&) {
          return [reply] { reply(refusal(503, "the database does not answer; the monitor's log says why")); };
        }
      },
      reply);
}

Response Api::admit(const std::string& user, const std::string& peer, const Account& account,
                    Passwords::Verdict verdict) {
  // An unknown name may be a password typed in the wrong place.
  const std::string whom =
      account.hash.empty() ? "a user that does not exist or has no password" : "user '" + user + "'";
  if (verdict == Passwords::Verdict::throttled)
    return refusal(429, "too many wrong passwords; try again in a while");
  if (verdict == Passwords::Verdict::wrong || account.barred) {
    const bool wrong = verdict == Passwords::Verdict::wrong;
    log(event::login_refused, "the console refused {} from {}: {}", whom, peer,
        wrong ? "a wrong password" : *account.barred);
    return wrong ? refusal(401, "the user or the password is wrong")
                 : refusal(403, user + " lacks +connect on the queue manager",
                           "An administrator grants it with: tpmon setmqaut -t qmgr -p " + user + " +connect");
  }
  log(event::login, "{} logged in to the console from {}", whom, peer);
  return json_response(
      200, {{"token", logins_.open({user, account.hash})}, {"user", user}, {"manager", account.manager}});
}

}  // namespace tpmon::console
