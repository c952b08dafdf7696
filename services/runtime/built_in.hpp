#pragma once

// The services that run no code of a user's in this process.

#include <memory>
#include <string>

#include "services/runtime/service.hpp"

namespace tpmon::services {

// Throws Error(Reason::definitions) if the database has no such function.
std::shared_ptr<Service> sql_service(dbq::Connection& connection, const std::string& function);

// Moves a queue's messages to the queue of the same name at another home.
std::shared_ptr<Service> forwarding_service(const std::string& home);

// Stands in for code that cannot be had at present: its messages wait, uncharged, and show the cause.
std::shared_ptr<Service> unavailable_service(const std::string& cause);

}  // namespace tpmon::services
