// Every command, under the task that it serves.

#include <algorithm>
#include <stdexcept>

#include "base/text.hpp"
#include "monitor/cli/command.hpp"

namespace tpmon::cli {

Commands all_commands() {
  struct Task {
    const char* heading;
    const char* first_words;
  };
  const std::vector<Task> tasks{
      {"Set up", "init check apply db"},
      {"Run a monitor", "run start stop status"},
      {"Send and receive", "put call get pub sub"},
      {"Follow jobs and timers", "job delayed schedule"},
      {"See what is happening, and what happened", "eedbqls top browse find history stats audit amqsact"},
      {"Mend what is stuck", "key dead eedbqskip eedbqstart resolve"},
      {"Pause, empty and rearrange queues", "eedbqstop eedbqinhibit drain move eedbqchgr eedbqrels eedbqcnct"},
      {"Manage channels, users and authorities", "runmqsc dump user setmqaut dspmqaut"}};

  Commands unsorted;
  for (const auto family :
       {init_commands,    definition_commands, monitor_commands,   database_commands, put_commands,
        message_commands, call_commands,       job_commands,       time_commands,     dead_letter_commands,
        key_commands,     listing_commands,    top_commands,       history_commands,  activity_commands,
        control_commands, mqsc_commands,       authority_commands, user_commands,     stats_commands,
        move_commands}) {
    std::ranges::move(family(), std::back_inserter(unsorted));
  }
  Commands all;
  for (const Task& task : tasks) {
    for (const std::string& word : split(task.first_words, ' ')) {
      for (const Command& command : unsorted) {
        if (command.name == word || command.name.starts_with(word + " "))
          all.emplace_back(command).task = task.heading;
      }
    }
  }
  if (all.size() != unsorted.size()) throw std::logic_error("a command belongs to no task");
  return all;
}

}  // namespace tpmon::cli
