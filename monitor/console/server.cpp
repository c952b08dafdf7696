#include "monitor/console/server.hpp"

#include <openssl/ssl.h>

#include "base/log.hpp"
#include "monitor/console/api.hpp"
#include "monitor/console/metrics.hpp"
#include "monitor/console/pages.hpp"
#include "monitor/security/keys.hpp"

namespace tpmon::console {
namespace {

using TlsContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

// Null without a certificate.
TlsContext load_certificate(const definitions::Definitions& all) {
  if (all.console_certificate.empty() && !all.console_key.empty())
    throw Error(Reason::definitions, "console_key needs console_certificate");
  if (all.console_certificate.empty()) return {nullptr, SSL_CTX_free};
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  const std::string certificate = all.resolve(all.console_certificate);
  security::load_identity(context.get(), certificate,
                          all.console_key.empty() ? certificate : std::string(all.resolve(all.console_key)));
  return context;
}

class Server {
 public:
  explicit Server(const supervisor::SideSetup& setup) : setup_(setup) {
    const definitions::Definitions& all = setup.definitions;
    if (all.metrics) {
      metrics_.emplace(loop_, "the metrics port", *all.metrics, nullptr,
                       [this](const Request& request, const Reply& reply) { serve_metrics(request, reply); });
    }
    try {
      if (!all.console) return;
      tls_ = load_certificate(all);
      api_.emplace(loop_, setup);
      console_.emplace(loop_, "the console", *all.console, tls_.get(),
                       [this](const Request& request, const Reply& reply) { serve_console(request, reply); });
    } catch (const Error& error) {
      log(event::cannot_listen, "{}", error.what());
    }
  }

  void run() {
    loop_.on_signal(supervisor::leave_signal, [this] { loop_.stop(); });
    setup_.shared.console_ready = true;
    loop_.run();
  }

 private:
  // What both ports do alike. Returns whether it has.
  bool serve_health(const Request& request, const Reply& reply) {
    if (request.method != "GET") {
      reply({405, "Only GET is allowed here.\n"});
    } else if (request.path == "/healthz") {
      reply({200, "alive\n"});
    } else if (request.path == "/readyz") {
      probes_.answer([this] { return readiness(setup_); }, reply);
    } else {
      return false;
    }
    return true;
  }

  void serve_metrics(const Request& request, const Reply& reply) {
    if (serve_health(request, reply)) return;
    if (request.path != "/metrics") return reply({404, "This port has /metrics, /healthz and /readyz.\n"});
    scrapes_.answer([this] { return metrics(setup_); }, reply);
  }

  void serve_console(const Request& request, const Reply& reply) {
    if (api_ && request.path.starts_with("/api/")) return api_->handle(request, reply);
    if (!serve_health(request, reply)) reply(page(request.path));
  }

  const supervisor::SideSetup& setup_;
  net::Loop loop_;
  // Apart, since anyone who can reach the console may probe.
  DatabaseThreads probes_{loop_, 1};
  DatabaseThreads scrapes_{loop_, 2};
  TlsContext tls_{nullptr, SSL_CTX_free};
  std::optional<Api> api_;
  std::optional<HttpPort> metrics_;
  std::optional<HttpPort> console_;
};

}  // namespace

void check_settings(const definitions::Definitions& definitions) {
  if (definitions.console && definitions.console == definitions.metrics)
    throw Error(Reason::definitions, "the console and the metrics need a port each",
                "The metrics need no login, so they are kept apart.");
  if (definitions.console) load_certificate(definitions);
}

void run_console(const supervisor::SideSetup& setup) {
  // Never destroyed: its threads use it until the process ends.
  static auto* const server = new Server(setup);
  server->run();
}

}  // namespace tpmon::console
