#pragma once

// The activity trace of the commands that put and get.

#include "dbq/load/loader.hpp"
#include "dbq/queue/getter.hpp"
#include "monitor/cli/context.hpp"

namespace tpmon::cli {

// Notes an open, and later a close, with a rollback between them if an error cuts the work short.
class OpenObject {
 public:
  OpenObject(Context& context, const dbq::Target& target, trace::Verb verb = trace::Verb::open);
  OpenObject(const OpenObject&) = delete;
  OpenObject& operator=(const OpenObject&) = delete;
  ~OpenObject();

  // These note what passes through them.
  std::unique_ptr<dbq::Sink> watching(std::unique_ptr<dbq::Sink> sink, const dbq::Load& request);
  dbq::Shown watching(dbq::Shown shown, bool takes);
  void committed();

 private:
  class Sink;
  trace::Activity& activity_;
  const std::string name_;
  bool uncommitted_ = false;
};

}  // namespace tpmon::cli
