#include <fmt/core.h>

#include "clients.hpp"

namespace torture {
namespace {

long long now() {
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

std::string action(Dice& dice) {
  const std::array<std::pair<const char*, int>, 9> per_thousand{{{"relay", 100},
                                                                 {"hold", 5},
                                                                 {"fail", 20},
                                                                 {"retry", 20},
                                                                 {"delayed", 20},
                                                                 {"reject", 10},
                                                                 {"poison", 5},
                                                                 {"slow", 5},
                                                                 {"crash", 2}}};
  int roll = dice.below(1000);
  for (const auto& [name, share] : per_thousand) {
    if ((roll -= share) < 0) return name;
  }
  return "ok";
}

class Writer {
 public:
  Writer(Rig& rig, Dice& dice, bool careful) : rig_(rig), dice_(dice), careful_(careful) {}

  void write(const std::string& transaction) {
    puts_.clear();
    for (int count = 1 + dice_.below(6); count > 0; --count) {
      std::string target = queues.at(dice_.below(queues.size() - 1));
      if (target.starts_with("KEYED")) target = fmt::format("key={}", dice_.below(20));
      // One key is hot.
      if (target.starts_with("BY_")) target += fmt::format("#{}", dice_.percent(50) ? 0 : dice_.below(12));
      puts_.push_back({fmt::format("{}.{}/{}", transaction, puts_.size(), action(dice_)), target});
    }
    std::string outcome = attempt(dice_.percent(85), dice_.percent(15));
    if (careful_ && outcome == "unknown") {
      while (attempt(true, false) != "committed") dice_.pause(100);
      outcome = "committed";
    }
    const long long acknowledged_at = now();
    std::string lines;
    for (const Put& put : puts_)
      lines +=
          fmt::format("{} {} {} {} {} {}\n", put.token, transaction, put.target, outcome, put.at, acknowledged_at);
    rig_.puts.add(lines);
  }

 private:
  struct Put {
    std::string token;
    std::string target;
    long long at = 0;
  };

  void send(Put& put) {
    if (put.at == 0) put.at = now();
    const bool keyed = put.target.starts_with("key=");
    (*session_)(fmt::format("SELECT dbq.{}($1, $2::text, $3, NULLIF($4, ''), NULLIF($5, '')::interval)",
                            keyed ? "put_group" : "put"),
                {keyed ? "KEYED" : put.target.substr(0, put.target.find('#')), put.token,
                 put.target.substr(put.target.find('#') + 1), careful_ ? put.token : "",
                 put.token.ends_with("/delayed") ? "50 ms" : ""});
  }

  std::string attempt(bool commit, bool linger) {
    bool committing = false;
    try {
      if (!session_) session_.emplace(rig_.address(rig_.client_route) + "&application_name=writer");
      (*session_)("BEGIN");
      for (Put& put : puts_) send(put);
      if (linger) dice_.pause(dice_.percent(10) ? 3000 : 300);
      committing = commit;
      const int notices = session_->notices();
      (*session_)(commit ? "COMMIT" : "ROLLBACK");
      // A commit that is cancelled while it waits for the standby succeeds, with only a warning.
      if (commit && session_->notices() > notices) return "unknown";
      return commit ? "committed" : "rolled_back";
    } catch (const DatabaseError&) {
      session_.reset();
      dice_.pause(100);
      return committing ? "unknown" : "rolled_back";
    }
  }

  Rig& rig_;
  Dice& dice_;
  const bool careful_;
  std::optional<Session> session_;
  std::vector<Put> puts_;
};

}  // namespace

void write_transactions(Rig& rig, Dice dice, const std::string& name, bool careful) {
  Writer writer(rig, dice, careful);
  for (int number = 1; !rig.finishing; ++number, dice.pause(60)) writer.write(fmt::format("{}.{}", name, number));
}

void load_files(Rig& rig, Dice dice) {
  for (int number = 1; !rig.finishing; ++number, dice.pause(3000)) {
    const std::string job = fmt::format("job.{}", number);
    // Now and then, more than one chunk.
    const int records = dice.percent(5) ? 5100 : 1 + dice.below(100);
    const auto token = [&](int record) { return fmt::format("{}.{}/ok", job, record); };
    std::string lines;
    for (int record = 0; record < records; ++record) lines += token(record) + "\n";
    std::ofstream(rig.directory / "job") << lines;

    // A large one for a key fills the dispatcher's window.
    const bool by_key = dice.percent(40);
    const long long put_at = now();
    for (bool done = false; !done; dice.pause(200)) {
      const auto loader =
          rig.spawn(fmt::format("exec tpmon put -q {} job --job {}", by_key ? "BY_DEAD --key file" : "WIDE", job));
      if (dice.percent(40)) {
        dice.pause(80);
        loader->signal(SIGKILL);
      }
      done = loader->wait().status == 0;
    }
    lines.clear();
    for (int record = 0; record < records; ++record)
      lines += fmt::format("{} {} {} committed {} {}\n", token(record), job, by_key ? "BY_DEAD#file" : "WIDE",
                           put_at, now());
    rig.puts.add(lines);
  }
}

}  // namespace torture
