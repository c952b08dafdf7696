"""One client's blocked, failing or heavy work, and what becomes of another's."""

import pathlib

from proton import Message, symbol
from proton.reactor import DurableSubscription

from jms import Jms
from support import bodies, eventually, numbers


class Bystanders(Jms):
    def await_lock_wait(self):
        eventually(
            lambda: self.sql(
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
            )
            != "0"
        )

    def others_are_served(self):
        other = self.connect()
        self.assertEqual(other.send("Q", "put") + other.send("topic://other", "published"), ["accepted"] * 2)
        self.assertEqual(bodies(other.take_all("Q")), ["put"])
        other.receiver(dynamic=True).close()
        self.assertTrue(self.display("DISPLAY CHSTATUS(*)"))

    def test_more_subscribers_than_threads_wait_for_the_catalog_and_hold_up_nobody(self):
        applying = self.session("BEGIN; SELECT FROM dbq_store.manager FOR UPDATE")
        waiting = []
        for number in range(12):
            client = self.connect()
            link = client.container.create_receiver(
                client.conn, "topic://news", name=str(number), options=DurableSubscription()
            )
            client.wait(lambda: client.conn.transport.pending() == 0 and client.conn.transport.frames_output > 2)
            waiting.append((client, link))
        self.await_lock_wait()
        self.others_are_served()
        applying.communicate("COMMIT;")
        for client, link in waiting:
            client.wait(lambda: link.remote_source.address)
        self.assertEqual(self.publish("news"), "12")

    def test_a_put_that_waits_for_a_dedup_id_holds_up_only_its_own_clients_later_ones(self):
        self.mqsc("DEFINE QLOCAL(SLOW)")
        claiming = self.session("BEGIN; SELECT dbq.put('SLOW', 'undone', dedup => 'd')")
        client = self.connect()
        link = client.sender("SLOW").link
        sent = [link.send(Message(body, properties={"dedup": "d"} if body == "2" else None)) for body in numbers(1, 4)]
        self.assertEqual(client.outcome(sent[0]), "accepted")
        self.await_lock_wait()
        self.others_are_served()
        self.assertEqual(self.bodies_on("SLOW"), ["1"])
        claiming.communicate("ROLLBACK;")
        self.assertEqual(
            ([client.outcome(each) for each in sent], self.bodies_on("SLOW")), (["accepted"] * 4, numbers(1, 4))
        )

    def test_a_lost_database_connection_ends_only_the_client_that_was_using_it(self):
        bystander = self.connect()
        self.sql(
            """CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                    PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); RETURN NULL; END $$;
                    CREATE TRIGGER die AFTER INSERT ON dbq_store.message
                    FOR EACH ROW WHEN (NEW.body = 'fatal') EXECUTE FUNCTION die()"""
        )
        with self.refuses(2009):
            self.connect().send("Q", "fatal", "later")
        self.assertEqual((bystander.send("Q", "x"), self.bodies_on()), (["accepted"], ["x"]))

    def test_an_outcome_that_cannot_be_committed_ends_its_link_and_the_message_stays(self):
        client = self.connect()
        client.send("Q", "x")
        self.sql(
            """CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
                    CREATE TRIGGER refuse BEFORE DELETE ON dbq_store.message FOR EACH ROW EXECUTE FUNCTION refuse()"""
        )
        receiver = client.receiver("Q")
        receiver.receive()
        receiver.accept()
        with self.refuses(2056):
            client.await_end()
        self.sql("DROP TRIGGER refuse ON dbq_store.message")
        self.assertEqual(bodies(client.take_all("Q")), ["x"])

    def test_a_hung_subscriber_gets_what_fits_and_costs_a_publisher_little(self):
        self.mqsc("ALTER QMODEL(SYSTEM.NDURABLE.MODEL.QUEUE) MAXDEPTH(20000)")
        client = self.connect()
        hung = client.receiver("topic://news")
        self.pub("news", numbers(1, 21000))
        cost = "EXPLAIN (ANALYZE, BUFFERS) SELECT dbq.publish('news', 'x');"
        buffers = int(self.sql(cost * 2).split("Result")[2].split("hit=")[1].split(",")[0].split()[0])
        self.assertEqual([each["CURDEPTH"] for each in self.subscriptions()], [20000])
        self.assertLess(buffers, 300)
        self.assertEqual(bodies(client.drain(hung, 3)), [b"1", b"2", b"3"])

    def test_unsettled_messages_take_no_room_for_their_bodies(self):
        self.sql("SELECT count(dbq.put('Q', repeat('x', 1000000))) FROM generate_series(1, 300)")
        status = pathlib.Path(f"/proc/{self.gateway()}/status")

        def peak_mb():
            return int(status.read_text().split("VmHWM:")[1].split()[0]) // 1000

        before = peak_mb()
        client = self.connect()
        self.assertEqual({len(each.body) for each in client.drain(client.receiver("Q"))}, {1000000})
        if "libasan" not in (maps := (status.parent / "maps").read_text()) and "libtsan" not in maps:
            self.assertLess(peak_mb() - before, 100)

    def test_long_messages_on_two_links_of_a_session_arrive_whole(self):
        self.mqsc("DEFINE QLOCAL(R)")
        client = self.connect()
        sent = [
            Message(str(number) * size, annotations={symbol("n"): number})
            for number, size in enumerate([70000, 1, 4096, 300000, 2])
        ]
        for queue in "QR":
            client.send(queue, *sent)
        receivers = [client.receiver(queue, credit=9) for queue in "QR"]
        for receiver in receivers:
            self.assertEqual([receiver.receive().body for _ in sent], bodies(sent))
