// DEFINE, ALTER and DELETE.

#include "dbq/mq/objects.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/endpoint.hpp"
#include "base/values.hpp"
#include "dbq/mq/sender_channels.hpp"
#include "dbq/mq/topics.hpp"
#include "definitions/selector/selector.hpp"
#include "monitor/admin/handlers.hpp"
#include "monitor/admin/queue_control.hpp"
#include "monitor/security/cipher_spec.hpp"
#include "monitor/security/rule.hpp"

namespace tpmon::admin {
namespace {

using Effect = mqsc::Attribute::Effect;

[[noreturn]] void refuse_value(const std::string& text) {
  throw Failure(failures::bad_value, text);
}

void check_name(const Command& command) {
  if (command.noun() == "SUB") {
    if (command.name.size() <= 256 && !command.name.ends_with('*')) return;
    throw Failure(failures::bad_name, "a subscription's name has up to 256 bytes, and no '*' at its end");
  }
  const bool channel = command.noun() == "CHANNEL";
  const std::size_t longest = channel ? security::longest_channel_name : longest_object_name;
  std::string name = command.name;
  // The templates of uniform clusters write inserts such as +QMNAME+.
  const auto type = command.attributes.find("CHLTYPE");
  if (type != command.attributes.end() && type->second.starts_with("CLUS")) std::erase(name, '+');
  if (command.noun() != "QMGR" && !is_object_name(name, longest)) {
    throw Failure(failures::bad_name,
                  fmt::format("'{}' is not a name of up to {} letters, digits and . / _ %", command.name, longest));
  }
}

void check_selector(const std::string& text) {
  try {
    selector::parse(text);
  } catch (const Error& error) {
    throw Failure(failures::bad_selector, std::string("the selector is unsound: ") + error.what());
  }
}

void check_value(const Command& command, const std::string& keyword, const std::string& value) {
  if (keyword == "SSLCIPH") security::cipher_specs(value);
  if (keyword == "SUITEB") security::suite_b_bits(value);
  if (keyword == "CONNAME" && command.noun() == "CHANNEL") parse_conname(value);
  if (keyword == "SELECTOR") check_selector(value);
  if (keyword == "SSLPEER") security::PeerPattern{value};
  if (keyword == "IPADDR" || (keyword == "LOCLADDR" && command.attributes.contains("CHLTYPE") &&
                              command.attributes.at("CHLTYPE") == "AMQP"))
    security::listening_addresses(value);
  if (keyword == "MCAUSER" && value != "*NOACCESS" && !security::is_user_name(value))
    refuse_value(fmt::format("MCAUSER({}) is not a user's name", value));
  if (keyword == "CERTLABL" && value.find('/') != std::string::npos)
    refuse_value("CERTLABL is a file's name, with no '/'");
  if (keyword == "TMPQPRFX" &&
      !is_object_name(value.substr(0, value.size() - (value.ends_with('*') ? 1 : 0)) + "A", 26))
    refuse_value("TMPQPRFX is the start of a queue's name, in up to 25 characters and a '*'");
}

void note_effects(Session& session, const Command& command, const mqsc::Object& object) {
  if (!object.kind().unused.empty()) return session.note("it is only stored: " + object.kind().unused);
  if (object.noun == "CHANNEL" && !object.serves_clients() && !object.sends() && !object.receives())
    return session.note("it is only stored: tpmon runs no channel of this type");
  if (object.name.find('+') != std::string::npos)
    return session.note("it is only stored: tpmon fills in no +INSERTS+");
  for (const auto& [keyword, value] : command.attributes) {
    const mqsc::Attribute& attribute = *object.kind().attributes.find(keyword);
    const bool listens = object.noun == "CHANNEL" && (keyword == "PORT" || keyword == "LOCLADDR");
    if (attribute.effect == Effect::none && !value.empty()) {
      session.note(keyword + " has no effect here" + (attribute.why.empty() ? "" : ": " + attribute.why));
    } else if (listens && object["CHLTYPE"] != "AMQP" && !(object.sends() && keyword == "LOCLADDR")) {
      session.note(keyword + " has no effect here: this channel is reached through a listener");
    } else if (keyword == "TOPICSTR" && command.folded.contains(keyword)) {
      session.note(fmt::format("TOPICSTR is '{}'; quote it to keep lower case", value));
    } else if (keyword == "USEDLQ" && object.sends()) {
      session.note("USEDLQ has no effect here: the receiving end's decides");
    } else if (keyword == "MAXMSGL" && std::stoul(value) > dbq::longest_body_bytes) {
      session.note(
          fmt::format("MAXMSGL has no effect above {}, the limit for every message", dbq::longest_body_bytes));
    }
  }
}

// Each of these lets messages, or rights, flow through this object to another.
void check_references(Session& session, const mqsc::Object& object, const mqsc::Object* before) {
  const auto changed = [&](const char* keyword) {
    return object.kind().attributes.find(keyword) != nullptr && !object[keyword].empty() &&
           (before == nullptr || (*before)[keyword] != object[keyword]);
  };
  if (changed("TARGET")) session.demand("QUEUE", object["TARGET"], "chg");
  if (changed("BOQNAME")) session.demand("QUEUE", object["BOQNAME"], "put");
  // These decide where messages and the queue manager's certificate go, what a grant covers and who a client is.
  // A blank does too: a remote queue with no RNAME leads to every queue there.
  for (const char* keyword :
       {"RNAME", "RQMNAME", "XMITQ", "CONNAME", "DEFXMITQ", "DEADQ", "TOPICSTR", "MCAST", "GRPADDR", "MCAUSER"}) {
    const mqsc::Attribute* attribute = object.kind().attributes.find(keyword);
    if (attribute != nullptr && object[keyword] != (before == nullptr ? attribute->fallback : (*before)[keyword]))
      session.demand_administrator();
  }
  if (changed("LOCLADDR") && object["CHLTYPE"] == "AMQP") security::listening_addresses(object["LOCLADDR"]);
  if (changed("CONNAUTH") && !dbq::find_object(session.connection, "AUTHINFO", object["CONNAUTH"]))
    throw Failure(failures::not_found, fmt::format("Authentication information {} not found", object["CONNAUTH"]));
}

void set_put_and_get(Session& session, const mqsc::Object& queue, const mqsc::Object* before) {
  const auto changed = [&](const char* keyword) {
    return queue[keyword] != (before == nullptr ? "ENABLED" : (*before)[keyword]);
  };
  std::vector<QueueChange> changes;
  if (changed("PUT")) changes.push_back(inhibiting(queue["PUT"] == "DISABLED", session.actor));
  if (changed("GET") && queue["GET"] == "ENABLED") changes.push_back(resuming(session.actor));
  if (changed("GET") && queue["GET"] == "DISABLED")
    changes.push_back(stopping(session.actor, "by " + session.actor.who + ": GET(DISABLED)"));
  session.queue_state_changed |= !changes.empty();
  for (const QueueChange& change : changes) {
    make_change(session.connection, {queue.name}, change);
    // Every database of the definitions has the queue, or one in its place.
    if (!dbq::is_in_a_group(session.connection, queue.name)) continue;
    for (const std::string& home : session.side.homes()) {
      if (home == dbq::manager_home) continue;
      session.at_resource_manager(
          home, [&](dbq::Connection& database) { commit_change(database, {queue.name}, change); });
    }
  }
}

void set_backout(Session& session, const Command& command, const mqsc::Object& queue) {
  if (!dbq::is_in_a_group(session.connection, queue.name)) return;
  if (command.verb() == "ALTER" && !command.attributes.contains("BOTHRESH") &&
      !command.attributes.contains("BOQNAME"))
    return;
  dbq::store_backout(session.connection, queue);
  for (const std::string& home : session.side.homes()) {
    if (home == dbq::manager_home) continue;
    session.at_resource_manager(home, [&](dbq::Connection& database) { dbq::store_backout(database, queue); });
  }
}

void save(Session& session, const Command& command, mqsc::Object object, const mqsc::Object* before) {
  for (const auto& [keyword, value] : command.attributes) object.attributes[keyword] = value;
  if (before != nullptr && object.noun == "CHANNEL" && object["CHLTYPE"] != (*before)["CHLTYPE"])
    throw Failure(failures::wrong_type, fmt::format("channel {} has CHLTYPE({}), which cannot change", object.name,
                                                    (*before)["CHLTYPE"]));
  if (before != nullptr && object.noun == "QLOCAL" && (*before)["DEFTYPE"] == "TEMPDYN")
    throw Failure(failures::in_use,
                  fmt::format("queue {} is temporary, and belongs to its connection", object.name));
  if (object.sends() && !object.name.starts_with("SYSTEM.DEF.") &&
      (object["CONNAME"].empty() || (object["CHLTYPE"] == "SDR" && object["XMITQ"].empty())))
    refuse_value(object["CHLTYPE"] == "SDR" ? "a sender needs CONNAME and XMITQ"
                                            : "a cluster sender needs CONNAME");
  check_references(session, object, before);
  dbq::store_object(session.connection, object);
  settle_pubsub(session, object, before);
  if (object.noun == "QLOCAL") {
    set_put_and_get(session, object, before);
    set_backout(session, command, object);
  }
  const bool defined = command.verb() == "DEFINE";
  session.say(defined ? object.kind().created : object.kind().changed,
              object.kind().title + (defined ? " created" : " changed"));
  note_effects(session, command, object);
  if (object.noun == "LISTENER" && before == nullptr) {
    session.note(fmt::format("it listens after START LISTENER('{}'){}", object.name,
                             object["CONTROL"] == "MANUAL" ? "" : ", or once the queue manager next starts"));
  }
}

[[noreturn]] void refuse_redefinition(const mqsc::Object& queue) {
  throw Failure(
      failures::wrong_owner,
      fmt::format("Queue {} belongs to the definitions of {}. MQSC may alter only its PUT, GET, BOTHRESH, "
                  "BOQNAME and CLUSTER, unless they mark it with mqsc: true",
                  queue.name, queue.owner));
}

}  // namespace

void check_object(const Command& command) {
  if (command.verb() == "DEFINE") check_name(command);
  for (const auto& [keyword, value] : command.attributes) {
    const mqsc::Attribute& attribute = *command.form->attributes.find(keyword);
    if (command.noun() == "COMMINFO") check_multicast_value(keyword, value);
    if (value.empty()) continue;
    if (const std::string objection = attribute.objection_to(value); !objection.empty()) refuse_value(objection);
    check_value(command, keyword, value);
  }
  if (command.verb() == "DEFINE" && command.noun() == "CHANNEL" && !command.attributes.contains("CHLTYPE"))
    refuse_value("a channel needs CHLTYPE");
}

void define_object(Session& session, const Command& command) {
  mqsc::Object object{command.noun(), command.name, command.attributes};
  const std::string family = object.family();
  const auto before = dbq::find_object(session.connection, family, object.name);
  session.demand(family, object.name, before ? "chg" : "crt");
  if (!before && family == "QUEUE" && dbq::is_group(session.connection, object.name))
    throw Failure(failures::wrong_type, fmt::format("{} already exists, as a queue group", object.name));
  if (before && !before->owner.empty()) refuse_redefinition(*before);
  if (before && before->noun != object.noun)
    throw Failure(failures::wrong_type, fmt::format("{} already exists, as a {}", object.name, before->noun));
  if (before && command["REPLACE"] != "REPLACE")
    throw Failure(failures::already_exists, fmt::format("{} {} already exists; add REPLACE to define it anew",
                                                        object.kind().title, object.name));

  const auto like =
      dbq::find_object(session.connection, family, command.has("LIKE") ? command["LIKE"] : object.default_object());
  if (command.has("LIKE")) {
    session.demand(family, command["LIKE"], "dsp");
    if (!like)
      throw Failure(failures::not_found, fmt::format("{} {} not found", object.kind().title, command["LIKE"]));
    if (like->noun != object.noun)
      throw Failure(failures::wrong_type,
                    fmt::format("LIKE needs a {}, and {} is a {}", object.noun, like->name, like->noun));
  }
  if (like && like->noun == object.noun) object.attributes = like->attributes;
  save(session, command, object, before ? &*before : nullptr);
}

void alter_object(Session& session, const Command& command) {
  const mqsc::Object object = session.find(command);
  session.demand(object.family(), object.name, "chg");
  for (const auto& [keyword, value] : command.attributes) {
    const bool operational = keyword == "PUT" || keyword == "GET" || keyword == "BOTHRESH" ||
                             keyword == "BOQNAME" || keyword.starts_with("CLUS");
    if (!object.owner.empty() && !operational) refuse_redefinition(object);
  }
  save(session, command, object, &object);
}

void delete_object(Session& session, const Command& command) {
  mqsc::Object object;
  try {
    object = session.find(command);
  } catch (const Failure& failure) {
    if (failure.number != failures::not_found.message || command["IGNSTATE"] == "NO") throw;
    return session.note(failure.what());
  }
  session.demand(object.family(), object.name, "dlt");
  const auto in_use = [&](const std::string& why) {
    return Failure(failures::in_use, fmt::format("{} {} {}", object.kind().title, object.name, why));
  };
  if (!object.owner.empty()) refuse_redefinition(object);
  if (object.built_in)
    throw in_use("is one of the queue manager's own, which can be altered or stopped but not deleted");
  if (object.noun == "QLOCAL" && object["DEFTYPE"] == "TEMPDYN")
    throw in_use("is temporary, and ends with its link");
  if (object.noun == "AUTHINFO" && (*dbq::find_object(session.connection, "QMGR", ""))["CONNAUTH"] == object.name)
    throw in_use("is the queue manager's CONNAUTH");
  if (object.sends() && dbq::await_idle_sender(session.connection, object.name) > 0)
    throw Failure(failures::in_doubt, fmt::format("Channel {} is in doubt. Start it, or RESOLVE it", object.name));
  if (const auto why = why_in_use(session, object)) throw in_use(*why);
  std::int64_t purged = 0;
  if (object.noun == "QLOCAL" && command["PURGE"] == "PURGE")
    purged = dbq::clear_queue(session.connection, object.name);
  if (object.noun == "SUB")
    purged = dbq::delete_subscription(session.connection, object.name, command["PURGE"] == "PURGE");
  dbq::delete_object(session.connection, object, command["AUTHREC"] == "YES");
  if (object.noun == "TOPIC") dbq::check_topics(session.connection, object.name);
  session.say(object.kind().deleted, object.kind().title + " deleted");
  if (purged > 0) session.note(fmt::format("messages discarded: {}", purged));
}

}  // namespace tpmon::admin
