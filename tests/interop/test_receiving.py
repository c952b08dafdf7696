"""Receiving and browsing."""

import json

from proton import Delivery, Message
from proton.reactor import AtMostOnce, Copy

from support import Manager, bodies, eventually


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
        self.sql(
            "SELECT dbq.put('K', 'a' || n, key => 'a') FROM generate_series(1, 3000) n; SELECT dbq.put('K', 'b1', key"
            " => 'b'), dbq.put('K', 'none')"
        )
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

    def test_an_exclusive_queue_takes_one_receiver(self):
        for attributes in ("NOSHARE", "SHARE DEFSOPT(EXCL)"):
            self.mqsc(f"ALTER QLOCAL(Q) {attributes}")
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
            f"tpmon dead replay --id {first['id']}; printf mended >body; tpmon dead replay --id {second['id']} --body"
            " body"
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
                "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction' AND xact_start < now() -"
                " interval '1 s'"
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
            "DEFINE QLOCAL(ASIDE)\nALTER QLOCAL(Q) BOTHRESH(1) BOQNAME(ASIDE)\nALTER CHANNEL(APP) CHLTYPE(SVRCONN)"
            " MAXMSGL(5)"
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
