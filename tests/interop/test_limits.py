"""Bad input and floods are refused under a cap on memory, and a client that was there all along goes on."""

import contextlib
import os
import random
import resource
import socket
import struct

from proton import Described, Message, uint, ulong

from frames import HEADER, SASL_HEADER, frame, opening, performative, read_until
from support import HERE, PATIENCE, Manager, bodies, eventually, read_to_end

BEGIN = performative(0x11, None, uint(0), uint(1 << 30), uint(1 << 30))
# AddressSanitizer would otherwise keep as much freed memory as the cap allows.
os.environ["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=16"


def attach(handle, receiving=False):
    source, target = (Described(ulong(code), ["Q"]) for code in (0x28, 0x29))
    return performative(0x12, f"link{handle}", uint(handle), receiving, None, None, source, target, None, None, uint(0))


def transfer(number, payload, handle=0, more=False):
    return performative(0x14, uint(handle), uint(number), b"tag", uint(0), False, more, payload=payload)


def nested_lists(depth):
    value = b"\x45"
    for _ in range(depth):
        value = b"\xd0" + struct.pack(">II", len(value) + 4, 1) + value
    return value


class Limits(Manager):
    def setUp(self):
        super().setUp()
        self.bystander = self.connect()
        gateway = self.gateway()
        in_use = int(self.ok(f"awk '/^VmData/ {{ print $2 }}' /proc/{gateway}/status")) << 10
        resource.prlimit(gateway, resource.RLIMIT_DATA, (in_use + (256 << 20),) * 2)

    def tearDown(self):
        self.mqsc("DEFINE QLOCAL(AFTER)")
        self.assertEqual(self.bystander.send("AFTER", "still here"), ["accepted"])
        self.assertEqual(bodies(self.connect().take_all("AFTER")), ["still here"])

    def dial(self, source="127.0.0.1"):
        peer = socket.create_connection(("127.0.0.1", self.port), PATIENCE, (source, 0))
        self.addCleanup(peer.close)
        return peer

    def answer_to(self, data, peer=None):
        peer = peer or self.dial()
        with contextlib.suppress(ConnectionError):
            peer.sendall(data)
        return read_to_end(peer)

    def sending_link(self):
        peer = self.dial()
        peer.sendall(opening("APP") + BEGIN + attach(0))
        read_until(peer, b"\x00\x53\x13")
        return peer

    def test_what_is_not_amqp_is_hung_up_on(self):
        for garbage in (
            b"GET / HTTP/1.1\r\n\r\n",
            b"AMQP\0\0\x09\1",
            b"TSH " * 100,
            HEADER + b"\0" * 8,
            HEADER + BEGIN,
            b"\x16\x03\x01" + b"\xff" * 99,
        ):
            self.assertNotIn(b"QM1", self.answer_to(garbage))
        self.assertEqual(self.answer_to(b"HELO"), SASL_HEADER)
        self.logs("does not speak AMQP 1.0")

    def test_frames_past_a_limit_are_refused_with_the_limit(self):
        bomb = b"\xf0" + struct.pack(">II", 5, 0xFFFFFFFF) + b"\x40"
        for data, cause in (
            (struct.pack(">IBBH", 0x7FFFFFFF, 2, 0, 0), b"longer than 65536"),
            (frame(b"\x00" * 60000), b"nested more than 32"),
            (frame(b"\x00\x53\x12" + nested_lists(5000)), b"nested more than 32"),
            (frame(b"\x00\x53\x12" + bomb), b"more than 1000 values"),
            (frame(b"\x00\x53\x12\xc0\x01\x09"), b"past the end"),
            (transfer(0, b"", handle=7), b"handle"),
        ):
            self.assertIn(cause, self.answer_to(data, self.sending_link()))
            self.answer_to(HEADER + data)
            self.answer_to(SASL_HEADER + data)

    def test_a_bad_message_is_rejected_and_its_link_goes_on(self):
        peer = self.sending_link()
        for number, (payload, cause) in enumerate(
            (
                (b"\x00\x53\x77" + nested_lists(40), b"nested more than 32"),
                (b"rubbish", b"no descriptor"),
                (b"\x00\x53\x77\xf0" + struct.pack(">II", 5, 1 << 30) + b"\x40", b"more than 50000 values"),
                (b"\x00\x53\x77\xc1\x05\x02\xc1\x01\x00\x40", b"key is itself a map"),
                (b"\x00\x53\x77\x40\x00\x53\x70\x45", b"out of order"),
            )
        ):
            peer.sendall(transfer(number, payload))
            self.assertIn(b"2026 MQRC_MD_ERROR", read_until(peer, cause))
        peer.sendall(transfer(5, b"\x00\x53\x75\xa0\x02ab\x00\x53\x75\xa0\x02cd") + performative(0x18))
        read_to_end(peer)
        self.assertEqual(self.ok("tpmon get -q Q"), "abcd")

    def test_damaged_conversations_harm_nobody(self):
        message = Message(
            {"a": [1, 2.5, "b"]},
            id=7,
            subject="s",
            reply_to="Q",
            ttl=900,
            properties={"dedup": 1},
            annotations={"k": b"v"},
        ).encode()
        flow = performative(0x13, uint(0), uint(100), uint(0), uint(100), uint(1), uint(0), uint(5))
        settle = performative(
            0x15, True, uint(0), uint(3), True, Described(ulong(0x34), [b"1", Described(ulong(0x24), [])])
        )
        talk = (
            transfer(0, message)
            + attach(1, receiving=True)
            + flow
            + settle
            + performative(0x16, uint(1), True)
            + performative(0x17)
        )
        chance = random.Random(6)
        for _ in range(400):
            damaged = bytearray(talk)
            for _ in range(chance.randint(1, 3)):
                damaged[chance.randrange(len(damaged))] = chance.randrange(256)
            with self.sending_link() as peer:
                peer.sendall(damaged)
                peer.shutdown(socket.SHUT_WR)
                read_to_end(peer)
        # Whatever was accepted can be delivered.
        peer = self.dial()
        peer.sendall(
            opening("APP")
            + BEGIN
            + attach(0, receiving=True)
            + performative(0x13, uint(0), uint(9999), uint(0), uint(9999), uint(0), uint(0), uint(9999))
        )
        eventually(
            lambda: [each["UNSETTLED"] for each in self.display("DISPLAY QSTATUS(Q) TYPE(HANDLE)")] == [self.depth()]
        )

    def test_a_client_that_ignores_its_credit_is_expelled(self):
        lock = self.session("BEGIN; LOCK dbq_store.message IN SHARE MODE")
        flood = b"".join(transfer(number, b"\x00\x53\x77\x40") for number in range(1500))
        self.assertIn(b"with no credit", self.answer_to(flood, self.sending_link()))
        lock.communicate()

    def test_a_sender_at_a_full_queue_costs_few_transactions(self):
        self.mqsc("ALTER QLOCAL(Q) MAXDEPTH(3)")
        transactions = lambda: int(self.sql("SELECT pg_current_xact_id()"))
        before = transactions()
        peer = self.sending_link()
        peer.sendall(
            b"".join(transfer(n, Message(n, group_id=str(n), properties={"dedup": n}).encode()) for n in range(900))
            + performative(0x18)
        )
        self.assertEqual((read_to_end(peer).count(b"2053 MQRC_Q_FULL"), self.ok("tpmon get -q Q")), (897, "0\n1\n2"))
        self.assertLess(transactions() - before, 200)

    def test_unfinished_messages_are_bounded(self):
        peer = self.dial()
        peer.sendall(
            opening("APP")
            + b"".join(
                performative(0x11, None, uint(0), uint(1 << 30), uint(1 << 30), channel=n)
                + frame(attach(n)[8:], channel=n)
                for n in range(20)
            )
        )
        read_until(peer, b"link19")
        pieces = b"".join(frame(transfer(0, b"x" * 60000, handle=n, more=True)[8:], channel=n) * 60 for n in range(20))
        self.assertIn(b"more than 64 MiB", self.answer_to(pieces, peer))

    def test_links_and_sessions_are_bounded(self):
        self.mqsc("ALTER QMGR MAXHANDS(2)")
        client = self.connect()
        for _ in range(2):
            client.sender("Q")
        with self.refuses(2017):
            client.send("Q", "x")
        self.assertIn(
            b"past MAXHANDS", self.answer_to(opening("APP") + BEGIN + b"".join(attach(n) for n in range(200)))
        )
        self.assertIn(b"channel", self.answer_to(opening("APP") + frame(BEGIN[8:], channel=256)))
        self.assertIn(b"more than 256 sessions", self.answer_to(opening("APP") + BEGIN * 300))

    def test_silent_connections_give_way_to_those_that_speak_and_then_time_out(self):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        other = self.dial("127.0.0.3")
        flood = [self.dial() for _ in range(2100)]
        self.assertEqual(read_to_end(flood[0]), b"")
        self.logs(r"127.0.0.1: more than \d+ connections were waiting")
        self.assertEqual(
            self.ok(f"/usr/bin/python3 -B {HERE}/plain_login.py 127.0.0.1 {self.port}")[:12], "offered 2540"
        )
        self.assertNotIn("127.0.0.3: more than", self.monitor.log.read_text())
        for peer in (other, *flood):
            self.assertEqual(read_to_end(peer), b"")
            peer.close()
        self.logs("not admitted within 10s")
        self.logs(r"\d+ more refusals or events came too fast")

    def test_a_receiver_that_does_not_read_keeps_few_messages_from_the_others(self):
        self.sql("SELECT dbq.put('Q', repeat('x', 1000000)) FROM generate_series(1, 40)")
        stalled = self.dial()
        stalled.sendall(
            opening("APP")
            + BEGIN
            + attach(0, receiving=True)
            + performative(0x13, uint(0), uint(1 << 30), uint(0), uint(9), uint(0), uint(0), uint(1000))
        )
        eventually(lambda: any(each["UNSETTLED"] for each in self.display("DISPLAY QSTATUS(Q) TYPE(HANDLE)")))
        self.assertGreater(len(self.connect().take_all("Q")), 20)
