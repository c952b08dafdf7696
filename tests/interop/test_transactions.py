"""Local transactions, and commands on the command queue."""

import contextlib
import json
import random
from concurrent.futures import ThreadPoolExecutor

from proton import Described, Message, ProtonException, symbol, ulong
from proton.handlers import TransactionHandler
from proton.utils import SyncRequestResponse

from support import PATIENCE, Connection, Manager, bodies, eventually


class Unit(TransactionHandler):
    """One of Proton's transactions, made to block."""

    def __init__(self, client):
        self.client = client
        self.transaction = client.container.declare_transaction(client.conn, handler=self)
        client.wait(lambda: self.transaction.id)

    def send(self, sender, body):
        delivery = self.transaction.send(sender.link, Message(body))
        self.client.wait(lambda: delivery.settled)

    def take(self, receiver):
        message = receiver.receive()
        self.transaction.accept(receiver.fetcher.unsettled.popleft())
        return message

    def end(self, commit):
        self.transaction.discharge(not commit)
        return self.client.outcome(self.transaction._discharge)


class Transactions(Manager):
    def setUp(self):
        super().setUp()
        self.mqsc("DEFINE QLOCAL(OUT) MAXDEPTH(2)")
        self.client = self.connect(source="127.0.0.2")
        self.client.send("Q", "in")
        self.receiver = self.client.receiver("Q")
        self.sender = self.client.sender("OUT")

    def move(self, *outputs):
        unit = Unit(self.client)
        unit.take(self.receiver)
        for body in outputs:
            unit.send(self.sender, body)
        return unit

    def counts(self):
        return [(each.body, each.delivery_count) for each in self.connect().take_all("Q")], self.depth("OUT")

    def test_a_rejection_takes_effect_with_the_commit_and_keeps_its_text(self):
        for commit in (False, True):
            unit = Unit(self.client)
            self.receiver.receive()
            delivery = self.receiver.fetcher.unsettled.popleft()
            error = Described(ulong(0x1D), [symbol("app:unsound"), "no such account"])
            delivery.local.data = [unit.transaction.id, Described(ulong(0x25), [error])]
            delivery.update(0x34)
            delivery.settle()
            self.assertEqual(unit.end(commit), "accepted")
            self.assertEqual(self.depth(), 0 if commit else 1)
        self.assertIn("no such account", self.ok("tpmon dead list"))

    def test_a_receive_and_its_sends_commit_together(self):
        unit = self.move("a", "b")
        self.assertEqual((self.depth(), self.depth("OUT")), (1, 0))
        self.assertEqual(unit.end(commit=True), "accepted")
        self.assertEqual((self.depth(), bodies(self.client.take_all("OUT"))), (0, ["a", "b"]))

    def test_a_rollback_undoes_both_and_counts(self):
        self.assertEqual(self.move("a").end(commit=False), "accepted")
        self.assertEqual(self.counts(), ([("in", 1)], 0))

    def test_a_lost_connection_rolls_back(self):
        self.move("a")
        self.client.relay.cut()
        eventually(lambda: not self.display("DISPLAY CHSTATUS(APP)"))
        self.assertEqual(self.counts(), ([("in", 1)], 0))

    def test_a_commit_that_a_queue_refuses_leaves_nothing(self):
        self.assertRegex(self.move("a", "b", "c").end(commit=True), "^2003 MQRC_BACKED_OUT.*2053 MQRC_Q_FULL")
        self.assertEqual(self.counts(), ([("in", 1)], 0))

    def test_a_refused_send_dooms_its_transaction(self):
        self.assertRegex(self.move("a", "x" * 5_000_000).end(commit=True), "^2003 .*2218 ")
        self.assertEqual(self.counts(), ([("in", 1)], 0))

    def test_a_message_that_has_gone_fails_the_commit(self):
        unit = self.move("a")
        self.ok("eedbqstop -q Q; eedbqskip -q Q")
        self.assertRegex(unit.end(commit=True), "^2003 ")
        self.assertEqual(self.depth("OUT"), 0)

    def test_maxumsgs_bounds_a_transaction(self):
        self.mqsc("ALTER QMGR MAXUMSGS(1)")
        client = self.connect()
        unit = Unit(client)
        for body in "ab":
            unit.send(client.sender("OUT"), body)
        self.assertRegex(unit.end(commit=True), "^2003 .*2024 ")


