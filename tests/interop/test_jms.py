"""What JMS clients and go-amqp ask of a broker."""

import socket
import time

from proton import Delivery, Described, Message, ProtonException, symbol, uint, ulong

import frames
from jms import QUEUE, TEMPORARY_TOPIC, TOPIC, Jms, Node, addressed
from support import PATIENCE, bodies, eventually, numbers


class Addresses(Jms):
    def test_the_annotation_tells_a_topic_from_a_queue_of_the_same_name(self):
        client = self.client("c")
        self.assertEqual(client.conn.remote_properties["topic-prefix"], "topic://")
        self.assertLessEqual(
            {"ANONYMOUS-RELAY", "SHARED-SUBS", "DELAYED_DELIVERY"}, set(client.conn.remote_offered_capabilities)
        )
        subscriber = client.receiver("Q", options=Node("topic"))
        sent = [addressed("topic", "Q", TOPIC), addressed("queue", "Q", QUEUE), addressed("prefix", "topic://Q", TOPIC)]
        self.assertEqual(client.send(None, *sent), ["accepted"] * 3)
        self.assertEqual((self.take(client, subscriber), self.bodies_on()), (["topic", "prefix"], ["queue"]))

    def test_queue_addresses(self):
        client = self.connect()
        for address in ["queue://Q", "queue:///Q", "queue://QM1/Q"]:
            self.assertEqual(client.send(address, Message(address, reply_to=address)), ["accepted"])
            self.assertEqual(client.send(None, Message("relayed", address=address)), ["accepted"])
            self.assertEqual(
                [(each.body, each.reply_to) for each in client.take_all(address)],
                [(address, address), ("relayed", None)],
            )
        client.send("queue://UPPER", Message("hello", reply_to="queue:///Q"))
        eventually(lambda: self.bodies_on() == ["HELLO"])

    def test_a_temporary_topic_copies_to_each_subscriber_and_takes_a_services_reply(self):
        client, other = self.client("c"), self.client("other")
        maker = client.sender(None, options=Node("temporary-topic", dynamic=True))
        address = maker.link.remote_target.address
        subscribers = [client.receiver(address, options=Node("temporary-topic")) for _ in range(2)]
        listeners = [other.receiver("topic://" + each) for each in ("#", "TEMP/+", address[len("topic://"):] + "/#")]
        other.send(None, addressed("news", address, TEMPORARY_TOPIC))
        other.send(
            "UPPER", Message("reply", reply_to=address, annotations={symbol("x-opt-jms-reply-to"): TEMPORARY_TOPIC})
        )
        for subscriber in subscribers:
            self.assertEqual([subscriber.receive().body for _ in range(2)], ["news", "REPLY"])
        self.assertEqual([other.drain(each) for each in listeners], [[], [], []])
        with self.refuses(2042):
            other.receiver(address, options=Node("temporary-topic"))
        maker.close()
        with self.refuses(2042):
            client.receiver(address, options=Node("temporary-topic"))

    def test_a_reply_topic_needs_the_authority_to_publish_and_a_refused_reply_is_kept(self):
        request = Message("x", reply_to="news", annotations={symbol("x-opt-jms-reply-to"): TOPIC})
        self.ok("eedbqstop -q UPPER")
        self.assertEqual(self.connect().send("UPPER", request), ["accepted"])
        self.mqsc("DEFINE TOPIC(N) TOPICSTR('news') PUB(DISABLED)")
        self.ok("eedbqstart -q UPPER")
        eventually(lambda: "PUB(DISABLED)" in self.ok("tpmon dead list"))
        self.mqsc("SET AUTHREC OBJTYPE(TOPIC) PROFILE(SYSTEM.BASE.TOPIC) PRINCIPAL('app') AUTHRMV(PUB)")
        self.assertIn("2035", self.connect().send("UPPER", request)[0])


