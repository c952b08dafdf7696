"""A queue manager with its console and metrics, and a queue whose service fails on any body with 'poison' in it."""

import http.client
import json

from support import PATIENCE, Manager, eventually, free_port

GROUP = "  PAYMENTS: {queues: [PAY], service: {sql: pay}}\n"
SERVICE = """
CREATE TABLE IF NOT EXISTS paid (n serial, body text);
CREATE OR REPLACE FUNCTION pay(body text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF body LIKE '%poison%' THEN RAISE 'cannot pay %', body; END IF;
  INSERT INTO paid (body) VALUES (pay.body);
END $$;
"""


class Web(Manager):
    def start_monitor(self, *flags):
        if not hasattr(self, "console"):
            self.console, self.metrics = free_port(), free_port()
            self.append("tpmon.yaml", f"{GROUP}console: {self.console}\nmetrics: {self.metrics}\n")
            self.append("service.sql", SERVICE)
        return super().start_monitor(*flags)

    def append(self, file, text):
        with (self.directory / file).open("a") as stream:
            stream.write(text)

    def restart(self, *flags):
        self.ok("tpmon stop --no-drain")
        self.monitor.wait()
        self.monitor = self.start_monitor(*flags)

    def poison(self, body="poison"):
        self.ok("tpmon put -q PAY", f"first\n{body}\nlast\n")
        eventually(lambda: self.sql("SELECT reading FROM dbq.queues WHERE queue = 'PAY'") == "stopped")

    def fetch(self, port, path, method="GET", body=None, headers=None, host="127.0.0.1", tls=None):
        if tls:
            connection = http.client.HTTPSConnection(host, port, timeout=PATIENCE, context=tls)
        else:
            connection = http.client.HTTPConnection(host, port, timeout=PATIENCE)
        self.addCleanup(connection.close)
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        response.text = response.read().decode()
        return response

    def post(self, token, name, arguments=None, headers=None, **route):
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}", **(headers or {})}
        response = self.fetch(self.console, f"/api/{name}", "POST", json.dumps(arguments or {}), headers, **route)
        return response.status, json.loads(response.text)

    def call(self, token, name, **arguments):
        status, answer = self.post(token, name, arguments)
        self.assertEqual(status, 200, answer)
        return answer

    def log_in(self, user, *groups):
        self.add_user(user, *groups)
        self.ok(f"tpmon setmqaut -t qmgr -p {user} +connect")
        return self.call("", "login", user=user, password=f"{user}-secret")["token"]