class UnderFaults(Manager):
    """One client sends with dedup ids and another moves the messages on in transactions, whatever is cut under them."""

    sent = 0
    ended = False

    def keep(self, work):
        while not self.ended:
            with contextlib.suppress(ProtonException):
                work(Connection(f"127.0.0.1:{self.port}", timeout=PATIENCE, virtual_host="APP"))

    def send(self, client):
        while not self.ended:
            numbers = range(self.sent, self.sent + 5)
            self.assertEqual(
                set(client.send("Q", *[Message(n, properties={"dedup": n}) for n in numbers])), {"accepted"}
            )
            self.sent += 5

    def move(self, client):
        receiver, sender = client.receiver("Q"), client.sender("OUT")
        while not self.ended:
            unit = Unit(client)
            for message, delivery in zip(client.drain(receiver, 20), list(receiver.fetcher.unsettled)):
                unit.transaction.accept(delivery)
                unit.transaction.send(sender.link, Message(message.body))
            receiver.fetcher.unsettled.clear()
            self.assertEqual(unit.end(commit=True), "accepted")

    def test_each_message_is_moved_once_and_in_order(self):
        self.mqsc("ALTER QLOCAL(Q) MAXDEPTH(999999)\nDEFINE QLOCAL(OUT) LIKE(Q)")
        chance = random.Random(6)
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(self.keep, work) for work in (self.send, self.move)]
            try:
                for fault in range(12):
                    enough = self.depth("OUT") + chance.randint(1, 60)
                    eventually(lambda: self.depth("OUT") >= enough or any(each.done() for each in clients))
                    before = self.gateway()
                    if fault % 3 == 0:
                        self.kill_gateway()
                    else:
                        self.sql(
                            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()"
                            f" AND application_name LIKE '%gateway {'store' if fault % 3 == 1 else '%'}'"
                        )
                    # It outlives the connections that only commit.
                    if fault % 3 != 1:
                        eventually(lambda: self.shell(f"kill -0 {before}").returncode != 0)
                eventually(lambda: self.user_of() == "app")
            finally:
                self.ended = True
        for each in clients:
            each.result()
        numbers = [int(line) for line in self.ok("tpmon get -q OUT; tpmon get -q Q --wait 0").splitlines()]
        self.assertEqual(numbers, list(range(len(numbers))))
        self.assertGreaterEqual(len(numbers), self.sent)


class RemoteCommands(Manager):
    def ask(self, script, client=None):
        return json.loads(
            SyncRequestResponse(client or self.connect(), "SYSTEM.ADMIN.COMMAND.QUEUE").call(Message(script)).body
        )

    def test_a_command_runs_with_its_senders_authority(self):
        # The schema's owner is a role named app, which must count for nothing.
        for script in (
            "DEFINE QLOCAL(APP.NEW)",
            "DISPLAY QLOCAL(Q)",
            "CLEAR QLOCAL(Q)",
            "STOP CHANNEL(APP)",
            "DISPLAY CHLAUTH(*)",
            "ALTER QMGR CHLAUTH(DISABLED)",
            "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('app') AUTHADD(ALL)",
            "REFRESH SECURITY",
            "SET CHLAUTH(*) TYPE(BLOCKUSER) ACTION(REMOVEALL)",
            "DELETE QLOCAL(Q)",
            "DISPLAY QSTATUS(Q)",
        ):
            self.assertEqual(self.ask(script)["Reason"], 2035, script)
        self.ok("tpmon setmqaut -t queue -n 'APP.**' -p app +crt +dsp")
        reply = self.ask(
            "DEFINE QLOCAL(APP.NEW) MAXDEPTH(7)\nDEFINE QALIAS(APP.WAY.IN) TARGET(UPPER)\nDEFINE QL(\nDIS QL(*) WHERE(DEFTYPE EQ PREDEFINED) MAXDEPTH CURDEPTH"
        )
        self.assertEqual([each["Reason"] for each in reply["Responses"]], [0, 2035, 3008, 0])
        self.assertEqual(
            reply["Responses"][3]["Objects"],
            [{"QUEUE": "APP.NEW", "TYPE": "QLOCAL", "CURDEPTH": 0, "DEFTYPE": "PREDEFINED", "MAXDEPTH": 7}],
        )
        self.assertEqual(self.sql("SELECT who FROM dbq.audit WHERE queue = 'APP.NEW'"), "app (remote)")

    def test_an_administrators_change_is_in_force_when_its_reply_arrives(self):
        self.add_user("root", "mqm")
        self.mqsc("DEFINE CHANNEL(ADMIN) CHLTYPE(SVRCONN)\nSET CHLAUTH(ADMIN) TYPE(BLOCKUSER) USERLIST('nobody')")
        client = self.connect("ADMIN", "root")
        self.assertEqual(self.ask("DISPLAY CHSTATUS(*)", client)["Responses"][0]["Objects"][0]["MCAUSER"], "root")
        self.assertEqual(
            self.ask("SET CHLAUTH(APP) TYPE(ADDRESSMAP) ADDRESS(*) USERSRC(NOACCESS)", self.connect("ADMIN", "root"))[
                "CompCode"
            ],
            0,
        )
        self.assertEqual(self.user_of(), 2035)

    def test_the_command_queue_needs_authority_and_a_services_reply_is_no_command(self):
        client = self.connect()
        client.send("UPPER", Message("define qlocal(planted)", reply_to="SYSTEM.ADMIN.COMMAND.QUEUE"))
        eventually(lambda: "needs a reply-to" in self.ok("tpmon dead list"))
        self.assertEqual(self.display("DISPLAY QLOCAL(PLANTED)"), [])
        self.ok("tpmon setmqaut -t queue -n 'SYSTEM.ADMIN.**' -p app +none")
        with self.refuses(2035):
            self.ask("PING QMGR")