class Subscriptions(Jms):
    def durable(self, client, name="s", topic="news", *capabilities, **options):
        return client.create_receiver(topic, name=name, options=Node("topic", *capabilities, durable=True, **options))

    def names(self):
        return [each["SUB"] for each in self.subscriptions()]

    def test_a_client_whose_name_comes_to_anothers_cannot_resume_replace_or_end_it(self):
        first = self.client("a:b")
        self.durable(first, "c").close()
        self.publish("news", "kept")
        for arguments in [("b:c", "news"), ("b:c", "other"), ("a:b:c|global", "other", "shared", "global")]:
            with self.refuses(2432):
                self.durable(self.client("a", sole=False), *arguments)
        with self.refuses(2432):
            self.unsubscribe(self.client("a", sole=False), "b:c")
        self.assertEqual(self.take(first, self.durable(first, "c")), ["kept"])

    def test_a_restored_subscription_is_not_replaced_until_its_client_has_resumed_it(self):
        first = self.client("a:b")
        self.durable(first, "c").close()
        self.publish("news", "kept")
        self.sql("UPDATE dbq_store.subscription SET client = NULL")
        with self.refuses(2432):
            self.durable(self.client("a", sole=False), "b:c", "other")
        self.durable(first, "c").close()
        with self.refuses(2432):
            self.durable(self.client("a", sole=False), "b:c")
        self.assertEqual(self.take(first, self.durable(first, "c")), ["kept"])

    def test_closing_keeps_a_durable_subscription_and_only_unsubscribing_ends_it(self):
        client = self.client("c")
        receiver = self.durable(client)
        self.publish("news", "kept")
        receiver.close()
        receiver = self.durable(client)
        self.assertEqual(self.take(client, receiver), ["kept"])
        self.assertIn("2042", self.unsubscribe(self.client("c", sole=False), "s"))
        receiver.close()
        self.assertEqual((self.unsubscribe(client, "s"), self.names()), ("topic://news", []))
        with self.assertRaisesRegex(ProtonException, "amqp:not-found"):
            self.unsubscribe(client, "s")

    def test_a_link_with_no_source_that_receives_has_resumed_and_does_not_unsubscribe(self):
        client = self.client("c")
        self.durable(client, selector="JMSPriority = 4").close()
        self.publish("news", "kept")
        receiver = client.create_receiver(None, name="s", credit=1)
        self.assertEqual(receiver.receive().body, "kept")
        receiver.close()
        self.assertEqual(
            [(each["SELECTOR"], each["CURDEPTH"]) for each in self.subscriptions()], [("JMSPriority = 4", 1)]
        )

    def test_another_topic_or_selector_replaces_it_unless_it_is_in_use_or_the_client_is_not_jms(self):
        client = self.client("c")
        first = self.durable(client)
        self.publish("news", "old")
        with self.refuses(2432):
            self.durable(self.client("c", sole=False), topic="sport")
        first.close()
        with self.refuses(2432):
            self.client("c", sole=False).create_receiver("topic://sport", name="s", options=Node(durable=True))
        for topic, selector in [("sport", None), ("sport", "JMSPriority = 4"), ("sport", None)]:
            receiver = self.durable(client, topic=topic, selector=selector)
            self.publish("sport", "new")
            self.assertEqual(bodies(client.drain(receiver)), ["new"])
            receiver.close()
        self.assertIn("unsubscribe c:s, discarding 1", self.ok("tpmon audit"))

    def test_a_shared_durable_subscription_is_one_whatever_the_suffix(self):
        clients = [self.client("a"), self.client("b")]
        receivers = [
            self.durable(each, name, "news", "shared", "global")
            for each, name in zip(clients, ["s|global", "s|global2"])
        ]
        clients[0].send("topic://news", *numbers(1, 4))
        shares = [bodies(client.drain(receiver, 2)) for client, receiver in zip(clients, receivers)]
        self.assertEqual((shares, self.names()), ([["1", "2"], ["3", "4"]], ["s"]))
        for receiver in receivers:
            receiver.close()
        self.assertEqual((self.unsubscribe(clients[1], "s|global"), self.names()), ("topic://news", []))

    def test_a_shared_subscription_that_is_not_durable_lasts_while_it_has_a_link(self):
        clients = [self.client("a"), self.client("b")]
        first, second = (
            each.create_receiver("news", name="s|global-volatile1", options=Node("topic", "shared", "global"))
            for each in clients
        )
        with self.refuses(2432):
            clients[0].create_receiver("sport", name="s|global-volatile2", options=Node("topic", "shared", "global"))
        clients[0].send("topic://news", *numbers(1, 3))
        self.assertEqual(bodies(clients[0].drain(first, 2)), ["1", "2"])
        first.accept()
        first.close()
        self.assertEqual(self.take(clients[1], second), ["2", "3"])
        second.close()
        self.assertEqual(self.names(), [])

    def test_no_local_leaves_out_the_clients_own_publications(self):
        client = self.client("c")
        receivers = [self.durable(client, no_local=True), client.receiver("news", options=Node("topic", no_local=True))]
        client.send("topic://news", "own")
        self.client("other").send("topic://news", "other")
        self.publish("news", "sql")
        self.assertEqual([self.take(client, each) for each in receivers], [["other", "sql"]] * 2)


