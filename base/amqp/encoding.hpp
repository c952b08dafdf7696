#pragma once

// The outline of AMQP's encoding. Proton decodes by recursion and believes any count, so nothing reaches it until
// its outline has been checked here. These throw Error(Reason::usage).

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tpmon::amqp {

constexpr std::size_t frame_bytes = 64 << 10;
constexpr int deepest_nesting = 32;
constexpr std::size_t values_in_a_frame = 1'000;
constexpr std::size_t values_in_a_message = 50'000;

// The length of the whole protocol headers and frames at the front of the bytes.
std::size_t check_frames(std::string_view bytes);

struct Frame {
  unsigned channel = 0;
  std::uint64_t performative = 0;  // The code of its descriptor.
  std::string_view fields;         // An encoded list.
};
// Calls `each` for the AMQP frames among whole ones.
void for_each_frame(std::string_view bytes, const std::function<void(const Frame&)>& each);
std::string encode_frame(const Frame& frame);

// The encoded items of a list, or the keys and values of a map. Any other value has none.
std::vector<std::string_view> items_of(std::string_view value);
// Of a described value: its descriptor, and the value.
std::pair<std::string_view, std::string_view> described_parts(std::string_view value);
// These give nothing for a value of another type. The first also takes a boolean, and the second a symbol or a
// binary.
std::optional<std::uint64_t> unsigned_of(std::string_view value);
std::optional<std::string_view> content_of(std::string_view value);
// Whether the descriptor has that code or that name.
bool describes(std::string_view descriptor, std::uint64_t code, std::string_view name);

constexpr std::string_view encoded_null = "\x40";
constexpr std::string_view encoded_true = "\x41";
constexpr std::string_view encoded_false = "\x42";
enum class Fixed : std::uint8_t { byte = 0x51, uint = 0x70, long_integer = 0x81, timestamp = 0x83 };
std::string encode_number(Fixed type, std::int64_t number);
enum class Variable : std::uint8_t { binary = 0xa0, string = 0xa1, symbol = 0xa3 };
std::string encode_text(Variable type, std::string_view content);
enum class Compound : std::uint8_t { list = 0xd0, map = 0xd1 };
std::string encode_items(Compound type, const std::vector<std::string_view>& items);

struct Section {
  enum class Kind : std::uint8_t {
    header = 0x70,
    delivery_annotations,
    message_annotations,
    properties,
    application_properties,
    data,
    sequence,
    value,
    footer
  };

  Kind kind;
  std::string_view whole;
  std::string_view value;  // Encoded, without its descriptor.

  [[nodiscard]] bool is_body() const { return kind >= Kind::data && kind <= Kind::value; }
  [[nodiscard]] bool holds_string() const;
  [[nodiscard]] bool holds_binary() const;
  // Of a string or a binary.
  [[nodiscard]] std::string_view content() const;
};

std::vector<Section> split_message(std::string_view bytes);

void append_section(std::string& message, Section::Kind kind, std::string_view value);
// Appends a data or amqp-value section.
void append_section(std::string& message, Section::Kind kind, bool as_string, std::string_view content);

}  // namespace tpmon::amqp
