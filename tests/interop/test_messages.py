"""Sending, receiving and browsing."""

import json
import re
import signal
import uuid

from proton import Delivery, Message, ProtonException, symbol, ulong
from proton.reactor import AtMostOnce, Copy, Selector
from proton.utils import SyncRequestResponse

from support import HERE, Manager, bodies, eventually, free_port


class Sending(Manager):
    def test_a_message_comes_back_as_it_was_sent_but_for_its_sender(self):
        values = ["text é", b"\x00\xff", {"amount": 7, "tags": ["a", None, 1.5]}, [1, 2], 42, None, "", "x" * 300_000]
        sent = [
            Message(
                value,
                id=uuid.uuid4(),
                correlation_id=ulong(9),
                subject="s",
                content_type="a/b",
                user_id=b"mqm",
                priority=7,
                properties={"n": 1},
                annotations={symbol("x-opt-a"): "b"},
            )
            for value in values
        ]
        sent.append(Message(b"data section", inferred=True))
        client = self.connect()
        self.assertEqual(client.send("Q", *sent), ["accepted"] * len(sent))
        for before, after in zip(sent, client.take_all("Q"), strict=True):
            for field in (
                "body",
                "inferred",
                "correlation_id",
                "subject",
                "content_type",
                "priority",
                "properties",
                "annotations",
            ):
                self.assertEqual(getattr(after, field), getattr(before, field), field)
            self.assertEqual((after.user_id, after.durable, after.delivery_count), (b"app", True, 0))
            self.assertEqual(after.id, before.id or after.id)
        self.assertEqual(self.depth(), 0)

    def test_properties_keep_their_types_between_sql_and_clients(self):
        plain = {"text": "é", "count": 2**53 + 1, "fee": 0.1, "vip": True}
        client = self.connect()
        odd = {"none": None, "nan": float("inf"), "nul": "a\0b", "bytes": b"\xff", "dedup": "d"}
        self.assertEqual(client.send("Q", Message("x", properties=plain | odd)), ["accepted"])
        self.assertEqual(json.loads(self.sql("SELECT properties FROM dbq.get('Q')")), plain | {"bytes": "\\xff"})
        self.sql(f"SELECT dbq.put('Q', 'x', dedup => 'e', properties => '{json.dumps(plain)}')")
        self.assertEqual(client.take_all("Q")[0].properties, plain | {"dedup": "e"})

    def test_sql_and_clients_read_each_others_messages(self):
        client = self.connect()
        client.send(
            "Q",
            Message("text", group_id="k", correlation_id="c", reply_to="Q", properties={"dedup": "d"}),
            {"a": [1, "b"]},
        )
        self.assertEqual(
            self.sql(
                "SELECT convert_from(body, 'UTF8'), key, dedup, correlation_id, reply_to, sender FROM dbq.get('Q', 9)"
            ),
            'text|k|d|c|Q|app,{"a":[1,"b"]}|||||app',
        )
        self.sql(
            "SELECT dbq.put('Q', 'é', key => 'k', correlation_id => 'c', reply_to => 'Q', expiry => '1 h'), dbq.put('Q', '\\xff'::bytea)"
        )
        text, binary = client.take_all("Q")
        self.assertEqual(
            (text.body, text.group_id, text.correlation_id, text.reply_to, binary.body), ("é", "k", "c", "Q", b"\xff")
        )
        self.assertTrue(3000 < text.ttl <= 3600)

    def test_a_send_is_accepted_only_after_its_commit(self):
        self.sql(
            """CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(2); RETURN NULL; END';
                    CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON dbq_store.message INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hold()"""
        )
        gate = self.session("SELECT pg_advisory_lock(2)")
        client = self.connect()
        delivery = client.sender("Q").link.send(Message("x"))
        client.container.timeout = 0.01
        eventually(
            lambda: client.container.process()
            and self.sql("SELECT query FROM pg_stat_activity WHERE wait_event = 'advisory'") == "COMMIT"
        )
        # The gateway answers a begin by itself, so all that it had said before has arrived.
        session = client.conn.session()
        session.open()
        client.wait(lambda: session.state & session.REMOTE_ACTIVE)
        self.assertFalse(delivery.remote_state)
        gate.communicate()
        self.assertEqual(client.outcome(delivery), "accepted")

    def test_each_refusal_has_its_reason_code_and_spares_its_neighbours(self):
        self.mqsc(
            """DEFINE QLOCAL(SMALL) MAXDEPTH(2) MAXMSGL(10)
                     DEFINE QLOCAL(SHUT) PUT(DISABLED) GET(DISABLED)
                     DEFINE QALIAS(NOWHERE) TARGET(ABSENT)
                     DEFINE QALIAS(NO.PUT) TARGET(Q) PUT(DISABLED)
                     ALTER CHANNEL(APP) CHLTYPE(SVRCONN) MAXMSGL(1000)"""
        )
        client = self.connect()
        cases = [
            ("SMALL", "1", "accepted"),
            ("SMALL", "x" * 11, "2030"),
            ("SMALL", "2", "accepted"),
            ("SMALL", "3", "2053"),
            ("SHUT", "x", "2051"),
            ("NO.PUT", "x", "2051"),
            ("ABSENT", "x", "2085"),
            ("NOWHERE", "x", "2082"),
            (None, "x", "2085"),
            ("Q", "x" * 1001, "2218"),
            ("Q", "x" * 200_000, "2218"),
            ("SYSTEM.DEFAULT.MODEL.QUEUE", "x", "2043"),
            ("Q", "x" * 1000, "accepted"),
        ]
        outcomes = client.send(None, *[Message(body, address=address) for address, body, _ in cases])
        self.assertEqual([each.split()[0] for each in outcomes], [expected for *_, expected in cases])
        self.assertEqual(bodies(client.take_all("SMALL")), ["1", "2"])
        for message, code in (
            (Message("x", reply_to="ABSENT"), "2085"),
            (Message("x", group_id="k" * 1025), "2026"),
            (Message("x", correlation_id="c" * 1025), "2026"),
            (Message("x", properties={"dedup": "a\0b"}), "2026"),
            (Message("x", correlation_id="a\0b"), "2026"),
        ):
            self.assertRegex(client.send("Q", message)[0], f"^{code} MQRC_")
        for address, code in (("ABSENT", 2085), ("SHUT", 2016), ("UPPER", 2042)):
            with self.refuses(code):
                client.receiver(address).receive()
        with self.refuses(2551):
            client.receiver("Q", options=Selector("a = 1")).receive()

    def test_a_sender_that_wants_no_answer_loses_its_link_on_a_refusal(self):
        self.mqsc("ALTER QLOCAL(Q) MAXDEPTH(1)")
        client = self.connect()
        sender = client.sender("Q", options=AtMostOnce())
        with self.refuses(2053):
            sender.send(Message("1"))
            sender.send(Message("2"))
            client.await_end()
        self.assertEqual(self.depth(), 1)

    def test_dedup_ids_are_each_users_own_by_a_channel_or_by_sql(self):
        self.mqsc(
            """DEFINE CHANNEL(OTHER) CHLTYPE(SVRCONN) MCAUSER('other')
                     SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('other') AUTHADD(CONNECT)
                     SET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) PRINCIPAL('other') AUTHADD(PUT)"""
        )
        client = self.connect()
        once = lambda body: Message(body, properties={"dedup": "order-17"})
        self.assertEqual(client.send("Q", once("first"), Message("plain"), once("again")), ["accepted"] * 3)
        self.connect("OTHER").send("Q", once("other's"))
        self.sql("SELECT dbq.put('Q', 'again by SQL', dedup => 'order-17')")
        self.assertEqual(bodies(client.take_all("Q")), ["first", "plain", "other's"])

    def test_a_group_keeps_each_key_on_one_queue_and_can_be_received_from(self):
        client = self.connect()
        client.send("SPREAD", *[Message(n, group_id=f"key{n % 10}") for n in range(50)])
        self.assertEqual(
            self.sql("SELECT count(DISTINCT queue_id), count(DISTINCT (queue_id, key)) FROM dbq_store.message"), "3|10"
        )
        received = bodies(client.take_all("SPREAD"))
        for key in range(10):
            self.assertEqual([n for n in received if n % 10 == key], list(range(key, 50, 10)))

    def test_many_messages_keep_their_order_past_the_credit_window(self):
        self.mqsc("ALTER QLOCAL(Q) MAXDEPTH(99999)")
        client = self.connect()
        self.assertEqual(set(client.send("Q", *range(3000))), {"accepted"})
        receiver = client.receiver("Q", credit=200)
        received = []
        for _ in range(3000):
            received.append(receiver.receive().body)
            receiver.accept()
        receiver.close()
        self.assertEqual((received, self.depth()), (list(range(3000)), 0))

    def test_the_longest_messages_pass(self):
        self.mqsc("ALTER QLOCAL(Q) MAXMSGL(104857600)\nALTER CHANNEL(APP) CHLTYPE(SVRCONN) MAXMSGL(104857600)")
        client = self.connect()
        longest = [bytes([n]) * (8 << 20) for n in range(3)]
        self.assertEqual(
            [each[:4] for each in client.send("Q", *longest, b"x" * ((8 << 20) + 1))], ["acce"] * 3 + ["2031"]
        )
        self.assertTrue(bodies(client.take_all("Q")) == longest)

    def test_an_amqp_channel_has_a_port_of_its_own(self):
        port = free_port()
        self.mqsc(f"DEFINE CHANNEL(OWN) CHLTYPE(AMQP) PORT({port}) MCAUSER('app')\nSTART CHANNEL(OWN)")
        self.assertEqual(self.connect(None, port=port, sasl_enabled=False).send("Q", "x"), ["accepted"])
        self.assertEqual(self.user_of("OWN"), 2539)
        self.mqsc("STOP CHANNEL(OWN)")
        self.assertEqual(self.user_of(None, port=port), "cut off")

    def test_rhea_sends_receives_and_asks_a_service(self):
        self.add_user("app")
        result = json.loads(self.ok(f"node {HERE}/rhea_client.cjs {self.port}"))
        self.assertEqual(
            result, {"received": [{"n": n} for n in range(1500)], "reply": ["HELLO", "r-1"], "refusal": 2085}
        )
        self.assertEqual(self.depth(), 0)


