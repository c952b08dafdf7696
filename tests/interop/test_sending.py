"""A client's puts."""

import json
import uuid

from proton import Message, symbol, ulong
from proton.reactor import AtMostOnce, Selector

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
            self.assertEqual((after.user_id, after.durable, after.delivery_count), (b"app", before.durable, 0))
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
            "SELECT dbq.put('Q', 'é', key => 'k', correlation_id => 'c', reply_to => 'Q', expiry => '1 h'),"
            " dbq.put('Q', '\\xff'::bytea)"
        )
        text, binary = client.take_all("Q")
        self.assertEqual(
            (text.body, text.group_id, text.correlation_id, text.reply_to, binary.body), ("é", "k", "c", "Q", b"\xff")
        )
        self.assertTrue(3000 < text.ttl <= 3600)

    def test_a_send_is_accepted_only_after_its_commit(self):
        self.sql(
            """CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
                    AS 'BEGIN PERFORM pg_advisory_xact_lock(2); RETURN NULL; END';
                    CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON dbq_store.message
                    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hold()"""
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
        with self.refuses(2459):
            client.receiver("Q", options=Selector("a = ")).receive()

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

        def once(body):
            return Message(body, properties={"dedup": "order-17"})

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
