// tpmon init.

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "monitor/cli/command.hpp"
#include "monitor/cli/context.hpp"
#include "monitor/cli/output.hpp"

namespace tpmon::cli {
namespace {

struct StarterFile {
  std::string_view name;
  std::string_view text;
};

constexpr StarterFile starter[] = {
#include "starter.inc"
};

struct Language {
  std::string name;
  std::vector<std::string> files;  // The first is the setup script.
  std::string service;
  std::string first_step;
};

const std::vector<Language> languages{
    {"sql", {"service.sql"}, "{sql: hello.greet}", ""},
    {"c++",
     {"tables.sql", "service.cc"},
     "{module: ./service.so, entry: greet}",
     "g++ -std=c++20 -shared -fPIC -o service.so service.cc $(pkg-config --cflags tpmon)"},
    {"cobol",
     {"tables.sql", "service.cob"},
     "{module: ./service.so, entry: GREET}",
     R"sh(cobc -m -I "$(pkg-config --variable copybookdir tpmon)" service.cob)sh"},
    {"python",
     {"tables.sql", "service.py"},
     "{command: [python3, service.py]}",
     "python3 -c 'import psycopg'    # or install it"},
    {"node",
     {"tables.sql", "service.cjs"},
     "{command: [node, service.cjs]}",
     "node -e 'require(\"pg\")'    # or: npm install pg"}};

std::string starter_text(const std::string& name, const Language& language) {
  const std::string_view text = std::ranges::find(starter, name, &StarterFile::name)->text;
  if (name != "tpmon.yaml") return std::string(text);
  return fmt::format(fmt::runtime(text), fmt::arg("setup", language.files.front()),
                     fmt::arg("service", language.service));
}

void init(Context& context) {
  std::vector<std::string> names(languages.size());
  std::ranges::transform(languages, names.begin(), &Language::name);
  const Language& language =
      *std::ranges::find(languages, context.arguments.choice("--language", names).value_or("sql"), &Language::name);
  const auto& operands = context.arguments.operands();
  const std::filesystem::path directory = operands.empty() ? "" : operands[0];
  std::vector<std::string> files = language.files;
  files.emplace_back("tpmon.yaml");
  for (const std::string& file : files) {
    if (exists(directory / file))
      throw Error(Reason::refused, (directory / file).string() + " already exists", "Nothing was written.");
  }
  if (!directory.empty()) create_directories(directory);
  Json written = Json::array();
  for (const std::string& file : files) {
    if (!(std::ofstream(directory / file) << starter_text(file, language) << std::flush))
      fail_system("cannot write " + (directory / file).string());
    written.push_back((directory / file).string());
  }
  if (context.json()) return print_json({{"written", written}});
  fmt::print(
      "Wrote tpmon.yaml and {}. Try{}:\n\n{}"
      "  echo world | tpmon put -q HELLO --reply-to REPLY\n  tpmon run --until-empty\n  tpmon get -q REPLY\n"
      "  tpmon db stop\n",
      fmt::join(language.files, " and "), directory.empty() ? "" : ", in " + directory.string(),
      language.first_step.empty() ? "" : "  " + language.first_step + "\n");
}

}  // namespace

Commands init_commands() {
  return {{"init",
           "[DIR]",
           "Write a small working tpmon.yaml and service",
           {{"--language", "sql|c++|cobol|python|node", "the service's language; default sql"}},
           init}};
}

}  // namespace tpmon::cli
