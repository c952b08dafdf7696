"""Whole exchanges: a request and its reply, the manual's first client, and recovery."""

import re
import signal
import uuid

from proton import Message, ProtonException, ulong
from proton.utils import SyncRequestResponse

from support import HERE, Manager, bodies, eventually, free_port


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
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND"
            " application_name LIKE '%gateway%'"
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
        sessions = self.sql(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE"
            " '%gateway%'"
        )
        self.assertIn(int(sessions), range(3, 6))
