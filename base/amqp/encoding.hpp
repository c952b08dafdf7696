#pragma once

// The outline of AMQP's encoding. Proton decodes by recursion and believes any count, so nothing reaches it until
// its outline has been checked here. These throw Error(Reason::usage).

#include <cstdint>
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

// Appends a data or amqp-value section.
void append_section(std::string& message, Section::Kind kind, bool as_string, std::string_view content);

}  // namespace tpmon::amqp
