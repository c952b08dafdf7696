"""Multicast, inside the network namespace that tests/support/isolated makes."""

import json
import os
import random
import re
import signal
import socket
import struct
import subprocess

from support import PATIENCE, eventually, numbers
from topics import Topics

GROUP, PORT = "239.1.2.3", 1717
# The first byte of a NORM packet is its version and type. A beat is not NORM's.
DATA, COMMAND, NACK, BEAT = 0x12, 0x13, 0x14, ord("T")


def setUpModule():
    assert os.environ.get("TPMON_TEST_ISOLATED") and [name for _, name in socket.if_nameindex()] == ["lo"]


class Multicast(Topics):
    def setUp(self):
        super().setUp()
        self.mqsc(
            f"""DEFINE COMMINFO(MC) GRPADDR('{GROUP}') PORT({PORT}) MSGHIST(20000) MCHBINT(200)
                DEFINE TOPIC(M) TOPICSTR('m') COMMINFO(MC) MCAST(ENABLED)"""
        )
        self.ok("nft 'flush ruleset; add table ip t; add chain ip t in { type filter hook input priority 0; }'")

    def rule(self, text):
        self.ok(f"nft 'add rule ip t in udp dport {PORT} {text}'")

    def heal(self):
        self.ok("nft flush chain ip t in")

    def counted(self):
        return int(re.search(r"packets (\d+)", self.ok("nft list chain ip t in"))[1])

    def await_packets(self, count, kind=BEAT):
        self.rule(f"@th,64,8 {kind} counter")
        eventually(lambda: self.counted() >= count)
        self.heal()

    def publisher(self, topic="m", flags=""):
        """It stays until its input is closed."""
        command = f"exec tpmon pub {topic} {self.url} {flags}"
        process = self.spawn("bash", "-c", command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        process.send = lambda bodies: print("\n".join(bodies), file=process.stdin, flush=True)
        # Its clean-up would flush a closed pipe.
        process.finish = lambda: (process.communicate(timeout=PATIENCE)[0], setattr(process, "stdin", None))[0]
        return process

    def stored(self):
        """How many messages any queue has ever taken."""
        return int(self.sql("SELECT coalesce(sum(pg_sequence_last_value(sequence)), 0) FROM dbq_store.queue"))


class Delivery(Multicast):
    def test_publications_go_straight_to_each_subscriber_whose_filter_fits(self):
        everything, one = self.subscribe("m/#"), self.subscribe("m/+/b")
        self.pub("m/a", numbers(1, 5000))
        self.pub("m/a/b", ["x" * (8 << 20), "end"])
        self.assertEqual(everything.until("end"), [*numbers(1, 5000), "x" * (8 << 20), "end"])
        self.assertEqual(one.until("end"), ["x" * (8 << 20), "end"])
        self.assertEqual(self.stored(), 0)
        self.assertEqual((everything.interrupt(), one.interrupt()), (0, 0))

    def test_a_tenth_of_all_packets_lost_is_repaired_for_two_publishers(self):
        subscribers = [self.subscribe("m", "-n 4002") for _ in range(2)]
        self.rule("numgen random mod 10 0 counter drop")
        sent = {name: [*(f"{name}{n}" for n in range(2000)), name * 200_000] for name in "ab"}
        publishers = [self.publisher() for _ in sent]
        for publisher, bodies in zip(publishers, sent.values()):
            publisher.send(bodies)
        for subscriber in subscribers:
            self.assertEqual(subscriber.wait(), 0)
            self.assertEqual({name: [each for each in subscriber.heard() if each[0] == name] for name in sent}, sent)
        self.assertGreater(self.counted(), 20)

    def test_a_publishers_only_message_is_repaired_though_none_of_its_packets_came(self):
        subscriber = self.subscribe("m")
        self.rule(f"@th,64,8 {DATA} counter drop")
        self.publisher().send(["only"])
        eventually(lambda: self.counted() >= 3)
        self.heal()
        self.assertEqual(subscriber.until("only"), ["only"])

    def late_joiner(self, settings):
        self.mqsc(f"ALTER COMMINFO(MC) {settings}")
        early, publisher = self.subscribe("m"), self.publisher()
        publisher.send(numbers(1, 300))
        early.until("300")
        self.await_packets(15)
        late = self.subscribe("m")
        return publisher, late

    def test_nsubhist_all_gives_a_late_joiner_an_idle_publishers_history(self):
        publisher, late = self.late_joiner("NSUBHIST(ALL)")
        self.assertEqual(late.until("300"), numbers(1, 300))
        publisher.send(["301"])
        self.assertEqual((late.until("301"), late.interrupt()), (numbers(1, 301), 0))

    def test_msghist_bounds_that_history(self):
        _, late = self.late_joiner("NSUBHIST(ALL) MSGHIST(4) MCHBINT(50)")
        heard = late.until("300")
        self.assertEqual((heard, late.interrupt()), (numbers(301 - len(heard), 300), 0))
        self.assertIn(len(heard), range(20, 80))

    def test_nsubhist_none_gives_it_only_what_follows(self):
        publisher, late = self.late_joiner("NSUBHIST(NONE)")
        publisher.send(["301"])
        self.assertEqual((late.until("301"), late.interrupt()), (["301"], 0))

    def test_loss_past_repair_is_counted_to_the_subscriber_and_raises_an_event(self):
        self.mqsc("ALTER COMMINFO(MC) MSGHIST(4) COMMEV(EXCEPTION) MONINT(1)")
        subscriber, publisher = self.subscribe("m"), self.publisher()
        publisher.send(["0"])
        subscriber.until("0")
        self.rule(f"@th,64,8 {DATA} udp length > 100 counter")
        self.rule("drop")
        publisher.send(numbers(1, 300))
        eventually(lambda: self.counted() >= 60)
        self.heal()
        heard = subscriber.until("300")
        self.assertEqual(heard, sorted(set(heard), key=int))
        event = json.loads(self.ok("tpmon get -q SYSTEM.ADMIN.PUBSUB.EVENT -n 1 --wait 100"))
        self.assertEqual((event["Reason"], event["TopicString"], event["Role"]), ("MULTICAST_LOSS", "m", "subscriber"))
        eventually(lambda: self.subscriptions()[0]["MCLOST"] == 301 - len(heard))
        self.assertEqual(subscriber.interrupt(), 1)
        self.assertEqual(sum(map(int, re.findall(r"publications lost: (\d+)", subscriber.err.read_text()))), 301 - len(heard))

    def test_what_a_dead_publisher_never_repaired_is_reported(self):
        subscriber, publisher = self.subscribe("m"), self.publisher()
        publisher.send(["1"])
        subscriber.until("1")
        self.rule("udp length > 500 drop")
        publisher.send(["x" * 40_000, "3"])
        self.rule(f"@th,64,8 {NACK} counter")
        eventually(self.counted)
        self.ok("nft flush chain ip t in \\; add rule ip t in udp length '>' 500 drop")
        publisher.send_signal(signal.SIGKILL)
        subscriber.says("publications lost: 1")
        subscriber.says("has fallen silent")
        self.assertEqual(subscriber.until("3"), ["1", "3"])

    def test_mqclient_ini_chooses_the_interface(self):
        there = self.another_host()
        self.mqsc(f"DEFINE LISTENER(OUT) TRPTYPE(TCP) PORT({self.port}) IPADDR('10.9.0.1')\nSTART LISTENER(OUT)")
        url, self.url = self.url, self.url.replace("127.0.0.1", "10.9.0.1")
        remote = self.subscribe("m", prefix=there)
        self.fails(f"{there} tpmon pub m {self.url.replace('//', '//ann:pw@')}", "only over TLS", "x")
        self.url = url
        self.pub("m", ["loopback"])
        ini = self.directory / "mqclient.ini"
        for interface in ["10.9.0.1", "near"]:
            ini.write_text(f"Multicast:\n   Interface={interface}\n")
            self.pub("m", [interface])
        self.assertEqual(remote.until("near"), ["10.9.0.1", "near"])
        ini.write_text("Multicast:\n   Interface=10.9.9.9\n")
        self.fails(f"tpmon pub m {self.url}", "on interface 10.9.9.9", "x")
        ini.write_text("Multicast:\n   Interfase=near\n")
        self.fails(f"tpmon pub m {self.url}", "mqclient.ini:2", "x")


class Outage(Multicast):
    def test_delivery_goes_on_while_the_queue_manager_is_down_and_a_durable_subscription_catches_up(self):
        self.mqsc("DEFINE SUB(S) TOPICOBJ(M) DEST(Q)")
        subscriber, publisher = self.subscribe("m", "--reconnect 999"), self.publisher(flags="--reconnect 999")
        publisher.send(["1"])
        subscriber.until("1")
        self.halt(self)
        publisher.send(numbers(2, 100))
        self.assertEqual((subscriber.until("100"), self.depth()), (numbers(1, 100), 1))
        self.start_monitor()
        publisher.send(["101"])
        self.assertIn("Published 101", publisher.finish())
        self.assertEqual((subscriber.until("101"), self.bodies_on()), (numbers(1, 101), numbers(1, 101)))
        subscriber.says("misses bridged publications")
        self.assertEqual(subscriber.interrupt(), 1)

    def test_with_no_bridge_an_outage_is_no_loss(self):
        self.mqsc("ALTER COMMINFO(MC) BRIDGE(DISABLED)")
        subscriber = self.subscribe("m", "--reconnect 999")
        self.halt(self)
        self.start_monitor()
        self.pub("m", ["1"])
        self.assertEqual((subscriber.until("1"), subscriber.interrupt()), (["1"], 0))

    def test_copies_from_an_outage_wait_for_room(self):
        self.mqsc("ALTER QLOCAL(Q) MAXDEPTH(5)\nDEFINE SUB(S) TOPICOBJ(M) DEST(Q)")
        subscriber, publisher = self.subscribe("m"), self.publisher(flags="--wait 999")
        for body in numbers(1, 20):
            publisher.send([body])
            subscriber.until(body)
            if body == "1":
                self.halt(self)
        self.start_monitor()
        eventually(lambda: self.depth() == 5)
        publisher.send(["21"])
        self.assertEqual(self.ok("tpmon get -q Q -n 21 --wait 100").split(), numbers(1, 21))
        self.assertIn("Published 21", publisher.finish())
        self.assertEqual(subscriber.until("21"), numbers(1, 21))

    def test_a_firewall_that_keeps_the_packets_in_fails_the_publisher(self):
        self.ok(f"nft 'add chain ip t out {{ type filter hook output priority 0; }}; add rule ip t out udp dport {PORT} drop'")
        self.fails(f"tpmon pub m {self.url}", "refuses to send to the group", "x")

    def test_it_ends_with_the_reconnect_window(self):
        (self.directory / "mqclient.ini").write_text("CHANNELS:\n  MQReconnectTimeout=1\n")
        publisher, subscriber = self.publisher(), self.subscribe("m")
        publisher.send(["1"])
        subscriber.until("1")
        self.halt(self)
        self.assertEqual(subscriber.wait(), 75)
        subscriber.says("could not reconnect within 1s")
        eventually(lambda: publisher.poll() is not None or os.write(publisher.stdin.fileno(), b"more\n") == 0)
        self.assertIn("could not reconnect", publisher.stdout.read())


class Rules(Multicast):
    def test_queues_and_the_group_each_get_every_publication_once(self):
        publisher, hearing = self.publisher("m/x"), self.subscribe("m/#", "-n 5 --json")
        publisher.send(["first"])
        eventually(lambda: "first" in hearing.out.read_text())
        durable, opted_out, above = self.subscribe("m/x", "--durable d"), self.subscribe("m/x", "--no-multicast"), self.subscribe("#")
        self.mqsc("DEFINE TOPIC(P) TOPICSTR('m/private') MCAST(DISABLED)")
        self.assertEqual(sorted(each["MCAST"] for each in self.subscriptions()), ["NO", "NO", "NO", "YES"])
        eventually(lambda: self.display("DISPLAY TPSTATUS('m/x') TYPE(PUB)"))
        publisher.send(["group"])
        durable.until("group")
        self.publish("m/x", "sql")
        self.pub("m/x", ["opted"], "--no-multicast")
        self.pub("m/private", ["private"])
        self.assertEqual(
            {each["body"]: each["multicast"] for each in hearing.messages()},
            {"first": True, "group": True, "sql": False, "opted": False, "private": False},
        )
        for each in [durable, opted_out]:
            self.assertEqual(each.until("opted"), ["group", "sql", "opted"])
        self.assertEqual(above.until("private"), ["group", "sql", "opted", "private"])

    def test_a_subscriber_is_told_once_where_its_queue_refused_bridged_publications(self):
        self.mqsc("ALTER QMODEL(SYSTEM.NDURABLE.MODEL.QUEUE) MAXDEPTH(2)")
        subscriber = self.subscribe("m")
        self.sql("SELECT dbq.publish('m', n::text) FROM generate_series(1, 9) n")
        subscriber.says("has missed them")
        self.assertEqual((subscriber.until("2"), subscriber.interrupt()), (["1", "2"], 1))
        self.assertEqual(subscriber.err.read_text().count("has missed them"), 1)

    def test_bridge_disabled_keeps_other_publishers_from_multicast_subscribers(self):
        self.mqsc("ALTER COMMINFO(MC) BRIDGE(DISABLED)\nDEFINE SUB(S) TOPICOBJ(M) DEST(Q)")
        subscriber = self.subscribe("m")
        self.assertEqual(self.publish("m", "sql"), "1")
        self.pub("m", ["group"])
        self.assertEqual((subscriber.until("group"), self.bodies_on()), (["group"], ["sql", "group"]))

    def test_mcast_only_refuses_whatever_needs_a_queue(self):
        self.mqsc("DEFINE SUB(S) TOPICSTR('m/x') DEST(Q)")
        self.fails("tpmon runmqsc", "subscription S would get nothing", "ALTER TOPIC(M) MCAST(ONLY)")
        self.mqsc("DELETE SUB(S)\nALTER TOPIC(M) MCAST(ONLY)")
        self.fails("tpmon runmqsc", "2560", "DEFINE SUB(S) TOPICSTR('m/x') DEST(Q)")
        for command in ["sub m/x --durable d", "sub m/x --no-multicast", "pub m/x --no-multicast"]:
            self.fails(f"tpmon {command} {self.url}", "2560 MQRC_MULTICAST_ONLY", "x")
        self.fails("tpmon pub m", "MCAST(ONLY)", "x")
        with self.refuses(2560):
            self.connect().receiver("topic://m")
        subscriber = self.subscribe("m/x")
        self.pub("m/x", ["1"])
        self.assertEqual(subscriber.until("1"), ["1"])

    def test_what_multicast_cannot_do_is_refused(self):
        self.mqsc("DEFINE COMMINFO(OTHER) LIKE(MC) GRPADDR('239.1.2.4')\nDEFINE TOPIC(N) TOPICSTR('top/n') COMMINFO(OTHER)")
        self.assertEqual(self.display("DISPLAY COMMINFO(OTHER)")[0]["PORT"], PORT)
        for command, text in [
            ("DEFINE COMMINFO(X) GRPADDR(139.0.0.0) PORT(1717)", "not a multicast address"),
            ("DEFINE COMMINFO(X) GRPADDR(' ')", "not a multicast address"),
            ("DEFINE COMMINFO(X) MCPROP(COMPAT)", "IBM's own multicast protocol"),
            ("DEFINE COMMINFO(X) ENCODING(ODD)", "ENCODING"),
            ("DEFINE TOPIC(X) TOPICSTR('m/a/b') COMMINFO(OTHER)", "below topic M"),
            ("DEFINE TOPIC(X) TOPICSTR('top') COMMINFO(MC)", "topic N would have"),
            ("DEFINE TOPIC(X) TOPICSTR('top') MCAST(ENABLED)", "topic N would have"),
            ("DEFINE TOPIC(X) TOPICSTR('x') COMMINFO(NONE)", "NONE not found"),
            ("DELETE COMMINFO(MC)", "is the COMMINFO of topic M"),
        ]:
            self.fails("tpmon runmqsc", text, command)
        self.pub("m/" + "é" * 253, ["x"])
        for command in ["pub", "sub"]:
            self.fails(f"tpmon {command} m/{'x' * 254} {self.url}", "255 characters", "x")
        self.fails(f"tpmon pub m --atomic {self.url}", "2072", "x")

    def test_mcprop_chooses_what_travels_and_the_rest_has_the_defaults(self):
        fields = ["key", "sender", "correlation_id", "reply_to", "dedup", "format", "priority", "ccsid", "encoding"]
        for settings, wanted in [
            ("MCPROP(ALL)", ["k", None, "c", "Q", "d", None, 4, 1208, 273]),
            ("MCPROP(REPLY)", [None, None, "c", "Q", "d", "MQRFH2", 4, 1208, 273]),
            ("MCPROP(USER)", [None, None, None, None, "d", "MQRFH2", 4, 1208, 273]),
            ("MCPROP(NONE)", [None, None, None, None, None, "MQRFH2", 4, 1208, 273]),
            ("CCSID(932) ENCODING(REVERSED)", [None, None, None, None, None, "MQRFH2", 4, 932, 546]),
        ]:
            self.mqsc(f"ALTER COMMINFO(MC) {settings}")
            subscriber = self.subscribe("m", "-n 1 --json")
            self.pub("m", ["x"], "--key k --correlation-id c --reply-to Q --dedup d")
            message = subscriber.messages()[0]
            self.assertEqual(([message[each] for each in fields], bool(message["put_at"])), (wanted, "ALL" in settings), settings)

    def test_clients_follow_a_new_group_and_stop_when_their_authority_ends(self):
        self.mqsc("ALTER COMMINFO(MC) COMMEV(ENABLED)")
        subscriber, publisher = self.subscribe("m"), self.publisher()
        publisher.send(["1"])
        subscriber.until("1")
        self.mqsc("ALTER COMMINFO(MC) GRPADDR('239.1.2.9') NSUBHIST(ALL)")
        events = [json.loads(each) for each in self.ok("tpmon get -q SYSTEM.ADMIN.PUBSUB.EVENT -n 4 --wait 100").splitlines()]
        self.assertEqual([(each["Reason"], each["GroupAddress"][-1]) for each in events], [("MULTICAST_HANDLE_OPENED", n) for n in "3399"])
        publisher.send(["2"])
        self.assertEqual(subscriber.until("2"), ["1", "2"])
        subscriber.says("moved to another group")
        self.ok("tpmon setmqaut -t topic -n SYSTEM.BASE.TOPIC -p app -pub -sub")
        self.assertEqual(subscriber.wait(), 1)
        publisher.send(["3"])
        self.assertIn("2035", publisher.finish())
        self.fails(f"tpmon sub m {self.url}", "2035")


class Malformed(Multicast):
    def test_mangled_packets_harm_neither_a_subscriber_nor_a_publisher(self):
        self.mqsc("ALTER COMMINFO(MC) NSUBHIST(ALL)")
        wire = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        wire.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        wire.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        wire.bind((GROUP, PORT))
        wire.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(GROUP) + socket.inet_aton("127.0.0.1"))
        wire.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton("127.0.0.1"))
        wire.settimeout(PATIENCE)

        # Real packets of every shape: a late joiner's NACK brings repairs and a squelch.
        victim = self.publisher("m/victim")
        victim.send(["x" * 3000, "y"])
        self.await_packets(3, DATA)
        # A mangled packet can be a sound publication whose body has a line end.
        subscriber = self.subscribe("m/#", "--json")
        samples = {}
        while len(samples) < 5:
            packet = wire.recv(2000)
            samples.setdefault((packet[0], packet[12] if packet[0] == COMMAND else 0), []).append(packet)

        dice = random.Random(int(os.environ.get("TPMON_TEST_SEED", 1)))
        for count in range(int(os.environ.get("TPMON_TEST_PACKETS", 30_000))):
            packet = bytearray(dice.choice(dice.choice(list(samples.values()))))
            if dice.random() < 0.5:
                packet[4:8] = struct.pack(">I", dice.randrange(1, 2000 if count % 10 == 0 else 5))
            for _ in range(dice.randrange(1, 4)):
                packet[dice.randrange(min(len(packet), 80))] = dice.choice([0, 1, 0xFF, dice.randrange(256)])
            tail = dice.random()
            packet = packet[: dice.randrange(len(packet))] if tail < 0.1 else packet + dice.randbytes(dice.randrange(3000)) if tail < 0.2 else packet
            wire.sendto(packet, (GROUP, PORT))
            if count % 1000 == 0:
                self.assertEqual((subscriber.process.poll(), victim.poll()), (None, None), subscriber.err.read_text()[-500:])

        # A socket that is still full would drop every packet of a publisher that stays only briefly.
        wire.close()
        eventually(lambda: set(self.ok(f"ss -Huan sport {PORT} | awk '{{ print $2 }}'").split()) == {"0"})
        self.pub("m/after", ["sound"])
        eventually(lambda: '"body":"sound"' in subscriber.out.read_text())
        self.assertIn("Published 2", victim.finish())
