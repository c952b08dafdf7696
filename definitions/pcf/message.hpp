#pragma once

// MQ's Programmable Command Format: a header (MQCFH), and then parameters that each have a type and a number.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace tpmon::pcf {

enum class Type : std::int32_t {
  command = 1,
  response = 2,
  integer = 3,
  text = 4,
  integer_list = 5,
  text_list = 6,
  event = 7,
  bytes = 9,
  extended_command = 16,
  group = 20,
  long_integer = 23,
  activity = 26,
};

// MQ's reason codes for a message that is refused.
namespace reason {
constexpr int wrong_type = 3001;
constexpr int wrong_version = 3003;
constexpr int wrong_sequence = 3004;
constexpr int wrong_control = 3005;
constexpr int wrong_count = 3006;
constexpr int unknown_command = 3007;
constexpr int command_failed = 3008;
constexpr int wrong_structure = 3013;
constexpr int unknown_integer = 3014;
constexpr int unknown_text = 3015;
constexpr int wrong_length = 3016;
constexpr int repeated_integer = 3017;
constexpr int repeated_text = 3018;
constexpr int wrong_character_set = 3049;
constexpr int missing_parameter = 3228;
constexpr int wrong_value = 3229;
}  // namespace reason

class Unsound : public Error {
 public:
  Unsound(int its_code, const std::string& text) : Error(Reason::usage, text), code(its_code) {}
  int code;
};

// A single value is a list of one.
struct Parameter {
  Type type = Type::integer;
  std::int32_t id = 0;
  std::vector<std::int64_t> numbers;
  std::vector<std::string> texts;
  std::vector<Parameter> members;
};

struct Message {
  Type type = Type::command;
  std::int32_t command = 0;
  std::int32_t sequence = 1;
  bool is_last = true;
  std::int32_t completion = 0;
  std::int32_t reason = 0;
  bool is_big_endian = false;
  std::vector<Parameter> parameters;
};

// Whether the bytes start as a header does, in either byte order. No text does.
bool is_pcf(std::string_view bytes);
// These two throw Unsound. The first leaves out the parameters.
Message read_header(std::string_view bytes);
Message read_message(std::string_view bytes);
// Texts are in UTF-8.
std::string write_message(const Message& message);

}  // namespace tpmon::pcf
