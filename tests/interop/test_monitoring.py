"""Metrics, health checks, alert rules and the log."""

import json
import re
import socket

from support import HERE, SERVER, eventually, read_to_end
from web import Web


class Metrics(Web):
    def scrape(self):
        lines = self.fetch(self.metrics, "/metrics").text.splitlines()
        return {name: float(value) for name, value in (each.rsplit(" ", 1) for each in lines if each[0] != "#")}

    def test_a_bad_night_shows_in_metrics_that_promtool_accepts_and_the_alerts_name(self):
        self.mqsc(f"""DEFINE QLOCAL(FAR) USAGE(XMITQ)
                      DEFINE CHANNEL(TO.FAR) CHLTYPE(SDR) XMITQ(FAR) CONNAME('127.0.0.1({self.port})') SHORTTMR(600)
                      START CHANNEL(TO.FAR)
                      DEFINE CHANNEL(SHUT) CHLTYPE(SVRCONN)""")
        self.session("BEGIN; SELECT pg_current_xact_id()")
        self.assertEqual(self.user_of("SHUT"), 2035)
        self.connect()
        self.poison()
        pay, served = '{queue="PAY",group="PAYMENTS"}', '{queue="PAY",service="PAYMENTS"}'
        retrying = 'tpmon_channel_state{channel="TO.FAR",type="SDR",state="RETRYING"}'
        eventually(lambda: (now := self.scrape())["tpmon_connections"] == 1 and retrying in now and now["tpmon_stops_total" + served])
        now = self.scrape()
        for name, value in {
            "queue_depth" + pay: 2, "queue_puts_total" + pay: 3, "queue_stopped" + pay: 1, "queue_inhibited" + pay: 0,
            "processed_total" + served: 1, "rollbacks_total" + served: 6, "stops_total" + served: 1,
            "service_seconds_count" + served: 7, "ready": 1, "database_up": 1, "worker_deaths_total": 0,
        }.items():
            self.assertEqual(now["tpmon_" + name], value, name)
        for name in "queue_oldest_age_seconds" + pay, "oldest_transaction_seconds", "connections_blocked_total":
            self.assertGreater(now["tpmon_" + name], 0, name)

        self.ok("eedbqskip -q PAY")
        self.assertEqual(self.scrape()['tpmon_dead_letters{queue="PAY",reason="skipped"}'], 1)
        self.ok("sed -i 's/queues: .PAY./&, ordering: key/' tpmon.yaml; tpmon apply; tpmon key hold -q PAY k; echo x | tpmon put -q PAY --key k")
        text = self.fetch(self.metrics, "/metrics").text
        self.ok("promtool check metrics", text)
        self.ok(f"promtool check rules {HERE}/../../docs/alerts.yaml; promtool test rules {HERE}/alerts_test.yaml")
        reported = set(re.findall(r"^# TYPE (\w+)", text, re.M))
        self.assertLessEqual(set(re.findall(r"tpmon_\w+", (HERE / "../../docs/alerts.yaml").read_text())), reported)
        self.assertEqual(set(re.findall(r"`(tpmon_\w+)`", (HERE / "../../docs/monitoring.md").read_text())), reported)

    def test_without_its_database_it_is_alive_but_not_ready(self):
        self.assertEqual(self.fetch(self.metrics, "/readyz").status, 200)
        name = self.sql("SELECT current_database()")
        self.ok(f"psql -X '{SERVER}'", f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        for port in self.metrics, self.console:
            self.assertEqual((self.fetch(port, "/healthz").status, self.fetch(port, "/readyz").status), (200, 503))
        self.assertEqual((self.scrape()["tpmon_database_up"], self.scrape()["tpmon_ready"]), (0, 0))
        self.ok(f"psql -X '{SERVER}'", f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        self.assertEqual(self.fetch(self.metrics, "/readyz").status, 200)

    def test_each_port_serves_only_its_own(self):
        self.assertEqual(self.fetch(self.console, "/metrics").status, 404)
        self.assertEqual(self.fetch(self.metrics, "/").status, 404)
        self.assertEqual(self.fetch(self.metrics, "/api/login", "POST", "{}").status, 405)
        self.fails("tpmon run --console 70000", "--console")
        self.fails(f"tpmon run --console {self.metrics}", "a port each")

    def test_what_is_not_http_or_too_large_is_refused_and_silent_peers_keep_nobody_out(self):
        for request, status in (
            (b"\x16\x03\x01 nonsense\r\n\r\n", b"400"),
            (b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 40000 + b"\r\n\r\n", b"431"),
            (b"POST /api/login HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", b"413"),
            (b"GET /../tpmon.yaml HTTP/1.0\r\n\r\n", b"404"),
        ):
            with socket.create_connection(("127.0.0.1", self.console)) as peer:
                peer.sendall(request)
                self.assertEqual(read_to_end(peer).split()[1], status)
        for _ in range(300):
            self.addCleanup(socket.create_connection(("127.0.0.1", self.console)).close)
        with socket.create_connection(("127.0.0.1", self.console)) as peer:
            peer.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
            both = read_to_end(peer)
        self.assertEqual((both.count(b"200 OK"), both.count(b"alive\n")), (2, 1))


class Log(Web):
    def test_as_json_every_line_is_an_entry_and_none_has_a_body_or_a_password(self):
        self.restart("--log-format", "json")
        self.log_in("ann")
        self.assertEqual(self.post("", "login", {"user": "ann", "password": "wrong-secret"})[0], 401)
        self.assertEqual(self.post("", "login", {"user": "ann-secret", "password": ""})[0], 401)
        self.assertEqual(self.user_of(user="ann", password="other-secret"), 2035)
        self.poison('poison for card 4111-1111-1111-1111 "\x1b[2J')
        self.logs("TPM00023-E")
        self.fails("tpmon stop --wait 0", "has not ended yet")
        self.logs("TPM00006-W")
        text = self.monitor.log.read_text()
        entries = [json.loads(line) for line in text.splitlines()]
        self.assertEqual({tuple(each) for each in entries}, {("time", "level", "pid", "id", "message")})
        self.assertIn("cannot pay [...]", text)
        self.assertNotRegex(text, "4111-|secret")
        self.assertIn("4111-1111", self.ok("eedbqls -q PAY"))
