#include "dbq/pg/canceller.hpp"

#include <libpq-fe.h>

#include <array>

namespace tpmon::dbq {

std::function<void()> canceller_of(const Connection& connection) {
  return [key = std::shared_ptr<PGcancel>(PQgetCancel(connection.native()), PQfreeCancel)] {
    std::array<char, 256> failure{};
    PQcancel(key.get(), failure.data(), failure.size());
  };
}

}  // namespace tpmon::dbq
