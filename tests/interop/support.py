"""A queue manager for one test, and Proton's blocking client with the few calls that it lacks."""

import contextlib
import itertools
import json
import logging
import os
import pathlib
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import unittest

from proton import Delivery, Endpoint, Message, ProtonException
from proton.utils import BlockingConnection

HERE = pathlib.Path(__file__).parent
BUILD = pathlib.Path(os.environ["TPMON_TEST_BUILD"])
SERVER = os.environ["TPMON_TEST_SERVER"]
PATIENCE = int(os.environ.get("TPMON_TEST_PATIENCE", 120))
NUMBERS = itertools.count(1)
logging.getLogger("proton").setLevel(logging.CRITICAL)

KEYS = {
    "P-256": "ec -pkeyopt ec_paramgen_curve:P-256",
    "P-384": "ec -pkeyopt ec_paramgen_curve:P-384",
    "RSA": "rsa:2048",
}
DEFINITIONS = """
setup: [service.sql]
groups:
  SERVED: {queues: [UPPER], service: {sql: shout}}
  SPREAD: {access: user, partitions: 3}
"""
SERVICE = """
CREATE TABLE IF NOT EXISTS seen (LIKE dbq.message);
CREATE OR REPLACE FUNCTION shout(m dbq.message) RETURNS text LANGUAGE sql AS $$
  SELECT pg_advisory_xact_lock_shared(1);
  INSERT INTO seen SELECT m.* RETURNING upper(convert_from(body, 'UTF8')) $$;
"""


def eventually(condition):
    """Polls until the condition holds. The deadline only turns a hang into a failure."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        if waited > PATIENCE:
            raise AssertionError("the condition never held")
        time.sleep(0.005 + waited / 20)
    return result


def free_port():
    """Below the range of outgoing connections, and apart from the other test programs'."""
    while True:
        port = 10000 + (os.getpid() * 397 + next(NUMBERS)) % 20000
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("0.0.0.0", port))
            return port


def read_to_end(peer):
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while chunk := peer.recv(65536):
            received += chunk
    return received


class Relay:
    """Passes one connection on from a chosen source address. It can be cut, or fall silent."""

    def __init__(self, port, source):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.far = socket.create_connection(("127.0.0.1", port), source_address=(source, 0))
        self.silent = False
        threading.Thread(target=self.run, daemon=True).start()

    def run(self):
        with self.listener, self.far, self.listener.accept()[0] as near, contextlib.suppress(OSError):
            while True:
                for ready in select.select([near, self.far], [], [])[0]:
                    data = ready.recv(65536)
                    if not data:
                        return
                    if not self.silent:
                        (self.far if ready is near else near).sendall(data)

    def cut(self):
        self.far.shutdown(socket.SHUT_RDWR)


class Connection(BlockingConnection):
    def sender(self, address, **options):
        return self.create_sender(address, name=f"link-{next(NUMBERS)}", **options)

    def receiver(self, address=None, **options):
        return self.create_receiver(address, name=f"link-{next(NUMBERS)}", **options)

    def outcome(self, delivery):
        """'accepted', or the description of the rejection."""
        self.wait(lambda: delivery.settled)
        rejected = delivery.remote_state == Delivery.REJECTED
        return delivery.remote.condition.description if rejected else str(delivery.remote_state).lower()

    def send(self, address, *messages):
        sender = self.sender(address)
        sent = [sender.link.send(each if isinstance(each, Message) else Message(each)) for each in messages]
        outcomes = [self.outcome(each) for each in sent]
        sender.close()
        return outcomes

    def drain(self, receiver, most=1000):
        """Every message that the queue can give now, unsettled."""
        receiver.link.drain(most)
        self.wait(lambda: not receiver.link.draining() and not receiver.link.queued)
        return [receiver.fetcher.pop() for _ in range(receiver.fetcher.has_message)]

    def take_all(self, address):
        receiver = self.receiver(address)
        messages = self.drain(receiver)
        for _ in messages:
            receiver.accept()
        receiver.close()
        return messages

    def await_end(self):
        self.wait(lambda: False)


def numbers(first, last):
    return [str(each) for each in range(first, last + 1)]


def bodies(messages):
    return [message.body for message in messages]


