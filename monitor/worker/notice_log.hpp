#pragma once

#include <span>

#include "dbq/queue/reader.hpp"

namespace tpmon::worker {

// While it lives, what a batch's services say with RAISE is logged without the messages' bodies.
class NoticeLog {
 public:
  NoticeLog(dbq::Pipeline& pipeline, std::span<const dbq::Message> messages);
  NoticeLog(const NoticeLog&) = delete;
  NoticeLog& operator=(const NoticeLog&) = delete;
  ~NoticeLog() { pipeline_.on_notice(nullptr); }

 private:
  void write(const std::string& text, const dbq::Purpose& purpose);

  dbq::Pipeline& pipeline_;
  std::span<const dbq::Message> messages_;
  int about_all_ = 0;
};

}  // namespace tpmon::worker
