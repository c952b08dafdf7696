#include "definitions/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "definitions/cron.hpp"

namespace tpmon::definitions {
namespace {

// A codec turns one written value into a member's value and back.

struct Integer {
  int lowest;
  int highest;
  [[nodiscard]] int read(const std::string& text) const {
    return static_cast<int>(parse_integer(text, lowest, highest));
  }
  static std::string write(int value, Form /*form*/) { return std::to_string(value); }
};

struct ReadCheckInterval : Integer {
  ReadCheckInterval() : Integer{0, 3600} {}
  [[nodiscard]] int read(const std::string& text) const {
    const int seconds = Integer::read(text);
    if (seconds > 0 && seconds < 10) throw Error(Reason::usage, "'" + text + "' is neither 0 nor from 10 to 3600");
    return seconds;
  }
};

struct Capacity {
  static std::optional<int> read(const std::string& text) {
    if (equal_ignoring_case(text, "unlimited")) return std::nullopt;
    return Integer{1, INT32_MAX}.read(text);
  }
  static std::string write(std::optional<int> value, Form /*form*/) {
    return value ? std::to_string(*value) : "unlimited";
  }
};

struct Duration {
  static std::chrono::milliseconds read(const std::string& text) { return parse_duration(text); }
  static std::string write(std::chrono::milliseconds value, Form /*form*/) { return format_duration(value); }
};

// "20/s", "5/min", "100/h" or "1/30s".
struct CallRate {
  static Rate read(const std::string& text) {
    const std::size_t slash = text.find('/');
    if (slash == std::string::npos)
      throw Error(Reason::usage, "'" + text + "' is not a rate such as 20/s, 5/min or 1/30s");
    const std::string per(trim(text.substr(slash + 1)));
    const bool has_number = per.empty() || std::isalpha(static_cast<unsigned char>(per[0])) == 0;
    const Rate rate{Integer{1, 1'000'000}.read(std::string(trim(text.substr(0, slash)))),
                    parse_duration(has_number ? per : "1" + per)};
    if (rate.per.count() == 0 || rate.per > std::chrono::days(1))
      throw Error(Reason::usage, "the time of rate '" + text + "' is not from 1ms to 1d");
    return rate;
  }
  static std::string write(const Rate& value, Form /*form*/) {
    const std::string per = format_duration(value.per);
    const bool is_one_unit = per[0] == '1' && std::isalpha(static_cast<unsigned char>(per[1])) != 0;
    return fmt::format("{}/{}", value.calls, per.substr(is_one_unit ? 1 : 0));
  }
};

struct Text {
  static std::string read(const std::string& text) {
    if (text.empty()) throw Error(Reason::usage, "the value is empty");
    if (printable(text) != text) throw Error(Reason::usage, "the value holds a line break or a control character");
    return text;
  }
  static std::string write(const std::string& value, Form /*form*/) { return value; }
};

struct CronText : Text {
  static std::string read(const std::string& text) {
    parse_cron(Text::read(text));
    return text;
  }
};

struct Period : Duration {
  static std::chrono::milliseconds read(const std::string& text) {
    const std::chrono::milliseconds period = parse_duration(text);
    if (period < std::chrono::seconds(1)) throw Error(Reason::usage, "'" + text + "' is less than 1s");
    return period;
  }
};

struct ListeningPlace {
  static Endpoint read(const std::string& text) { return parse_listening_place(text); }
  static std::string write(const Endpoint& value, Form /*form*/) { return value.authority(); }
};

struct Name : Text {
  explicit Name(std::size_t longest_name = 31) : longest(longest_name) {}
  std::size_t longest;
  [[nodiscard]] std::string read(const std::string& text) const {
    const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-'; };
    if (text.empty() || text.size() > longest || text[0] == '-' || !std::ranges::all_of(text, allowed)) {
      throw Error(Reason::usage,
                  fmt::format("'{}' is not a name of 1 to {} letters, digits, '_', '.' or '-'", text, longest));
    }
    return text;
  }
};

struct QueueName : Text {
  static std::string read(const std::string& text) {
    if (!is_object_name(text, longest_object_name)) check_queue_name(text);
    return text;
  }
};

// Either form's spelling is accepted in both, in any case.
template <class Value>
struct Choice {
  struct Spelling {
    Value value;
    std::string text;
    std::string yaml = text;
  };
  std::vector<Spelling> spellings;

