#include "monitor/cli/tracing.hpp"

#include <nlohmann/json.hpp>
#include "base/amqp/addresses.hpp"

namespace tpmon::cli {

using trace::Verb;

class OpenObject::Sink final : public dbq::Sink {
 public:
  Sink(OpenObject& object, std::unique_ptr<dbq::Sink> sink, const dbq::Load& request)
      : object_(object),
        sink_(std::move(sink)),
        correlation_id_(request.correlation_id.value_or("")),
        reply_to_(request.reply_to.value_or("")) {}

  std::int64_t send(std::span<const dbq::Record* const> records, std::int64_t first_number,
                    const std::function<void()>& meanwhile) override {
    object_.uncommitted_ = true;
    try {
      // While the server works. A refusal is of the whole chunk, and follows its puts.
      return sink_->send(records, first_number, [&] {
        for (const dbq::Record* record : records) {
          object_.activity_.note(Verb::put, object_.name_, {},
                                 {.length = record->body.size(),
                                  .body = record->body,
                                  .key = record->key,
                                  .dedup = record->dedup,
                                  .correlation_id = correlation_id_,
                                  .reply_to = reply_to_});
        }
        meanwhile();
      });
    } catch (const Error& error) {
      object_.activity_.note(Verb::back, object_.name_, refusal_for(error));
      object_.uncommitted_ = false;
      throw;
    }
  }
  void commit(const std::function<void()>& committing) override {
    sink_->commit(committing);
    object_.committed();
  }
  void roll_back() override {
    sink_->roll_back();
    if (std::exchange(object_.uncommitted_, false)) object_.activity_.note(Verb::back);
  }
  std::int64_t resume_job(const dbq::JobFile& file) override { return sink_->resume_job(file); }
  [[nodiscard]] std::function<void()> canceller() const override { return sink_->canceller(); }
  void tidy() override { sink_->tidy(); }
  std::optional<std::int64_t> capacity() override { return sink_->capacity(); }
  bool inhibit_after(const Error& error) override { return sink_->inhibit_after(error); }
  [[nodiscard]] std::optional<std::string> chosen_queue() const override { return sink_->chosen_queue(); }

 private:
  OpenObject& object_;
  const std::unique_ptr<dbq::Sink> sink_;
  const std::string correlation_id_;
  const std::string reply_to_;
};

OpenObject::OpenObject(Context& context, const dbq::Target& target, Verb verb)
    : activity_(context.activity()), name_(target.is_topic ? topic_scheme + target.name : target.name) {
  if (activity_.on())
    context.traced(verb, name_, [&] { return target.is_topic ? "" : context.databases().home_of(target); });
}

OpenObject::~OpenObject() {
  if (uncommitted_) activity_.note(Verb::back);
  activity_.note(Verb::close, name_);
}

std::unique_ptr<dbq::Sink> OpenObject::watching(std::unique_ptr<dbq::Sink> sink, const dbq::Load& request) {
  if (!activity_.on()) return sink;
  return std::make_unique<Sink>(*this, std::move(sink), request);
}

dbq::Shown OpenObject::watching(dbq::Shown shown, bool takes) {
  if (!activity_.on()) return shown;
  return [this, takes, shown = std::move(shown)](const Json& fields, std::string_view body) {
    const auto text = [&](const char* name) {
      return fields[name].is_null() ? "" : std::string_view(fields[name].get_ref<const std::string&>());
    };
    uncommitted_ = takes;
    activity_.note(Verb::get, name_, {},
                   {fields["id"], fields["seq"], body.size(), fields["attempt"].get<int>() - 1, body, text("key"),
                    text("dedup"), text("correlation_id"), text("reply_to"), text("sender")});
    shown(fields, body);
  };
}

void OpenObject::committed() {
  if (std::exchange(uncommitted_, false)) activity_.note(Verb::cmit);
}

}  // namespace tpmon::cli
