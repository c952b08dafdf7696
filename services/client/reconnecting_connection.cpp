#include "services/client/reconnecting_connection.hpp"

#include <fmt/chrono.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <random>

#include "base/files.hpp"
#include "base/openssl_error.hpp"
#include "base/trust.hpp"
#include "base/values.hpp"

namespace tpmon::client {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::seconds heartbeat{10};

std::string random_name() {
  std::random_device dice;
  return fmt::format("tpmon-{:08x}{:08x}{:08x}", dice(), dice(), dice());
}

// With no repository, it trusts the host's authorities.
void trust(SSL_CTX* context, const std::string& repository) {
  try {
    if (repository.empty()) {
      SSL_CTX_set_default_verify_paths(context);
    } else if (!load_trust(context, repository)) {
      throw Error(Reason::definitions, "there is no " + repository + "/ca.crt");
    }
  } catch (const Error& error) {
    throw Refused(MqReason::ssl_initialization_error, error.what());
  }
}

ssl_st* new_tls(const Settings& settings, const std::string& host) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  const auto load = [&](const char* name, auto use) {
    const std::string file = settings.keys + "/" + name;
    ERR_clear_error();
    if (use(context.get(), file.c_str()) == 1) return;
    throw Refused(MqReason::ssl_initialization_error, file + " cannot be used: " + openssl_cause());
  };
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  trust(context.get(), settings.keys);
  if (!settings.keys.empty() && is_present(settings.keys + "/tls.crt")) {
    load("tls.crt", SSL_CTX_use_certificate_chain_file);
    load("tls.key",
         [](SSL_CTX* its, const char* file) { return SSL_CTX_use_PrivateKey_file(its, file, SSL_FILETYPE_PEM); });
  }
  SSL* tls = SSL_new(context.get());
  SSL_set1_host(tls, host.c_str());
  // The listener chooses its certificate and ciphers by this.
  if (!settings.channel.empty()) SSL_set_tlsext_host_name(tls, settings.channel.c_str());
  return tls;
}

bool may_pass(MqReason reason) {
  return reason == MqReason::connection_broken || reason == MqReason::host_not_available ||
         reason == MqReason::q_mgr_quiescing || reason == MqReason::channel_not_available;
}

}  // namespace

bool ends_connection(const AmqpConnection& amqp, const Refused& refused) {
  return amqp.is_broken() || may_pass(refused.code);
}

ReconnectingConnection::ReconnectingConnection(Settings its_settings)
    : settings(std::move(its_settings)), name(random_name()) {
  amqp_ = dial();
  local_address_ = amqp_->local_address();
  keeper_ = std::thread([this] { keep(); });
}

ReconnectingConnection::~ReconnectingConnection() {
  give_up_at_ = Clock::time_point::min();
  {
    const Lock held = lock();
    closing_ = true;
  }
  changed_.notify_all();
  keeper_.join();
}

std::unique_ptr<AmqpConnection> ReconnectingConnection::dial() {
  const auto meanwhile = [this] {
    if (Clock::now() >= give_up_at_.load()) throw Refused(MqReason::host_not_available, "it did not answer");
  };
  std::string causes;
  MqReason code = MqReason::host_not_available;
  for (const Endpoint& endpoint : settings.endpoints) {
    try {
      amqp::Dialling dialling{.endpoint = endpoint, .meanwhile = meanwhile};
      if (settings.tls) dialling.new_tls = [this, host = endpoint.host] { return new_tls(settings, host); };
      auto amqp = std::make_unique<AmqpConnection>(std::move(dialling));
      amqp->open({settings.channel, name, settings.properties, heartbeat, settings.user, settings.password});
      return amqp;
    } catch (const Refused& refused) {
      causes += fmt::format("{}{}: {}", causes.empty() ? "" : "; ", endpoint.text(), refused.what());
      // A refusal says more than a host that is down.
      if (may_pass(code)) code = refused.code;
    }
  }
  throw Refused::described(code, causes);
}

bool ReconnectingConnection::attempt(const Work& work) {
  try {
    if (amqp_ && !end_) work(*amqp_);
  } catch (const Refused& refused) {
    if (!ends_connection(*amqp_, refused)) throw;
    for (Attachment* each : attachments) each->forget();
    amqp_.reset();
    give_up_at_ = Clock::now() + settings.reconnect;
    if (settings.reconnect.count() == 0 || !may_pass(refused.code)) give_up(refused);
    changed_.notify_all();
  }
  if (end_) throw Refused(*end_);
  return amqp_ != nullptr;
}

void ReconnectingConnection::insist(Lock& lock, const Work& work) {
  while (!attempt(work)) changed_.wait(lock, [this] { return amqp_ || end_; });
}

void ReconnectingConnection::serve(AmqpConnection& amqp) {
  amqp.idle(-1, Clock::time_point{});
  for (Attachment* each : attachments) each->serve(amqp);
}

void ReconnectingConnection::give_up(const Refused& why) {
  end_ = why;
  for (Attachment* each : attachments) each->end();
  changed_.notify_all();
}

void ReconnectingConnection::keep() {
  for (Lock held = lock(); !closing_ && !end_;) {
    try {
      attempt([this](AmqpConnection& amqp) { serve(amqp); }) ? void(changed_.wait_for(held, milliseconds(50)))
                                                             : redial(held);
    } catch (const Refused& refused) {
      give_up(refused);
    } catch (const std::exception& error) {
      if (!held.owns_lock()) held.lock();
      give_up(Refused(MqReason::resource_problem, error.what()));
    }
  }
}

void ReconnectingConnection::redial(Lock& lock) {
  std::string cause;
  for (milliseconds pause(20); !closing_; pause = std::min(2 * pause, milliseconds(1000))) {
    lock.unlock();
    try {
      std::unique_ptr<AmqpConnection> amqp = dial();
      lock.lock();
      if (closing_) return;
      amqp_ = std::move(amqp);
      give_up_at_ = Clock::time_point::max();
      return changed_.notify_all();
    } catch (const Refused& refused) {
      lock.lock();
      if (!may_pass(refused.code)) throw;
      const bool over = Clock::now() >= give_up_at_.load();
      // The last try may only have run out of time.
      if (!over || cause.empty()) cause = refused.what();
      if (over)
        throw Refused(MqReason::connection_broken, fmt::format("it could not reconnect within {}: {}",
                                                               format_duration(settings.reconnect), cause));
    }
    changed_.wait_until(lock, std::min(Clock::now() + pause, give_up_at_.load()), [this] { return closing_; });
  }
}

}  // namespace tpmon::client