class Connections(Jms):
    def by_hand(self, channel="APP"):
        peer = socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)
        self.addCleanup(peer.close)
        peer.sendall(frames.opening(channel))
        return peer

    def test_a_client_id_has_one_connection_among_all_monitors(self):
        first = self.client("c")
        with self.assertRaisesRegex(ProtonException, "amqp:invalid-field.*2160"):
            self.client("c").await_end()
        self.client("d").send("Q", "x")
        first.close()
        self.assertEqual(self.client("c").send("Q", "x"), ["accepted"])
        self.kill_gateway()
        self.logs("TPM00031-E")
        eventually(lambda: self.user_of() == "app")
        self.assertEqual(self.client("c").send("Q", "x"), ["accepted"])

    def test_the_open_frame_of_a_refused_login_says_so(self):
        self.assertIn(b"amqp:connection-establishment-failed", frames.read_until(self.by_hand("NONE"), b"2540"))
        self.assertNotIn(b"establishment-failed", frames.read_until(self.by_hand(), b"topic-prefix"))

    def test_a_drain_with_no_credit_left_and_an_echo_get_the_links_state(self):
        self.connect().send("Q", "1", "2", "3")
        peer = self.by_hand()
        peer.sendall(frames.performative(0x11, None, uint(5), uint(100), uint(100), channel=3))
        peer.sendall(
            frames.performative(0x12, "r", uint(7), True, None, None, Described(ulong(0x28), ["Q"]), channel=3)
        )
        replies = frames.each_frame(peer)

        def state_after(count, credit, drain, echo=False):
            window = [uint(count), uint(100), uint(5), uint(100)]
            peer.sendall(
                frames.performative(0x13, *window, uint(7), uint(count), uint(credit), None, drain, echo, channel=3)
            )
            flow = next(fields for code, fields in replies if code == 0x13)
            return flow[0], flow[2], flow[5], flow[6]

        next(code for code, _ in replies if code == 0x12)
        self.assertEqual(state_after(0, 0, True), (5, 0, 0, 0))
        self.assertEqual(state_after(0, 2, True), (5, 2, 2, 0))
        self.assertEqual(state_after(2, 0, False, echo=True), (5, 2, 2, 0))
        self.assertEqual(state_after(2, 5, True), (5, 3, 7, 0))
        self.assertEqual(state_after(7, 0, True)[2:], (7, 0))

    def test_prefetched_messages_do_not_count_when_the_receiver_leaves_in_good_order(self):
        self.mqsc("ALTER QLOCAL(Q) BOTHRESH(1)")
        self.connect().send("Q", *numbers(1, 6))
        for number in numbers(1, 6):
            client = self.connect()
            receiver = client.receiver("Q")
            self.assertEqual([(each.body, each.delivery_count) for each in client.drain(receiver)][0], (number, 0))
            receiver.accept()
            if int(number) % 2:
                receiver.close()
            client.close()
        self.assertEqual(self.sql("SELECT count(*) FROM dbq.dead_letters"), "0")

    def test_a_lost_receiver_sets_aside_only_the_oldest_that_it_had(self):
        self.mqsc("ALTER QLOCAL(Q) BOTHRESH(1)")
        client = self.connect(source="127.0.0.2")
        client.send("Q", *numbers(1, 3))
        client.drain(client.receiver("Q"))
        client.relay.cut()
        eventually(lambda: self.depth() == 2)
        self.assertEqual(
            [(each.body, each.delivery_count) for each in self.connect().take_all("Q")], [("2", 1), ("3", 1)]
        )


