#include "definitions/mqsc/command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "definitions/mqsc/not_offered.hpp"
#include "definitions/tp1ee/lexer.hpp"

namespace tpmon::mqsc {
namespace {

using Type = Attribute::Type;
using Items = std::vector<std::string>;

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Reason::usage, fmt::format(format, std::forward<Args>(args)...));
}

struct Parameter {
  std::string keyword;
  std::optional<Items> items;  // What stood in its parentheses.
  bool folded = false;         // Some of that was in lower case, with no quotes.
};

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  std::vector<Parameter> parameters() {
    std::vector<Parameter> all;
    while (skip_blanks() && !take(';')) {
      Parameter& parameter = all.emplace_back(Parameter{std::string(spelt_out(word(" \t,;()'")))});
      if (parameter.keyword.empty()) fail("a keyword was expected at {}", rest_.substr(0, 20));
      if (parameter.keyword.starts_with('#') || parameter.keyword.starts_with('*'))
        fail("a comment is a line of its own with * in column 1");
      folded_ = false;
      if (skip_blanks() && take('(')) parameter.items = items(parameter.keyword);
      parameter.folded = folded_;
    }
    if (skip_blanks()) fail("text follows the ';'; each command starts on a line of its own");
    return all;
  }

 private:
  // Returns whether anything is left.
  bool skip_blanks() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t,")));
    return !rest_.empty();
  }

  bool take(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string word(const char* ends) {
    const std::string_view text = rest_.substr(0, rest_.find_first_of(ends));
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (text[i] == '"') fail("MQSC quotes with ', not with \"");
      if (static_cast<unsigned char>(text[i]) < 0x80) continue;
      const std::string lookalike = definitions::name_lookalike(text.substr(i));
      fail("the command holds {}", lookalike.empty() ? "a character that is not ASCII outside quotes" : lookalike);
    }
    rest_.remove_prefix(text.size());
    std::string upper = upper_case(text);
    folded_ |= upper != text;
    return upper;
  }

  std::string quoted_text(const std::string& keyword) {
    std::string text;
    do {
      const std::size_t end = rest_.find('\'');
      if (end == std::string_view::npos) fail("the quote in {} is not closed", keyword);
      text += rest_.substr(0, end + 1);
      rest_.remove_prefix(end + 1);
    } while (take('\''));
    text.pop_back();
    return text.substr(0, text.find_last_not_of(' ') + 1);
  }

  Items items(const std::string& keyword) {
    Items all;
    while (skip_blanks() && !rest_.starts_with(')')) {
      all.push_back(take('\'') ? quoted_text(keyword) : word(" \t,()'"));
      if (rest_.starts_with('(')) fail("{} lacks its ')', or its value needs quotes", keyword);
    }
    if (!take(')')) fail("{} lacks its ')'", keyword);
    if (all.empty()) fail("{0}() is empty; write {0}(' ') for a blank", keyword);
    return all;
  }

  std::string_view rest_;
  bool folded_ = false;
};

std::string one_item(const Parameter& parameter) {
  if (!parameter.items) fail("{} needs a value in parentheses", parameter.keyword);
  if (parameter.items->size() > 1)
    fail("{} takes one value; quote it if it has blanks or commas", parameter.keyword);
  return parameter.items->front();
}

std::string one_of(const Attribute& attribute, const std::string& item) {
  if (std::ranges::count(attribute.choices, upper_case(item)) > 0) return upper_case(item);
  refuse_if_mq_value(attribute.name, upper_case(item));
  fail("{}({}) is not one of {}", attribute.name, item, fmt::join(attribute.choices, ", "));
}

std::string list_of(const Attribute& attribute, const Parameter& parameter) {
  if (!parameter.items) fail("{} needs a value in parentheses", parameter.keyword);
  Items items;
  for (const std::string& item : *parameter.items) {
    if (attribute.type == Type::list && item.find(',') != std::string::npos)
      fail("an item of {} holds a comma; quote each item by itself", attribute.name);
    const bool chosen = attribute.type == Type::list && !attribute.choices.empty();
    if (chosen || !item.empty()) items.push_back(chosen ? one_of(attribute, item) : item);
  }
  return fmt::to_string(fmt::join(items, ","));
}

std::string value_of(const Attribute& attribute, const Parameter& parameter) {
  if (attribute.type == Type::word && parameter.items) fail("{} takes no value", parameter.keyword);
  if (attribute.type == Type::word) return parameter.keyword;
  if (attribute.type == Type::list || attribute.type == Type::loose) return list_of(attribute, parameter);
  std::string item = one_item(parameter);
  if (attribute.type == Type::choice) return one_of(attribute, item);
  if (attribute.type == Type::number) {
    try {
      return std::to_string(parse_integer(item, attribute.lowest, attribute.highest));
    } catch (const Error& error) {
      fail("{}: {}", attribute.name, error.what());
    }
  }
  if (attribute.type == Type::text && std::ssize(item) > attribute.highest)
    fail("{} is longer than {} bytes", attribute.name, attribute.highest);
  if (attribute.type == Type::name && !item.empty() && !is_object_name(item, longest_object_name))
    fail("{}({}) is not a name of up to 48 letters, digits and . / _ %", attribute.name, item);
  return item;
}

