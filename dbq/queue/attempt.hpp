#pragma once

// A batch that this monitor has read, and that a process serves on a connection of its own. dbq/README.md has the
// argument.

#include "dbq/queue/reader.hpp"

namespace tpmon::dbq {

struct Signer {
  MonitorId monitor{};
  std::string secret;
};
Signer signer_of(Pipeline& pipeline, MonitorId monitor);

class Attempt {
 public:
  // Ends the reader's transaction.
  Attempt(QueueReader& reader, std::span<const Message> messages, const Signer& signer);

  [[nodiscard]] const std::string& token() const { return token_; }
  // One line of SQL that begins the service's transaction, and whose last statement returns the messages.
  [[nodiscard]] std::string opening_statements(const definitions::Service& service) const;

  struct Outcome {
    std::size_t removed = 0;  // Of the first messages.
    bool begun = false;       // A transaction had entered it.
  };
  Outcome outcome();
  // The same, after ending its transaction if that is still open.
  Outcome settle();

 private:
  QueueReader& reader_;
  const Array seqs_;
  const std::int32_t number_;
  const std::uint32_t horizon_;
  std::string token_;
};

// In a module's process: begins the transaction, and reads the token's messages.
ReadState read_attempt(QueueReader& reader, const std::string& token, const std::optional<std::string>& dealer,
                       std::span<const Seq> seqs);

}  // namespace tpmon::dbq