class Time(Jms):
    def delayed(self):
        return self.sql(
            "SELECT queue, sender, round(extract(epoch FROM due_at - now()) / 3600) FROM dbq.delayed_messages ORDER"
            " BY id"
        )

    def test_each_annotation_delays_and_the_message_keeps_its_envelope(self):
        soon = int(time.time() * 1000) + 3_600_000
        labels = {"x-opt-delivery-time": soon, "x-opt-scheduled-enqueue-time": soon, "x-opt-delivery-delay": 3_600_000}
        sent = [Message({"n": 1}, subject=name, annotations={symbol(name): value}) for name, value in labels.items()]
        client = self.connect()
        self.assertEqual(
            client.send("Q", *sent, Message("now", annotations={symbol("x-opt-delivery-time"): 1})), ["accepted"] * 4
        )
        self.assertEqual((self.delayed(), bodies(client.take_all("Q"))), (",".join(["Q|app|1"] * 3), ["now"]))
        self.sql("UPDATE dbq_store.delayed SET due_at = now()")
        receiver = client.receiver("Q", credit=3)
        arrived = [receiver.receive() for _ in sent]
        self.assertEqual(
            [(each.body, each.subject, each.annotations, each.user_id) for each in arrived],
            [(each.body, each.subject, each.annotations, b"app") for each in sent],
        )

    def test_a_group_and_a_topic_delay_too(self):
        self.mqsc("DEFINE SUB(S) TOPICSTR('news') DEST(Q)")
        later = Message("x", annotations={symbol("x-opt-delivery-delay"): 3_600_000})
        self.connect().send("topic://news", later)
        self.connect().send("SPREAD", later)
        self.assertRegex(self.delayed(), r"^Q\|app\|1,SPREAD.*\|app\|1$")

    def test_a_delayed_publication_that_is_refused_is_no_dead_letter_before_its_time(self):
        self.mqsc("DEFINE QLOCAL(DLQ)\nALTER QMGR DEADQ(DLQ)\nDEFINE SUB(S) TOPICSTR('news') DEST(Q)")
        self.mqsc("ALTER QLOCAL(Q) PUT(DISABLED)")
        for body, delay in [("later", 3_600_000), ("soon", 500)]:
            self.connect().send("topic://news", Message(body, annotations={symbol("x-opt-delivery-delay"): delay}))
        self.mqsc("ALTER QLOCAL(Q) PUT(ENABLED)")
        eventually(lambda: self.bodies_on("DLQ") == ["soon"])
        self.ok("tpmon dead replay --all")
        self.assertEqual((self.bodies_on(), self.delayed()), (["soon"], "DLQ|app|1"))

    def test_an_unsound_delay_is_refused(self):
        for value, ttl, cause in [
            ("soon", 0, "not a number"),
            (-1, 0, "not a number"),
            (2**62, 0, "not a number"),
            (5000, 1, "expire before"),
        ]:
            sent = Message("x", ttl=ttl, annotations={symbol("x-opt-delivery-delay"): value})
            self.assertIn(cause, self.connect().send("Q", sent)[0])

    def test_the_sooner_of_the_two_expiries_counts_unless_the_ttl_is_full(self):
        now, day = int(time.time()), 86400
        rows = [
            (4294967.295, now + 365 * day, 365),
            (day, now + 9 * day, 1),
            (9 * day, now + day, 1),
            (0, now + 2 * day, 2),
            (3 * day, 0, 3),
        ]
        client = self.connect()
        for ttl, deadline, days in rows:
            client.send("Q", Message("x", ttl=ttl, expiry_time=deadline))
            self.assertEqual(
                self.sql("SELECT round(extract(epoch FROM expires_at - now()) / 86400) FROM dbq_store.message"),
                str(days),
            )
            self.assertEqual([each.expiry_time for each in client.take_all("Q")], [deadline])
        self.assertEqual(client.send("Q", Message("late", ttl=600, expiry_time=now - 3600)), ["accepted"])
        self.assertEqual(client.take_all("Q"), [])


class Sections(Jms):
    def test_the_bare_message_and_its_footer_arrive_byte_for_byte(self):
        properties = frames.section(0x73, ["id", b"app", None, "", None, None, None, None, None, None, None, uint(0)])
        # A short string in the long form, which an encoder would change.
        own = b"\0\x53\x74\xc1\x0a\x02\xa1\x01k\xb1\0\0\0\x01v"
        footer = frames.section(0x78, {symbol("sum"): b"\1"})
        bodies_sent = [
            frames.section(0x75, b"a") + frames.section(0x75, b"") + frames.section(0x75, b"b" * 9000),
            frames.section(0x76, [1]) + frames.section(0x76, ["x"]),
            frames.section(0x77, None),
            b"",
        ]
        client = self.connect()
        sender = client.sender("Q").link
        receiver = client.container.create_receiver(client.conn, "Q", handler=frames.Gatherer())
        receiver.flow(len(bodies_sent))
        for body in bodies_sent:
            delivery = sender.delivery(sender.delivery_tag())
            sender.stream(frames.section(0x71, {symbol("hop"): 1}) + properties + own + body + footer)
            sender.advance()
            self.assertEqual(client.outcome(delivery), "accepted")
            client.wait(lambda: receiver.current and not receiver.current.partial)
            arrived = receiver.recv(receiver.current.pending)
            receiver.advance()
            self.assertTrue(arrived.endswith(properties + own + body + footer), arrived[:200])
            self.assertNotIn(b"hop", arrived)
        self.assertEqual(self.sql("SELECT octet_length(body) FROM dbq_store.message ORDER BY seq LIMIT 1"), "9001")

    def test_modified_adds_its_annotations_to_those_that_were_sent(self):
        client = self.connect()
        client.send("Q", Message("x", annotations={symbol("a"): 1, symbol("b"): 1}))
        self.sql("SELECT dbq.put('Q', 'y')")
        receiver = client.receiver("Q")
        for added in [{symbol("b"): 2, symbol("c"): [1]}, {symbol("d"): "é"}]:
            for _ in client.drain(receiver):
                delivery = receiver.fetcher.unsettled.popleft()
                delivery.local.failed, delivery.local.annotations = True, added
                delivery.update(Delivery.MODIFIED)
                delivery.settle()
        both = {"b": 2, "c": [1], "d": "é"}
        self.assertEqual(
            [(each.annotations, each.delivery_count) for each in client.drain(receiver)],
            [({"a": 1, **both}, 2), (both, 2)],
        )
