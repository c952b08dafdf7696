#pragma once

// The kinds of object that MQSC defines, and what each attribute may be and does here.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tpmon::mqsc {

// By canonical keyword. A list's items are joined with commas, and a blank value is empty.
using Attributes = std::map<std::string, std::string, std::less<>>;

struct Attribute {
  enum class Type {
    text,
    name,
    number,
    choice,
    list,   // Of `choices`, or with none, of anything.
    word,   // Stands alone, as one of `choices`: REPLACE or NOREPLACE.
    loose,  // Kept as written.
  };
  enum class Effect {
    acts,
    none,        // Accepted with a note. If it has `choices` or a range, its value must fit.
    unsafe,      // Ignoring it would weaken security. Only a blank and `choices` are accepted.
    misleading,  // The same, where ignoring it would change what happens to messages.
    shown,       // Only DISPLAY knows it.
  };

  std::string name;
  Type type = Type::loose;
  Effect effect = Effect::acts;
  std::string fallback;  // Stored objects rely on it, so it never changes.
  std::vector<std::string> choices;
  std::int64_t lowest = 0;
  std::int64_t highest = 0;  // Of a number, or a text's length.
  std::string why;           // It has no effect, or is refused.

  // Why an attribute that does not act cannot have this value. Empty if it can.
  [[nodiscard]] std::string objection_to(const std::string& value) const;
};

// A run of attributes, to build a table from.
class Table : public std::vector<Attribute> {
 public:
  Table& text(const char* name, std::int64_t longest = 1024, const char* fallback = "");
  Table& name(const char* name, const char* fallback = "");
  Table& number(const char* name, std::int64_t lowest, std::int64_t highest, const char* fallback);
  // In these, blanks separate the words, and the first is the default.
  Table& choice(const char* name, const char* choices);
  Table& list(const char* name, const char* choices = "");
  Table& word(const char* choices, Attribute::Effect effect = Attribute::Effect::acts);
  Table& inert(const char* names, const char* why = "", const char* fallback = "");
  // The same for those whose value is one of the words, or a number up to `highest`.
  Table& inert_choice(const char* names, const char* choices, const char* why = "", const char* fallback = "");
  Table& inert_number(const char* names, std::int64_t highest, const char* words = "", const char* why = "");
  Table& misleading(const char* names, const char* why, const char* harmless = "");
  Table& refused(const char* names, const char* why, const char* harmless = "");
  Table& shown(const char* names);
  Table& add(const Table& more);

  // Also by any spelling of a word. Null if there is none.
  [[nodiscard]] const Attribute* find(std::string_view keyword) const;
};

struct Kind {
  std::string noun;    // As in DEFINE QLOCAL.
  std::string family;  // Its name space.
  std::string title;
  std::string default_object;
  int created = 0;  // The numbers of its AMQ messages.
  int changed = 0;
  int deleted = 0;
  int displayed = 0;
  std::string unused;  // Why its objects are only stored; empty if they act.
  Table attributes;
};

const std::vector<Kind>& kinds();
// Null if the noun is no kind of object.
const Kind* find_kind(std::string_view noun);

struct Object {
  std::string noun;
  std::string name;
  Attributes attributes;  // Those that differ from their fallback. A channel always has CHLTYPE.
  bool started = false;
  bool stopped = false;
  int generation = 0;
  bool built_in = false;
  std::string altered;  // As "2026-01-31 23.59.59".
  std::string owner;    // The definitions that a local queue belongs to, if not to MQSC.

  [[nodiscard]] const Kind& kind() const { return *find_kind(noun); }
  [[nodiscard]] std::string family() const;
  [[nodiscard]] const std::string& operator[](std::string_view attribute) const;
  [[nodiscard]] std::int64_t number(std::string_view attribute) const { return std::stoll((*this)[attribute]); }
  // Whether it is a channel that clients connect to.
  [[nodiscard]] bool serves_clients() const;
  // Whether it is one or the other end of a channel between queue managers.
  [[nodiscard]] bool sends() const;
  [[nodiscard]] bool receives() const;
  // The object from which DEFINE takes what it is not told.
  [[nodiscard]] std::string default_object() const;
};

}  // namespace tpmon::mqsc