class Receiving(Manager):
    def put(self, *words, queue="Q"):
        self.sql(f"SELECT dbq.put_many('{queue}', '{{{','.join(words)}}}'::text[])")

    def test_a_receiver_gets_no_more_than_its_credit(self):
        self.put("a", "b", "c")
        client = self.connect()
        first = client.receiver("Q")
        self.assertEqual(first.receive().body, "a")
        self.assertEqual(bodies(client.take_all("Q")), ["b", "c"])
        self.assertEqual((first.fetcher.has_message, self.depth()), (0, 1))

    def order_by_key(self, served=""):
        with open(self.directory / "tpmon.yaml", "a") as definitions:
            definitions.write(f"  KEYED: {{ordering: key, queues: [K], {served or 'access: user'}}}\n")
        self.ok("tpmon apply")

    def test_receivers_of_a_queue_that_is_ordered_by_key_get_one_message_of_a_key_at_a_time(self):
        self.order_by_key()
        self.sql("SELECT dbq.put('K', 'a' || n, key => 'a') FROM generate_series(1, 3000) n; SELECT dbq.put('K', 'b1', key => 'b'), dbq.put('K', 'none')")
        one, other = self.connect(), self.connect()
        first, second = one.receiver("K"), other.receiver("K")
        self.assertEqual(first.receive().body, "a1")
        self.assertEqual(bodies(other.drain(second)), ["b1", "none"])
        second.accept()
        second.accept()
        first.release(delivered=False)
        one.close()
        self.assertEqual(second.receive().body, "a1")
        second.reject()
        for body in "a2", "a3":
            self.assertEqual(second.receive().body, body)
            second.accept()

    def test_a_browser_sees_the_messages_of_a_held_key_in_their_places(self):
        self.order_by_key("service: {sql: shout}")
        self.ok("tpmon key hold -q K a; echo a1 | tpmon put -q K --key a")
        eventually(lambda: self.sql("SELECT count(*) FROM dbq_store.message WHERE queue_id < 0") == "1")
        self.ok("eedbqstop -q K; echo b1 | tpmon put -q K --key b")
        client = self.connect()
        self.assertEqual(bodies(client.drain(client.receiver("K", options=Copy()))), ["a1", "b1"])

    def test_a_waiting_receiver_hears_of_puts_late_commits_and_delays(self):
        receiver = self.connect().receiver("Q", credit=10)
        late = self.session("BEGIN; SELECT dbq.put('Q', 'late')")
        self.put("early")
        self.assertEqual(receiver.receive().body, "early")
        late.communicate("COMMIT;")
        self.assertEqual(receiver.receive().body, "late")
        self.sql("SELECT dbq.put('Q', 'delayed', delay => '50 ms')")
        self.assertEqual(receiver.receive().body, "delayed")
        self.sql("SET dbq.notify = off; SELECT dbq.put('Q', 'silent')")
        self.assertEqual(receiver.receive().body, "silent")

    def test_receivers_share_a_queue_and_each_message_goes_to_one(self):
        clients = [self.connect() for _ in range(3)]
        receivers = [client.receiver("Q") for client in clients]
        for client, receiver in zip(clients, receivers):
            receiver.link.flow(10)
            client.sender("Q")
        self.put(*map(str, range(30)))
        shares = [[int(receiver.receive().body) for _ in range(10)] for receiver in receivers]
        self.assertEqual(sorted(sum(shares, [])), list(range(30)))
        self.assertEqual(self.display("DISPLAY QSTATUS(Q)")[0]["IPPROCS"], 3)
        self.assertEqual(len({each["CONN"] for each in self.display("DISPLAY CONN(*) WHERE(USERID EQ 'app')")}), 3)
        self.assertEqual(
            [each["UNSETTLED"] for each in self.display("DISPLAY QSTATUS(Q) TYPE(HANDLE) WHERE(INPUT EQ SHARED) ALL")],
            [10] * 3,
        )

    def test_a_noshare_queue_takes_one_receiver(self):
        self.mqsc("ALTER QLOCAL(Q) NOSHARE")
        client = self.connect()
        first = client.receiver("Q")
        with self.refuses(2042):
            client.receiver("Q").receive()
        first.close()
        self.assertEqual(client.take_all("Q"), [])

    def test_a_message_whose_receiver_vanishes_is_delivered_again_first(self):
        self.put("a", "b")
        lost = self.connect(source="127.0.0.2")
        self.assertEqual(lost.receiver("Q").receive().body, "a")
        lost.relay.cut()
        eventually(lambda: not self.display("DISPLAY CHSTATUS(APP)"))
        self.assertEqual(
            [(each.body, each.delivery_count) for each in self.connect().take_all("Q")], [("a", 1), ("b", 0)]
        )

    def test_a_receiver_that_falls_silent_misses_its_heartbeat(self):
        self.mqsc("DEFINE CHANNEL(BEATING) CHLTYPE(SVRCONN) MCAUSER('app') HBINT(2)")
        self.put("a")
        silent = self.connect("BEATING", source="127.0.0.2")
        silent.receiver("Q").receive()
        silent.relay.silent = True
        # Meanwhile this one asks for heartbeats, and gives them.
        self.assertEqual(self.connect("BEATING", heartbeat=2).receiver("Q").receive().delivery_count, 1)
        self.logs("127.0.0.2: it sent no heartbeat")

    def test_only_a_failure_counts_and_bothresh_sets_the_message_aside(self):
        self.mqsc("DEFINE QLOCAL(ASIDE)\nALTER QLOCAL(Q) BOTHRESH(2) BOQNAME(ASIDE)")
        client = self.connect()
        client.send("Q", Message("poison", subject="kept"), "refused", "good")
        receiver = client.receiver("Q")
        seen = []
        for state in (Delivery.RELEASED, Delivery.MODIFIED, Delivery.MODIFIED, Delivery.REJECTED, Delivery.ACCEPTED):
            message = receiver.receive()
            seen.append((message.body, message.delivery_count))
            receiver.settle(state)
            client.sender("Q")
        receiver.close()
        self.assertEqual(seen, [("poison", 0), ("poison", 0), ("poison", 1), ("refused", 0), ("good", 0)])
        self.assertEqual(
            [(each.body, each.subject) for each in client.take_all("ASIDE")], [("poison", "kept"), ("refused", None)]
        )

    def test_with_no_usable_boqname_it_becomes_a_dead_letter_that_can_be_replayed(self):
        self.mqsc("ALTER QLOCAL(Q) BOTHRESH(1) BOQNAME(ABSENT)")
        client = self.connect()
        client.send("Q", Message({"n": 1}, subject="kept"), {"n": 2})
        for state in (Delivery.MODIFIED, Delivery.REJECTED):
            receiver = client.receiver("Q")
            receiver.receive()
            receiver.settle(state)
            receiver.close()
        first, second = json.loads(self.ok("tpmon dead list --json"))
        self.assertEqual((first["reason"], second["reason"]), ("rollback_limit", "rejected"))
        self.ok(
            f"tpmon dead replay --id {first['id']}; printf mended >body; tpmon dead replay --id {second['id']} --body body"
        )
        self.assertEqual(
            [(each.body, each.subject) for each in client.take_all("Q")], [({"n": 1}, "kept"), ("mended", None)]
        )

    def test_no_getter_takes_a_message_that_a_receiver_holds(self):
        self.put("a")
        client = self.connect()
        receiver = client.receiver("Q")
        receiver.receive()
        self.assertIn("receivers hold some of its messages", self.shell("tpmon get -q Q").stdout)
        self.assertIn("AMQ8148E", self.shell("tpmon runmqsc", "CLEAR QLOCAL(Q)").stdout)
        self.assertEqual(
            self.sql(
                "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction' AND xact_start < now() - interval '1 s'"
            ),
            "0",
        )
        receiver.close()
        self.assertEqual(self.ok("tpmon get -q Q"), "a")

    def test_a_receiver_waits_for_an_open_get(self):
        self.put("a", "b")
        getter = self.session("BEGIN; SELECT FROM dbq.get('Q')")
        client = self.connect()
        receiver = client.receiver("Q")
        self.assertEqual(client.drain(receiver), [])
        getter.communicate("COMMIT;")
        self.assertEqual(receiver.receive().body, "b")

    def test_browsing_takes_nothing_even_from_a_stopped_service(self):
        self.ok("eedbqstop -q UPPER")
        self.put("a", "b", queue="UPPER")
        client = self.connect()
        browser = client.receiver("UPPER", options=Copy())
        self.assertEqual(bodies(client.drain(browser)), ["a", "b"])
        browser.accept()
        self.put("c", queue="UPPER")
        self.assertEqual(browser.receive().body, "c")
        browser.close()
        self.assertEqual(self.depth("UPPER"), 3)

    def test_a_stop_pauses_a_receiver_and_a_delete_detaches_it(self):
        client = self.connect()
        receiver = client.receiver("Q")
        self.mqsc("ALTER QLOCAL(Q) GET(DISABLED)")
        self.put("a")
        self.assertEqual(client.drain(receiver), [])
        self.ok("eedbqstart -q Q")
        self.assertEqual(receiver.receive().body, "a")
        receiver.accept()
        self.assertEqual(client.drain(receiver), [])
        self.mqsc("DELETE QLOCAL(Q)")
        with self.refuses(2052):
            receiver.receive()

    def test_a_narrow_session_window_neither_loses_a_drain_nor_starves_later_links(self):
        self.sql("SELECT dbq.put('Q', repeat('x', 100000)) FROM generate_series(1, 30)")
        client = self.connect(max_frame_size=16384)
        client.sender("Q").link.session.incoming_capacity = 131072
        backlogged = client.receiver("Q")
        backlogged.link.flow(30)
        client.sender("Q")
        backlogged.close()
        self.assertEqual(len(client.take_all("Q")), 30)

    def test_a_message_that_a_receiver_cannot_have_is_set_aside(self):
        self.mqsc(
            "DEFINE QLOCAL(ASIDE)\nALTER QLOCAL(Q) BOTHRESH(1) BOQNAME(ASIDE)\nALTER CHANNEL(APP) CHLTYPE(SVRCONN) MAXMSGL(5)"
        )
        self.put("lengthy", "odd", "good")
        client = self.connect()
        with self.refuses(2218):
            client.receiver("Q").receive()
        self.mqsc("ALTER QLOCAL(Q) BOTHRESH(0)")
        receiver = client.receiver("Q")
        receiver.receive()
        receiver.fetcher.unsettled[0].local.undeliverable = True
        receiver.settle(Delivery.MODIFIED)
        receiver.close()
        self.assertEqual((bodies(client.take_all("Q")), self.ok("tpmon get -q ASIDE")), (["good"], "lengthy\nodd"))

    def test_an_expired_message_is_not_delivered(self):
        client = self.connect()
        client.send("Q", Message("stale", ttl=0.001), Message("fresh", ttl=3600))
        eventually(lambda: self.depth() == 1)
        self.assertEqual(bodies(client.take_all("Q")), ["fresh"])

    def test_a_receiver_that_asks_for_settled_messages_has_them_removed(self):
        self.put("a")
        receiver = self.connect().receiver("Q", options=AtMostOnce())
        self.assertEqual(receiver.receive().body, "a")
        receiver.close()
        self.assertEqual(self.depth(), 0)


