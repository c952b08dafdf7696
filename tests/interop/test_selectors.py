"""Selectors on receivers, browsers and subscriptions."""

import uuid

from proton import Described, Message, symbol
from proton.reactor import Filter, Selector

from jms import Jms, Node
from support import bodies, eventually


def coloured(*colours):
    return [Message(f"{colour}{number}", properties={"colour": colour}) for number, colour in enumerate(colours)]


class Receivers(Jms):
    def setUp(self):
        super().setUp()
        self.own = self.connect()

    def select(self, selector, address="Q", **options):
        return self.own.receiver(address, options=Node("queue", selector=selector, **options))

    def test_a_receiver_takes_what_matches_in_order_and_leaves_the_rest(self):
        self.own.send("Q", *coloured("red", "blue", "red"))
        receiver = self.own.receiver("Q", options=Selector("colour = 'red'"))
        self.assertEqual(self.take(self.own, receiver), ["red0", "red2"])
        self.sql("""SELECT dbq.put('Q', 'none'), dbq.put('Q', 'sql', properties => '{"colour": "red"}')""")
        self.assertEqual(receiver.receive().body, "sql")
        receiver.accept()
        receiver.close()
        self.assertEqual(self.bodies_on(), ["blue1", "none"])

    def test_selective_and_plain_receivers_never_hold_one_message_and_get_what_the_others_give_back(self):
        self.own.send("Q", *coloured("red", "blue", "red"))
        red, warm, plain = (
            self.select("colour = 'red'"),
            self.select("colour IN ('red', 'orange')"),
            self.own.receiver("Q"),
        )
        self.assertEqual(
            [bodies(self.own.drain(each)) for each in (red, warm, plain)], [["red0", "red2"], [], ["blue1"]]
        )
        red.close()
        self.assertEqual([bodies(self.own.drain(each, 1)) for each in (warm, plain)], [["red0"], ["red2"]])
        plain.close()
        self.assertEqual(bodies(self.own.drain(warm)), ["red2"])

    def test_header_fields_are_selected_as_jms_spells_them(self):
        own_id = uuid.uuid4()
        self.own.send(
            "Q",
            Message("a", id="ID:a", correlation_id=b"\x0a\xff", priority=9, subject="t", creation_time=5, durable=True),
            Message("b", id=own_id, reply_to="Q", group_id="g", group_sequence=2),
            Message("c", correlation_id="c1"),
        )
        self.sql("SELECT dbq.put('Q', 'd', correlation_id => 'c1')")
        stamped = self.sql("SELECT max(id) FROM dbq_store.message")
        for selector, wanted in [
            ("JMSMessageID = 'ID:a'", "a"),
            (f"JMSMessageID = 'ID:AMQP_UUID:{own_id}'", "b"),
            (f"JMSMessageID = 'ID:AMQP_NO_PREFIX:{stamped}'", "d"),
            ("JMSCorrelationID = 'ID:AMQP_BINARY:0AFF'", "a"),
            ("JMSCorrelationID = 'c1'", "cd"),
            ("JMSCorrelationID IS NULL", "b"),
            (f"JMSCorrelationID = 'ID:AMQP_UUID:{own_id}'", ""),
            ("JMSPriority > 4 AND JMSType = 't' AND JMSTimestamp = 5000", "a"),
            ("JMSDeliveryMode = 'NON_PERSISTENT'", "bc"),
            ("JMSXGroupID = 'g' AND JMSXGroupSeq = 2 AND JMSXUserID = 'app'", "b"),
        ]:
            self.assertEqual("".join(bodies(self.own.drain(self.select(selector, browse=True)))), wanted, selector)
        self.assertEqual(self.depth(), 4)

    def test_a_match_behind_many_others_on_a_group_is_found(self):
        self.sql(
            "SELECT count(dbq.put_group('SPREAD', n::text, key => n::text, properties => jsonb_build_object('n', n)))"
            " FROM generate_series(1, 9000) n"
        )
        self.assertEqual(sorted(self.take(self.own, self.select("n > 8997", "SPREAD"))), ["8998", "8999", "9000"])

    def test_a_waiting_receiver_hears_of_a_late_commit_and_of_its_queues_end(self):
        late = self.session("BEGIN; SELECT dbq.put('Q', 'late', correlation_id => 'c')")
        self.own.send("Q", Message("early", correlation_id="c"))
        receiver = self.select("JMSCorrelationID = 'c'")
        self.assertEqual(self.take(self.own, receiver), ["early"])
        receiver.link.flow(5)
        late.communicate("COMMIT;")
        self.assertEqual(receiver.receive().body, "late")
        receiver.accept()
        self.own.send("UPPER", "so that the outcome has been sent")
        self.mqsc("DELETE QLOCAL(Q)")
        with self.refuses(2052):
            self.own.await_end()

    def test_what_cannot_be_honoured_is_refused(self):
        with self.assertRaisesRegex(Exception, "amqp:invalid-field.*2459.*write <>"):
            self.select("a != 1")
        with self.refuses(2551):
            self.own.receiver(
                "Q", options=Filter({symbol("x"): Described(symbol("apache.org:xquery-filter:string"), "/a")})
            )
        with (self.directory / "tpmon.yaml").open("a") as definitions:
            definitions.write("  KEYED: {access: user, queues: [K], ordering: key}\n")
        self.ok("tpmon apply")
        with self.refuses(2551):
            self.select("a = 1", "K")
        self.own.send("K", *coloured("red", "blue"))
        self.assertEqual(bodies(self.own.drain(self.select("colour = 'blue'", "K", browse=True))), ["blue1"])


class Subscriptions(Jms):
    def test_only_what_matches_is_put_on_a_subscriptions_queue(self):
        self.mqsc("DEFINE SUB(S) TOPICSTR('news') DEST(Q) SELECTOR('colour = ''red'' AND JMSPriority = 4')")
        client = self.client("c")
        blue = client.receiver("news", options=Node("topic", selector="colour LIKE 'b%'"))
        client.send("topic://news", *coloured("red", "blue", "green"))
        reached = self.sql(
            """SELECT dbq.publish('news', 'sql', properties => '{"colour": "red"}'), dbq.publish('news', 'none')"""
        )
        self.assertEqual((reached, self.bodies_on(), self.take(client, blue)), ("1|0", ["red0", "sql"], ["blue1"]))

    def test_mqsc_checks_it_and_a_dump_keeps_it(self):
        self.fails(
            "tpmon runmqsc -v", "the selector is unsound", "DEFINE SUB(S) TOPICSTR('news') DEST(Q) SELECTOR('a =')"
        )
        self.client("c").create_receiver(
            "news", name="s", options=Node("topic", durable=True, selector="colour =\n 'red' ")
        ).close()
        self.fails("tpmon runmqsc", "cannot change", "ALTER SUB('c:s') SELECTOR('a = 1')")
        other = self.another("QM2")
        other.mqsc(next(each for each in self.ok("tpmon dump").replace("+\n", "").splitlines() if "c:s" in each))
        other.sql("""SELECT dbq.publish('news', 'x', properties => '{"colour": "red"}'), dbq.publish('news', 'y')""")
        eventually(lambda: [each["CURDEPTH"] for each in other.display("DISPLAY SBSTATUS(*)")] == [1])
