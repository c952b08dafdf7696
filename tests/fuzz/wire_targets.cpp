// What arrives from the network.

#include <nlohmann/json.hpp>

#include "base/amqp/encoding.hpp"
#include "definitions/mqsc/command.hpp"
#include "definitions/pcf/commands.hpp"
#include "definitions/pcf/records.hpp"
#include "definitions/selector/selector.hpp"
#include "services/client/codec.hpp"
#include "services/client/multicast/sequencer.hpp"
#include "target.hpp"

namespace tpmon::fuzz {
namespace {

using namespace multicast;

// A run of frames and beats, as one publisher's.
bool check_multicast(const std::string& input) {
  std::uint64_t heard = 0;
  std::uint64_t accounted = 0;
  std::uint64_t highest = 0;
  const Audience audience{[&](std::string_view message) {
                            const std::uint64_t number = std::stoull(std::string(message));
                            require(number > heard, "messages are heard in order, each once");
                            heard = number;
                            ++accounted;
                          },
                          [&](std::uint64_t count) { accounted += count; }, input.size() % 2 == 0};
  Sequencer sequencer(audience);
  std::string_view rest = input;
  for (;;) {
    const std::string_view before = rest;
    if (const auto beat = decode_beat(rest)) {
      require(before.starts_with(encode(*beat)), "a beat encodes as it came");
      rest.remove_prefix(encode(*beat).size());
      highest = std::max(highest, beat->last);
      sequencer.take(*beat, Age(1'000));
    } else if (auto frame = take_frame(rest)) {
      require_same(encode(*frame), before.substr(0, before.size() - rest.size()), "a frame encodes as it came");
      const std::string number = std::to_string(frame->number);
      frame->message = number;
      highest = std::max(highest, frame->number);
      sequencer.take(*frame);
    } else {
      break;
    }
  }
  sequencer.give_up();
  require(accounted <= highest, "no more are heard or lost than were sent");
  require(sequencer.missing() == 0 && sequencer.bytes_held() == 0, "nothing is held after giving up");
  return highest > 0;
}

bool check_amqp(const std::string& input) {
  const auto whole = accepted([&] { return amqp::check_frames(input); });
  require(whole.value_or(0) <= input.size(), "frames lie within the bytes");
  accepted([&] {
    amqp::for_each_frame(std::string_view(input).substr(0, whole.value_or(0)), [](const amqp::Frame& frame) {
      const auto items = amqp::items_of(frame.fields);
      const std::string again = amqp::encode_items(amqp::Compound::list, items);
      require(amqp::items_of(again) == items, "a list's items encode as they came");
    });
    return true;
  });
  const auto message = accepted([&] { return client::decode(input); });
  if (!message) return whole.value_or(0) > 0;
  const client::Message again = client::decode(client::encode("Q", *message));
  require(again.body == message->body && again.key == message->key && again.dedup == message->dedup,
          "a message that is sent on keeps its body, key and dedup id");
  return true;
}

// No text of the selector may end a string of the path, so outside its strings that has only words of its own.
bool check_selector(const std::string& input) {
  const auto parsed = accepted([&] { return selector::parse(input); });
  if (!parsed) return false;
  const selector::Selector again = selector::parse(parsed->text);
  require_same(again.predicate, parsed->predicate, "a selector's stored text means the same");
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < parsed->predicate.size(); ++at) {
    const char letter = parsed->predicate[at];
    if (letter == '"') in_string = !in_string;
    if (in_string && letter == '\\') ++at;
    if (in_string || letter == '"') continue;
    depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
    require(depth >= 0 && std::string_view("abcdefghiklmnoprstuwxy_0123456789 $.()=!<>&|+-*/").find(letter) !=
                              std::string_view::npos,
            "a path has none of the selector's text outside its strings");
  }
  require(depth == 0 && !in_string, "a path closes its brackets and strings");
  return true;
}

bool check_pcf(const std::string& input) {
  const auto message = accepted([&] { return pcf::read_message(input); });
  if (!message) return false;
  const std::string written = pcf::write_message(*message);
  require_same(pcf::write_message(pcf::read_message(written)), written, "a message that is written reads back");
  accepted([&] { return to_text(pcf::decode_record(input)); });
  const auto text = accepted([&] { return pcf::mqsc_of(*message); });
  const auto command =
      text && message->command != pcf::escape ? accepted([&] { return mqsc::parse(*text); }) : std::nullopt;
  if (command) {
    require(command->noun() == "CHLAUTH" &&
                command->attributes.size() + command->options.size() <= message->parameters.size(),
            "no parameter's text adds a keyword to its command");
  }
  return true;
}

std::vector<std::string> pcf_seeds() {
  using pcf::Type;
  const std::vector<pcf::Parameter> rule{{Type::text, 3501, {}, {"APP.* "}},
                                         {Type::integer, 1352, {1}},
                                         {Type::text_list, 3568, {}, {"it's", "*MQADMIN"}}};
  return {pcf::write_message({.command = pcf::set_channel_rule, .parameters = rule}),
          pcf::write_message({.command = pcf::inquire_channel_rules,
                              .is_big_endian = true,
                              .parameters = {rule[0], {Type::integer_list, 1355, {1009, 2118}}}}),
          pcf::write_message({.command = pcf::escape, .parameters = pcf::escape_text("DISPLAY QMGR")}),
          pcf::encode_event(
              {{"ReasonCode", 2577}, {"ReasonQualifier", "MQRQ_CHANNEL_BLOCKED_USERID"}, {"QMgrName", "QM1"}}),
          pcf::encode_activity(Json::parse(R"({"ConnectionId": "0A0B", "IntervalStart": "2026-01-31T23:59:59Z",
            "Operations": [{"OperationId": "MQXF_PUT", "HighResTime": 1769903999000000, "MsgId": 7, "MessageData": "FF00"}]})"))};
}

}  // namespace

std::vector<Target> wire_targets() {
  using namespace std::string_literals;
  const auto frame = [](std::uint64_t number) { return encode(Frame{7, number, Age(number * 400), "body"}); };
  return {
      {"multicast",
       check_multicast,
       {encode(Beat{7, 1, 0, Age(5)}) + frame(1) + frame(3) + frame(2) + frame(2),
        frame(5) + frame(2) + encode(Beat{7, 2, 6, Age(3'000)}) + frame(9) + encode(Beat{7, 8, 9, Age(4'000)})}},
      {"selector",
       check_selector,
       {"a = 'it''s' AND NOT (b IS NULL OR -n * 2.5e1 BETWEEN 0x1F AND 07L)",
        R"("a-b" NOT LIKE '\_%"x' ESCAPE '\')", "JMSCorrelationID IN ('ID:AMQP_BINARY:0A', 'b') or flag <> true"}},
      {"pcf", check_pcf, pcf_seeds()},
      {"amqp",
       check_amqp,
       {client::encode("topic://a/b", {.body = "body",
                                       .key = "k",
                                       .dedup = "d",
                                       .id = "i",
                                       .correlation_id = "c",
                                       .reply_to = "R",
                                       .expiry = std::chrono::seconds(5),
                                       .properties = {{"a", "b"}},
                                       .ccsid = 932}),
        // A body that is a map of a list; then a protocol header and an open frame.
        "\x00\x53\x77\xc1\x0b\x02\xa1\x01k\xc0\x05\x03\x41\x54\x07\x40"s,
        "AMQP\x00\x01\x00\x00\x00\x00\x00\x11\x02\x00\x00\x00\x00\x53\x10\xc0\x04\x01\xa1\x01x"s}},
  };
}

}  // namespace tpmon::fuzz