class RequestAndReply(Manager):
    def temporary_queues(self):
        return self.sql("SELECT count(*) FROM dbq_store.queue WHERE gateway IS NOT NULL")

    def test_a_service_replies_on_a_temporary_queue_with_the_same_kind_of_id(self):
        client = self.connect()
        self.assertEqual(SyncRequestResponse(client, "UPPER").call(Message("hello")).body, "HELLO")
        replies = client.receiver(dynamic=True, credit=5)
        for id in (ulong(7), uuid.uuid4(), b"\x00\xff", "ID:AMQP_ULONG:not a number"):
            client.send("UPPER", Message("x", id=id, reply_to=replies.remote_source.address))
            self.assertEqual(replies.receive().correlation_id, id)
        self.assertEqual(self.sql("SELECT DISTINCT sender FROM seen"), "app")

    def test_a_client_can_answer_but_not_read_anothers_temporary_queue(self):
        asker, answerer = self.connect(), self.connect()
        replies = asker.receiver(dynamic=True)
        asker.send("Q", Message("question", reply_to=replies.remote_source.address))
        address = answerer.take_all("Q")[0].reply_to
        with self.refuses(2042):
            answerer.receiver(address).receive()
        self.assertEqual(answerer.send(address, "answer"), ["accepted"])
        self.assertEqual(replies.receive().body, "answer")

    def test_a_temporary_queue_ends_with_its_link_and_its_late_reply_is_no_dead_letter(self):
        gate = self.session("SELECT pg_advisory_lock(1)")
        client = self.connect()
        replies = client.receiver(dynamic=True)
        address = replies.remote_source.address
        client.send("UPPER", Message("x", reply_to=address))
        straggler = self.session(f"BEGIN; SELECT dbq.put('{address}', 'for the first client only')")
        replies.close()
        self.assertEqual(self.temporary_queues(), "0")
        next_one = client.receiver(dynamic=True)
        straggler.communicate("COMMIT;")
        gate.communicate()
        eventually(lambda: self.depth("UPPER") == 0)
        self.assertEqual(client.drain(next_one), [])
        self.assertEqual(self.ok("tpmon dead list --json"), "[]")
        self.assertEqual(self.sql("SELECT count(*) FROM pg_class WHERE relname ~ '^seq_1[0-9]{9}$'"), "1")
        eventually(lambda: self.sql("SELECT count(*) FROM dbq_store.message") == "0")

    def test_a_model_gives_its_limits_and_may_make_a_permanent_queue(self):
        self.mqsc(
            """DEFINE QMODEL(KEPT) DEFTYPE(PERMDYN) MAXDEPTH(1)
                     ALTER CHANNEL(APP) CHLTYPE(SVRCONN) TMPMODEL(KEPT) TMPQPRFX('MINE.*')"""
        )
        client = self.connect()
        address = client.receiver(dynamic=True).remote_source.address
        self.assertEqual([each[:4] for each in client.send(address, "a", "b")], ["acce", "2053"])
        client.close()
        self.assertRegex(address, r"^MINE\.")
        self.assertEqual(self.ok(f"tpmon get -q {address}"), "a")