  [[nodiscard]] Value read(const std::string& text) const {
    std::vector<std::string> known;
    for (const Spelling& each : spellings) {
      if (equal_ignoring_case(text, each.text) || equal_ignoring_case(text, each.yaml)) return each.value;
      known.push_back(each.text);
      if (!equal_ignoring_case(each.text, each.yaml)) known.push_back(each.yaml);
    }
    throw Error(Reason::usage, fmt::format("'{}' is not one of {}", text, fmt::join(known, ", ")));
  }
  [[nodiscard]] std::string write(Value value, Form form) const {
    const auto found = std::ranges::find(spellings, value, &Spelling::value);
    return form == Form::text ? found->text : found->yaml;
  }
};

Choice<bool> yes_or_no() {
  return {{{true, "Y", "true"}, {false, "N", "false"}, {true, "yes"}, {false, "no"}}};
}

Choice<StartMode> start_mode() {
  return {{{StartMode::no, "no"},
           {StartMode::start, "start"},
           {StartMode::restart, "restart"},
           {StartMode::all, "all"}}};
}

template <class Entity, class Member, class Codec>
Setting<Entity> single(const char* text, const char* yaml, Member Entity::*member, const Codec& codec,
                       Shape shape = Shape::single) {
  auto read = [=](Entity& entity, const Values& values) {
    if (values.size() != 1) throw Error(Reason::usage, "one value is expected");
    entity.*member = codec.read(values[0]);
  };
  auto write = [=](const Entity& entity, Form form) -> Values {
    if constexpr (requires { codec.write(entity.*member, form); }) {
      return {codec.write(entity.*member, form)};
    } else {
      return entity.*member ? Values{codec.write(*(entity.*member), form)} : Values{};
    }
  };
  return {text, yaml, shape, read, write};
}

template <class Entity, class Codec>
Setting<Entity> list(const char* text, const char* yaml, Values Entity::*member, Codec codec) {
  auto read = [=](Entity& entity, const Values& values) {
    for (const std::string& value : values) (entity.*member).push_back(codec.read(value));
  };
  return {text, yaml, Shape::list, read, [=](const Entity& entity, Form /*form*/) { return entity.*member; }};
}

}  // namespace

void check_queue_name(const std::string& name) {
  const std::string upper = upper_case(Name(27).read(name));
  if (upper != name) throw Error(Reason::usage, "a queue's name is upper case; write " + upper + " for " + name);
}

template <>
const Settings<Definitions>& settings() {
  static const Settings<Definitions> table{
      single("service_group", "name", &Definitions::name, Name()),
      single("tpmon_database", "database", &Definitions::database, Text{}),
      single("thread_no", "threads", &Definitions::threads, Integer{1, most_threads}),
      single("tpmon_run_queue", "run_queue", &Definitions::run_queue, Integer{1, 65'536}),
      list("module", "modules", &Definitions::modules, Text{}),
      list("tpmon_setup", "setup", &Definitions::setup, Text{}),
      single("tpmon_cluster_queue_access_control", "cluster_queue_access_control", &Definitions::cluster_access,
             Choice<ClusterAccess>{{{ClusterAccess::xmitq, "XmitQ"}, {ClusterAccess::rqmname, "RQMName"}}}),
      single("tpmon_log_format", "log_format", &Definitions::log_format,
             Choice<LogFormat>{{{LogFormat::text, "text"}, {LogFormat::json, "json"}}}),
      single("tpmon_audit", "audit", &Definitions::audit_kept, Duration{}),
      single("tpmon_metrics", "metrics", &Definitions::metrics, ListeningPlace{}),
      single("tpmon_console", "console", &Definitions::console, ListeningPlace{}),
      single("tpmon_console_certificate", "console_certificate", &Definitions::console_certificate, Text{}),
      single("tpmon_console_key", "console_key", &Definitions::console_key, Text{}),
      single("tpmon_console_login", "console_login", &Definitions::console_login, Period{}),
  };
  return table;
}

template <>
const Settings<Rules>& settings() {
  static const Settings<Rules> table{
      single("dbq_rollback_retry_count", "rollback_retry_count", &Rules::rollback_retry_count, Integer{-1, 10}),
      single("dbq_reqbuf_retry_timer", "reqbuf_retry_timer", &Rules::reqbuf_retry_timer, Integer{0, 100}),
      single("dbq_readcheckmsg_interval", "readcheckmsg_interval", &Rules::readcheckmsg_interval_s,
             ReadCheckInterval()),
      single("dbq_endcheckmsg_interval", "endcheckmsg_interval", &Rules::endcheckmsg_interval_s, Integer{0, 3600}),
      single("dbq_endcheck_mode", "endcheck_mode", &Rules::endcheck_mode,
             Choice<EndCheck>{{{EndCheck::no, "NO", "no"}, {EndCheck::uap, "UAP", "uap"}}}),
      single("dbq_uap_stop", "uap_stop", &Rules::uap_stop, start_mode()),
      single("dbq_read_error_uap_stop", "read_error_uap_stop", &Rules::read_error_uap_stop, Integer{1, 2}),
      single("dbq_inhibit_use", "inhibit_use", &Rules::inhibit_use, yes_or_no()),
      single("tpmon_inhibit_command", "inhibit_command", &Rules::inhibit_command, yes_or_no()),
      single("tpmon_keep_stopped", "keep_stopped", &Rules::keep_stopped, yes_or_no()),
      single("tpmon_dedup_window", "dedup_window", &Rules::dedup_window, Duration{}),
  };
  return table;
}

template <>
const Settings<Queue>& settings() {
  static const Settings<Queue> table{
      single("-q", "", &Queue::name, QueueName{}),
      single("-d", "", &Queue::group, Name()),
      single("-n", "resource_manager", &Queue::resource_manager, Name()),
      single("-i", "suffix", &Queue::suffix, Name()),
      single("-l", "capacity", &Queue::capacity, Capacity{}),
      single("-t", "uap_stop", &Queue::uap_stop, start_mode()),
      single("--mqsc", "mqsc", &Queue::by_mqsc, yes_or_no(), Shape::flag),
  };
  return table;
}

template <>
const Settings<Group>& settings() {
  static const Settings<Group> table{
      single("-d", "", &Group::name, Name()),
      single("-p", "service_group", &Group::service_group, Name()),
      single("-k", "kind", &Group::kind, Integer{0, 1}),
      single("-e", "reader", &Group::reader, Name()),
      single("-f", "process", &Group::process, Name()),
      single("-o", "read_by", &Group::read_by, Choice<ReadBy>{{{ReadBy::my, "my"}, {ReadBy::other, "other"}}}),
      single("-u", "access", &Group::access, Choice<Access>{{{Access::uap, "uap"}, {Access::user, "user"}}}),
      single("-s", "on_rollback_limit", &Group::on_rollback_limit,
             Choice<LimitAction>{{{LimitAction::stop, "stop"},
                                  {LimitAction::dead_letter, "skip", "dead_letter"},
                                  {LimitAction::hold, "hold"}}}),
      single("--ordering", "ordering", &Group::ordering,
             Choice<Ordering>{{{Ordering::queue, "queue"}, {Ordering::key, "key"}}}),
      single("--max-held-keys", "max_held_keys", &Group::max_held_keys, Integer{0, 100'000}),
      single("--history", "history", &Group::history, Duration{}),
      single("--history-bodies", "history_bodies", &Group::history_bodies, Duration{}),
      single("-t", "flag_t", &Group::flag_t, yes_or_no(), Shape::flag),
      single("-c", "flag_c", &Group::flag_c, yes_or_no(), Shape::flag),
  };
  return table;
}

template <>
const Settings<Service>& settings() {
  static const Settings<Service> table{
      single("-v", "name", &Service::name, Name()),
      single("-p", "", &Service::service_group, Name()),
      single("", "sql", &Service::sql, Text{}),
      single("--module", "module", &Service::module, Text{}),
      single("", "entry", &Service::entry, Text{}),
      list("--command", "command", &Service::command, Text{}),
      single("--processes", "processes", &Service::processes, Integer{1, most_threads}),
      list("-q", "queues", &Service::queues, QueueName{}),
      single("-n", "max_queues", &Service::max_queues, Integer{1, most_queues}),
      single("-t", "max_transactions", &Service::max_transactions, Integer{1, most_queues}),
      single("-c", "order", &Service::order,
             Choice<Order>{{{Order::rotation, "R", "rotation"}, {Order::priority, "P", "priority"}}}),
      single("--role", "role", &Service::role, Text{}),
      single("--batch", "batch", &Service::batch, Integer{1, largest_batch}),
      single("--timeout", "timeout", &Service::timeout, Duration{}),
      single("--backoff", "backoff", &Service::backoff, Duration{}),
      single("--prefer-indexes", "prefer_indexes", &Service::prefer_indexes, yes_or_no()),
      single("--isolation", "isolation", &Service::isolation,
             Choice<Isolation>{{{Isolation::read_committed, "read_committed"},
                                {Isolation::repeatable_read, "repeatable_read"},
                                {Isolation::serializable, "serializable"},
                                {Isolation::read_committed, "read committed"},
                                {Isolation::repeatable_read, "repeatable read"}}}),
      single("--rate", "rate", &Service::rate, CallRate{}),
      single("--max-attempts", "max_attempts", &Service::max_attempts, Integer{1, 1'000'000}),
  };
  return table;
}

template <>
const Settings<Schedule>& settings() {
  static const Settings<Schedule> table{
      single("-s", "", &Schedule::name, Name()),
      single("--cron", "cron", &Schedule::cron, CronText{}),
      single("--every", "every", &Schedule::every, Period{}),
      single("--zone", "zone", &Schedule::zone, Text{}),
      single("-q", "queue", &Schedule::queue, QueueName{}),
      single("--body", "body", &Schedule::body, Text{}),
      single("--key", "key", &Schedule::key, Text{}),
      single("--missed", "missed", &Schedule::missed,
             Choice<Missed>{{{Missed::once, "once"}, {Missed::all, "all"}, {Missed::skip, "skip"}}}),
  };
  return table;
}

template <>
const Settings<ResourceManager>& settings() {
  static const Settings<ResourceManager> table{
      single("-n", "name", &ResourceManager::name, Name()),
      single("-i", "suffix", &ResourceManager::suffix, Name()),
      single("-o", "database", &ResourceManager::database, Text{}),
  };
  return table;
}

template <>
const Settings<Process>& settings() {
  static const Settings<Process> table{
      single("-f", "name", &Process::name, Name()),
      single("-h", "address", &Process::address, Text{}),
      single("-b", "bind", &Process::bind, yes_or_no(), Shape::flag),
  };
  return table;
}

}  // namespace tpmon::definitions
