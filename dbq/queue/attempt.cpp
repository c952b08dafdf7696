#include "dbq/queue/attempt.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <random>

#include "base/digest.hpp"

namespace tpmon::dbq {
namespace {

std::int32_t draw_attempt_number() {
  thread_local std::mt19937 random(std::random_device{}());
  return std::uniform_int_distribution<std::int32_t>(1, INT32_MAX)(random);
}

}  // namespace

Signer signer_of(Pipeline& pipeline, MonitorId monitor) {
  Result row;
  pipeline.queue("SELECT (SELECT secret FROM dbq_store.monitor WHERE id OPERATOR(pg_catalog.=) $1)", {monitor},
                 {Phase::read}, &row);
  pipeline.flush();
  return {monitor, row.text()};
}

Attempt::Attempt(QueueReader& reader, std::span<const Message> messages, const Signer& signer)
    : reader_(reader),
      seqs_(seqs_of(messages)),
      number_(draw_attempt_number()),
      horizon_(static_cast<std::uint32_t>(reader.let_go())) {
  const std::optional<Seq> follows = reader.last_taken();
  std::vector<Seq> seqs(messages.size());
  std::ranges::transform(messages, seqs.begin(), &Message::seq);
  // A dbq_store.attempt, signed as dbq_store.signature() does.
  const std::string text =
      fmt::format(R"(({},{},{},{},{},{},"{{{}}}",{}))", static_cast<int>(signer.monitor),
                  static_cast<int>(reader.source().id), reader.source().revision, number_, horizon_,
                  reader.dealer().value_or(""), fmt::join(seqs, ","), follows ? std::to_string(*follows) : "");
  const std::string signature = Digest().add(signer.secret).add(Digest().add(signer.secret).add(text).hex()).hex();
  token_ = fmt::format("{}:{}{}", static_cast<int>(signer.monitor), signature, text);
}

std::string Attempt::opening_statements(const definitions::Service& service) const {
  std::string sql = std::string(begin_statement(service.isolation)) + " READ WRITE; ";
  if (!service.role.empty())
    sql += "SET LOCAL ROLE \"" + boost::replace_all_copy(service.role, "\"", "\"\"") + "\"; ";
  if (service.prefers_indexes()) sql += "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; ";
  return sql + "SELECT * FROM dbq.begin_attempt('" + token_ + "')";
}

Attempt::Outcome Attempt::settle() {
  reader_.pipeline().queue("SELECT dbq_store.close_attempt($1)", {number_}, {Phase::read});
  reader_.pipeline().flush();
  return outcome();
}

Attempt::Outcome Attempt::outcome() {
  Pipeline& pipeline = reader_.pipeline();
  Result row;
  pipeline.queue("SELECT * FROM dbq_store.attempt_outcome($1, $2, $3)", {reader_.source().id, seqs_, horizon_},
                 {Phase::read}, &row);
  pipeline.flush();
  return {row.as<std::size_t>(0, 0), row.boolean(0, 1)};
}

ReadState read_attempt(QueueReader& reader, const std::string& token, const std::optional<std::string>& dealer,
                       std::span<const Seq> seqs) {
  return reader.read_dealt(dealer, seqs, dealer.has_value(), [&] {
    reader.pipeline().queue("SELECT dbq_store.hold_attempt($1)", {token}, {Phase::setup});
  });
}

}  // namespace tpmon::dbq
