// What arrives from the network.

#include "base/amqp/encoding.hpp"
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
  const auto message = accepted([&] { return client::decode(input); });
  if (!message) return whole.value_or(0) > 0;
  const client::Message again = client::decode(client::encode("Q", *message));
  require(again.body == message->body && again.key == message->key && again.dedup == message->dedup,
          "a message that is sent on keeps its body, key and dedup id");
  return true;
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