class Manual(Manager):
    def test_the_first_client_and_its_move_to_tls_work_as_printed(self):
        port = str(free_port())
        page, security = (
            (HERE / "../../docs" / name).read_text().replace("5672", port) for name in ("channels.md", "security.md")
        )
        setup, client = (re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1] for language in ("sh", "python"))
        self.ok(
            "tpmon stop; tpmon init hello; cd hello; echo 'DELETE CHANNEL(APP)' | tpmon runmqsc\n"
            + setup.replace("tpmon start", "tpmon apply")
        )
        self.directory /= "hello"
        self.start_monitor()
        self.assertEqual(self.ok("/usr/bin/python3", client), "Hello, world!")
        self.ok("set -e\n" + re.search("```sh\n(mkdir tls.*?)```", security, re.DOTALL)[1])
        eventually(lambda: self.sql("SELECT count(*) FROM hello.greeted") == "2")


class Recovering(Manager):
    def connect_again(self):
        eventually(lambda: self.user_of() == "app")
        return self.connect()

    def test_a_killed_gateway_is_replaced_and_loses_nothing(self):
        client = self.connect()
        client.send("Q", "a", "b")
        client.receiver(dynamic=True)
        client.receiver("Q").receive()
        self.kill_gateway()
        self.assertRaises(ProtonException, client.await_end)
        self.assertEqual(bodies(self.connect_again().take_all("Q")), ["a", "b"])
        self.assertEqual(self.sql("SELECT count(*) FROM dbq_store.queue WHERE gateway IS NOT NULL"), "0")

    def test_clients_are_told_when_the_database_is_lost(self):
        client = self.connect()
        client.send("Q", "a")
        client.receiver("Q").receive()
        self.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE '%gateway store'"
        )
        with self.refuses(2009):
            client.await_end()
        self.assertEqual(bodies(self.connect_again().take_all("Q")), ["a"])

    def test_a_frozen_gateway_loses_its_claim(self):
        client = self.connect()
        client.send("Q", "a")
        client.receiver("Q").receive()
        self.ok(f"kill -STOP {self.gateway()}")
        self.assertEqual(
            self.ok("tpmon get -q Q --wait 100 || until tpmon get -q Q 2>/dev/null; do :; done").splitlines()[-1], "a"
        )
        self.ok(f"kill -CONT {self.gateway()}")
        with self.refuses(2009):
            client.await_end()

    def test_a_second_monitor_takes_over_the_port_and_an_end_counts_no_failure(self):
        second = self.start_monitor()
        self.assertEqual([each["STATUS"] for each in self.display("DISPLAY LSSTATUS(L)")], ["RUNNING", "RETRYING"])
        client = self.connect()
        client.send("Q", "a")
        client.receiver("Q").receive()
        self.monitor.send_signal(signal.SIGTERM)
        with self.refuses(2161):
            client.await_end()
        self.assertEqual(self.monitor.wait(), 0)
        self.logs("listener L is listening", second)
        self.assertEqual([each.delivery_count for each in self.connect().take_all("Q")], [0])

    def test_connections_share_the_gateways_database_sessions(self):
        for _ in range(20):
            self.connect().receiver("Q")
        self.assertEqual(
            self.sql(
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE '%gateway%'"
            ),
            "3",
        )
