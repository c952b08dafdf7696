#include <fmt/format.h>
#include <fmt/ranges.h>

#include "describe.hpp"

namespace tpmon::packaging {
namespace {

// Names come from the definitions, not the database: a tab must not start a server or wait for one.
constexpr const char* script = R"bash(
_tpmon_names() {
  local file=()
  [[ -z $config ]] || file=(--config "$config")
  tpmon check "${file[@]}" --print def 2>/dev/null | awk -v line="$1" '$1 == line { print $3 }'
}

_tpmon() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=${COMP_WORDS[0]##*/} config='' operands='' choices='' word each at
  [[ $command != tpmon ]] || command=''
  for ((at = 1; at < COMP_CWORD; ++at)); do
    word=${COMP_WORDS[at]}
    case $word in
      --config) config=${COMP_WORDS[++at]} ;;
      --database) ((++at)) ;;
      -* | help) ;;
      *) [[ -n $command && -n ${_tpmon_flags[$command]:-} ]] || command+=${command:+ }$word ;;
    esac
  done

  local flags=$_tpmon_common
  if [[ -n $command && -n ${_tpmon_flags[$command]:-} ]]; then
    flags+=" ${_tpmon_flags[$command]}"
    operands=${flags##* }
  else
    for each in "${!_tpmon_flags[@]}"; do
      [[ $each == "$command${command:+ }"* ]] || continue
      each=${each#"$command${command:+ }"}
      choices+=" ${each%% *}"
    done
    [[ -n $command ]] || flags+=' --version='
  fi

  local value=$operands known
  read -ra known <<<"$flags"
  [[ $current != -* ]] || choices='' value=''
  for each in "${known[@]}"; do
    if [[ $each == "$previous="?* ]]; then
      value=${each#*=} choices=''
      break
    fi
    [[ $current != -* || $each != -* ]] || choices+=" ${each%%=*}"
  done

  case $value in
    *FILE* | *DIR*)
      compopt -o default 2>/dev/null
      COMPREPLY=()
      return
      ;;
    QUEUE | ORIGIN) choices=$(_tpmon_names dbqdef) ;;
    GROUP) choices=$(_tpmon_names dbqgrpdef) ;;
    SERVICE) choices=$(_tpmon_names dbqsrvdef) ;;
    [a-z]*'|'*) choices=${value//|/ } ;;
  esac
  # Not compgen -W, which would expand what is in a name.
  COMPREPLY=()
  read -ra known <<<"${choices//$'\n'/ }"
  for each in "${known[@]}"; do
    [[ $each != "$current"* ]] || COMPREPLY+=("$each")
  done
}
)bash";

std::string flags_of(const std::vector<Option>& options) {
  std::string text;
  for (const auto& option : options) text += fmt::format("{}={} ", option.flag, option.value);
  return text;
}

}  // namespace

std::string bash_completion(const cli::Commands& commands) {
  std::string text = fmt::format(
      "# shellcheck shell=bash\n# Completion for tpmon. A command has FLAG=VALUE words, and last its kind of "
      "operand.\n\n"
      "_tpmon_common='{}--help='\ndeclare -gA _tpmon_flags=(\n",
      flags_of(cli::common_options));
  std::vector<std::string> programs{"tpmon"};
  for (const auto& command : commands) {
    const bool takes_path =
        command.operands.find("FILE") != std::string::npos || command.operands.find("DIR") != std::string::npos;
    text +=
        fmt::format("  ['{}']='{}{}'\n", command.name, flags_of(command.options), takes_path ? "FILE" : "OTHER");
    if (cli::is_program(command.name)) programs.push_back(command.name);
  }
  return fmt::format("{})\n{}\ncomplete -F _tpmon {}\n", text, script, fmt::join(programs, " "));
}

}  // namespace tpmon::packaging
