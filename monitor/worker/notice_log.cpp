#include "monitor/worker/notice_log.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "monitor/worker/redaction.hpp"

namespace tpmon::worker {
namespace {

// A notice that may be about any message is compared with every body, so a large batch may raise only so many.
constexpr int most_about_all = 100;

}  // namespace

NoticeLog::NoticeLog(dbq::Pipeline& pipeline, std::span<const dbq::Message> messages)
    : pipeline_(pipeline), messages_(messages) {
  pipeline_.on_notice([this](const std::string& text, const dbq::Purpose& purpose) { write(text, purpose); });
}

void NoticeLog::write(const std::string& text, const dbq::Purpose& purpose) {
  auto about = messages_;
  if (purpose.message && *purpose.message < about.size()) {
    about = about.subspan(*purpose.message);
    about = about.first(std::min<std::size_t>(about.size(), purpose.has_row_for_each ? 2 : 1));
  }
  if (about.size() > 2 && ++about_all_ > most_about_all) {
    if (about_all_ == most_about_all + 1) log(event::notice, "the rest of this batch's notices are not logged");
    return;
  }
  std::vector<std::string_view> bodies;
  bodies.reserve(about.size());
  for (const dbq::Message& message : about) bodies.push_back(message.body);
  log(event::notice, "{}", without_bodies(text, bodies));
}

}  // namespace tpmon::worker