class Manager(unittest.TestCase):
    """A running monitor with a listener, channel APP and queue Q. APP's user `app` may do anything with queues."""

    def setUp(self):
        self.create("QM1")

    def another(self, manager):
        """A second queue manager like this one, which ends with the test."""
        other = Manager()
        other.addCleanup = self.addCleanup
        other.create(manager)
        return other

    def create(self, manager):
        self.name = manager
        self.directory = pathlib.Path(tempfile.mkdtemp(prefix="tpmon-test-"))
        self.addCleanup(shutil.rmtree, self.directory)
        name = f"interop_{next(NUMBERS)}"
        self.database = SERVER
        self.sql(f"CREATE DATABASE {name} OWNER app TEMPLATE {os.environ['TPMON_TEST_TEMPLATE']}")
        self.database = f"{SERVER}&dbname={name}&user=app"
        self.sql(os.environ["TPMON_TEST_ADOPT_COPY"])
        (self.directory / "tpmon.yaml").write_text(f"name: {manager}{DEFINITIONS}")
        (self.directory / "service.sql").write_text(SERVICE)
        self.port = free_port()
        self.ok("tpmon apply")
        self.mqsc(
            f"""
            DEFINE QLOCAL(Q)
            DEFINE CHANNEL(APP) CHLTYPE(SVRCONN) MCAUSER('app')
            SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('app') AUTHADD(CONNECT)
            SET AUTHREC OBJTYPE(QUEUE) PROFILE(**) PRINCIPAL('app') AUTHADD(ALLMQI)
            DEFINE LISTENER(L) TRPTYPE(TCP) PORT({self.port})
            START LISTENER(L)"""
        )
        self.monitor = self.start_monitor()

    def environment(self):
        return {
            **os.environ,
            "PATH": f"{os.environ.get('TPMON_BIN', BUILD / 'bin')}:{os.environ['PATH']}",
            "TPMON_DATABASE": self.database,
            "NODE_PATH": f"{BUILD}/clients/node_modules",
        }

    def shell(self, command, stdin=""):
        return subprocess.run(
            ["setpriv", "--pdeathsig", "KILL", "bash", "-e", "-o", "pipefail", "-c", command],
            input=stdin,
            cwd=self.directory,
            text=True,
            errors="replace",
            env=self.environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=PATIENCE,
        )

    def ok(self, command, stdin=""):
        done = self.shell(command, stdin)
        self.assertEqual(done.returncode, 0, f"{command}\n{done.stdout}")
        return done.stdout.strip()

    def fails(self, command, text, stdin=""):
        done = self.shell(command, stdin)
        self.assertNotEqual(done.returncode, 0, done.stdout)
        self.assertIn(text, done.stdout)

    def sql(self, statement):
        return self.ok('psql -XAtq -v ON_ERROR_STOP=1 "$TPMON_DATABASE"', statement).replace("\n", ",")

    def mqsc(self, script):
        return self.ok("tpmon runmqsc", script)

    def display(self, command):
        return json.loads(self.shell("tpmon runmqsc --json", command).stdout)[0]["Objects"]

    def depth(self, queue="Q"):
        return int(self.sql(f"SELECT depth FROM dbq_store.queue_state WHERE queue = '{queue}'"))

    def bodies_on(self, queue="Q"):
        return self.ok(f"tpmon browse -q {queue}").split()

    def issue(self, name, subject, issuer="keys/ca", key="P-256", digest="sha384", alias=None):
        signing = f"-CA {issuer}.crt -CAkey {issuer}.key -addext basicConstraints=CA:FALSE" if issuer else ""
        if alias:
            signing += f" -addext subjectAltName={alias}"
        self.ok(
            f"openssl req -x509 -nodes -newkey {KEYS[key]} -{digest} -days 2 -subj '{subject}' {signing} "
            f"-keyout {name}.key -out {name}.crt"
        )

    def revoke(self, name, into):
        """Writes a list, signed by keys/ca, of this certificate and those revoked before."""
        ca = "openssl ca -config ca.cnf -cert keys/ca.crt -keyfile keys/ca.key"
        (self.directory / "ca.cnf").write_text("[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n")
        self.ok(f"touch index && {ca} -revoke {name}.crt && {ca} -gencrl -crldays 1 -out {into}")

    def spawn(self, *command, **streams):
        """It cannot outlive the test, or the test program."""
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command], cwd=self.directory, env=self.environment(), **streams
        )
        self.addCleanup(lambda: (process.kill(), process.communicate()))
        return process

    def another_host(self):
        """A network namespace at 10.9.0.2, to which this one is 10.9.0.1. Returns what runs a command there."""
        self.assertIn("TPMON_TEST_ISOLATED", os.environ)
        host = self.spawn("unshare", "--net", "sleep", "infinity")
        eventually(lambda: os.readlink(f"/proc/{host.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
        there = f"nsenter --target {host.pid} --net --preserve-credentials"
        # Chromium drops its requests when the network changes, as when an IPv6 address settles or the link comes up.
        self.ok(
            f"""ip link add name near type veth peer name far netns {host.pid}
                {there} ip link set far addrgenmode none
                ip address add 10.9.0.1/24 dev near; ip link set near up
                {there} ip address add 10.9.0.2/24 dev far; {there} ip link set far up"""
        )
        self.addCleanup(self.ok, "ip link delete near")
        eventually(lambda: "state UP" in self.ok(f"{there} ip link show far"))
        return there

    def session(self, statements):
        """A database session that has run the statements, and stays open until its input is closed."""
        process = self.spawn("psql", "-XAtq", self.database, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        print(f"{statements}; SELECT 'ready';", file=process.stdin, flush=True)
        while process.stdout.readline() != "ready\n":
            self.assertIsNone(process.poll())
        return process

    def start_monitor(self, *flags):
        log = self.directory / f"monitor-{next(NUMBERS)}.log"
        with log.open("w") as stream:
            monitor = self.spawn("tpmon", "run", *flags, stderr=stream)
        monitor.log = log
        self.addCleanup(
            lambda: self.assertEqual(log.read_text().count("TPM00031-E"), getattr(monitor, "kills", 0), log.read_text())
        )
        self.logs("TPM00001-I", monitor)
        return monitor

    @staticmethod
    def halt(site, monitor=None):
        (monitor or site.monitor).send_signal(signal.SIGTERM)
        (monitor or site.monitor).wait()

    def gateway(self, monitor=None):
        return int(self.ok(f"pgrep --parent {(monitor or self.monitor).pid} --exact tpmon-gateway"))

    def kill_gateway(self):
        self.monitor.kills = getattr(self.monitor, "kills", 0) + 1
        os.kill(self.gateway(), signal.SIGKILL)

    def logs(self, pattern, monitor=None):
        log = (monitor or self.monitor).log
        try:
            eventually(lambda: re.search(pattern, log.read_text(errors="replace")))
        except AssertionError:
            self.fail(f"{pattern} is not in the log:\n{log.read_text(errors='replace')[-4000:]}")

    def add_user(self, name, *groups):
        """Its password is its name and '-secret'."""
        self.ok(f"tpmon user add {name} {' '.join('--group ' + each for each in groups)}", f"{name}-secret\n")

    def connect(self, channel="APP", user=None, password=None, source=None, port=None, host="127.0.0.1", **options):
        relay = Relay(port or self.port, source) if source else None
        if user:
            options.update(user=user, password=password or f"{user}-secret", allowed_mechs="PLAIN")
        scheme = "amqps" if options.get("ssl_domain") else "amqp"
        connection = Connection(
            f"{scheme}://{host}:{relay.port if relay else port or self.port}",
            timeout=PATIENCE,
            virtual_host=channel,
            **options,
        )
        connection.relay = relay
        self.addCleanup(self.close_quietly, connection)
        if connection.conn.state & Endpoint.REMOTE_CLOSED:
            connection.await_end()
        return connection

    @staticmethod
    def close_quietly(connection):
        # If the test has cut it, Proton spins until its timeout.
        connection.timeout = 0.5
        with contextlib.suppress(ProtonException):
            connection.close()

    def user_of(self, *arguments, **options):
        """The user that a connection runs as, or the reason code with which it is refused."""
        try:
            connection = self.connect(*arguments, **options)
            connection.wait(lambda: connection.conn.remote_container == "QM1")
            mine = [
                each["MCAUSER"]
                for each in self.display("DISPLAY CHSTATUS(*) ALL")
                if each.get("RAPPLTAG") == connection.conn.container
            ]
            connection.close()
            return mine[0]
        except ProtonException as error:
            code = re.search(r"(\d{4}) MQRC_", str(error))
            return int(code[1]) if code else "cut off"

    def refuses(self, code):
        return self.assertRaisesRegex(ProtonException, f"{code} MQRC_")