const Form& form_of(const std::vector<Parameter>& parameters) {
  if (parameters.empty()) fail("there is no command");
  const std::string& verb = parameters[0].keyword;
  std::set<std::string> verbs;
  Items nouns;
  for (const Form& form : forms()) {
    verbs.insert(form.verb);
    if (form.verb != verb || parameters[0].items) continue;
    if (parameters.size() > 1 && form.noun == parameters[1].keyword) return form;
    nouns.push_back(form.noun);
  }
  if (parameters.size() > 1) refuse_if_mq_command(verb, parameters[1].keyword);
  if (nouns.empty()) fail("{} is not one of the commands {}", verb, fmt::join(verbs, ", "));
  std::ranges::sort(nouns);
  fail("{} must be followed by one of {}", verb, fmt::join(nouns, ", "));
}

const Attribute& known(const Form& form, const std::string& keyword) {
  if (const Attribute* attribute = form.attributes.find(keyword)) return *attribute;
  refuse_if_mq_keyword(form.verb, form.noun, keyword);
  Items names;
  for (const Table* table : {&form.options, &form.attributes})
    std::ranges::transform(*table, std::back_inserter(names), &Attribute::name);
  fail("{} {} has no keyword {}{}", form.verb, form.noun, keyword, suggestion(keyword, names));
}

Filter filter_of(const Form& form, const Parameter& parameter) {
  const Items items = parameter.items.value_or(Items{});
  if (items.size() != 3) fail("WHERE takes an attribute, a comparison and a value");
  return {known(form, std::string(spelt_out(items[0]))).name,
          one_of(Table().choice("WHERE", "EQ NE LT LE GT GE LK NL").front(), items[1]), items[2]};
}

void add(Command& command, const Parameter& parameter) {
  const Form& form = *command.form;
  const bool display = form.verb == "DISPLAY";
  const auto set = [&](Attributes& values, const Attribute& attribute) {
    if (!values.emplace(attribute.name, value_of(attribute, parameter)).second)
      fail("{} is given twice", attribute.name);
  };
  const Attribute* option = form.options.find(parameter.keyword);
  if (display && parameter.keyword == "WHERE") {
    if (command.filter) fail("WHERE is given twice");
    command.filter = filter_of(form, parameter);
  } else if (option != nullptr && (!display || parameter.items || option->type == Type::word)) {
    set(command.options, *option);
  } else if (const Attribute& attribute = known(form, parameter.keyword); display) {
    // MQ chooses by a few attributes in this way.
    if (parameter.items &&
        std::ranges::count(
            split("CLUSTER CLUSNL TARGTYPE STGCLASS CFSTRUCT TRPTYPE AUTHTYPE NLTYPE XMITQ CHANNEL TYPE", ' '),
            attribute.name) > 0)
      throw Error(
          Reason::refused,
          fmt::format("tpmon does not offer {0}(value) in DISPLAY; write WHERE({0} EQ value)", attribute.name));
    if (parameter.items)
      fail("DISPLAY takes {0} with no value; to choose by it, write WHERE({0} EQ value)", attribute.name);
    command.asked.push_back(attribute.name);
  } else if (attribute.effect == Attribute::Effect::shown) {
    fail("{} can only be displayed", attribute.name);
  } else {
    set(command.attributes, attribute);
  }
}

}  // namespace

const std::string& Command::operator[](std::string_view option) const {
  const auto given = options.find(option);
  if (given != options.end()) return given->second;
  const auto* known = form->options.find(option);
  if (known == nullptr) throw std::logic_error("the command has no option " + std::string(option));
  return known->fallback;
}

Command parse(std::string_view text) {
  for (const char letter : text) {
    if (letter != '\t' && std::iscntrl(static_cast<unsigned char>(letter)) != 0)
      fail("the command holds a control character");
  }
  const std::vector<Parameter> parameters = Lexer(text).parameters();
  Command command{&form_of(parameters)};
  const Parameter& noun = parameters[1];
  if (noun.items && command.form->name == Form::Name::none)
    fail("{} {} takes no name", command.verb(), command.noun());
  if (noun.items || command.form->name == Form::Name::required) {
    command.name = one_item(noun);
    if (command.name.empty()) fail("the name is blank");
  }
  for (std::size_t i = 2; i < parameters.size(); ++i) {
    add(command, parameters[i]);
    if (parameters[i].folded) command.folded.insert(parameters[i].keyword);
  }
  if (command.verb() == "DISPLAY" && command.noun() != "CHLAUTH" && command.noun() != "TPSTATUS" &&
      command.name.find('*') < command.name.size() - 1) {
    fail("a generic name has one '*', at its end");
  }
  return command;
}

std::string in_quotes(std::string_view text) {
  return "'" + (text.empty() ? " " : boost::replace_all_copy(std::string(text), "'", "''")) + "'";
}

std::string spell(const Attribute& attribute, const std::string& value) {
  if (attribute.type == Type::word) return value;
  std::string text = in_quotes(value);
  if (attribute.type == Type::number || std::ranges::count(attribute.choices, value) > 0) {
    text = value;
  } else if (attribute.type == Type::list && !value.empty()) {
    Items items = split(value, ',');
    for (std::string& item : items) item = in_quotes(item);
    text = fmt::to_string(fmt::join(items, ","));
  }
  return fmt::format("{}({})", attribute.name, text);
}

bool fits(std::string_view generic, std::string_view name) {
  return generic.ends_with('*') ? name.starts_with(generic.substr(0, generic.size() - 1)) : generic == name;
}

}  // namespace tpmon::mqsc
