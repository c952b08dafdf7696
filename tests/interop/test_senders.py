"""Putting to another queue manager, and operating the channels to it."""

import json
import os
import signal
import socket

from proton import Message
from proton.utils import SyncRequestResponse

from sites import Sites
from support import BUILD, HERE, Manager, Relay, eventually, free_port, numbers


class Putting(Sites):
    def test_every_way_in_commits_while_the_far_side_is_down(self):
        self.halt(self.far)
        self.join()
        self.mqsc("DEFINE QALIAS(A) TARGET(R)")
        self.sql("SELECT dbq.put('R', 'sql'), dbq.put_many('Q@QM2', ARRAY['many', 'more']), dbq.put('A', 'alias')")
        self.sql("BEGIN; SELECT dbq.put('R', 'undone'); ROLLBACK")
        self.put(["command"])
        self.assertEqual(self.connect().send("R", "client"), ["accepted"])
        self.sql("CREATE OR REPLACE FUNCTION shout(m dbq.message) RETURNS text LANGUAGE sql AS $$ SELECT dbq.put('R', m.body)::text $$")
        self.put(["service"], "UPPER")
        eventually(lambda: self.depth("QM2") == 7)
        self.becomes("RETRYING", "2538 MQRC_HOST_NOT_AVAILABLE: Connection refused")
        self.assertRegex(self.ok("eedbqls -q QM2"), r"channel TO.QM2 is RETRYING: 127.0.0.1\(\d+\): 2538")
        self.far.start_monitor()
        self.arrive(["sql", "many", "more", "alias", "command", "client", "service"])

    def test_a_message_keeps_its_fields_and_takes_the_channels_user(self):
        self.join()
        self.sql(r"SELECT dbq.put('R', '\x00ff'::bytea, key => 'k''é', dedup => 'd', correlation_id => 'c', expiry => '1 day', reply_to => 'Q')")
        self.connect().send("R", Message({"n": 1}, subject="s", properties={"p": 2}, reply_to="Q"))
        eventually(lambda: self.far.depth() == 2)
        first, second = self.far.connect().take_all("Q")
        self.assertEqual(
            (first.body, first.group_id, first.correlation_id, first.reply_to, first.user_id, first.properties),
            (b"\x00\xff", "k'é", "c", "Q@QM1", b"app", {"dedup": "d"}),
        )
        self.assertGreater(first.ttl, 80_000)
        self.assertEqual((second.body, second.subject, second.properties, second.reply_to), ({"n": 1}, "s", {"p": 2}, "Q@QM1"))

    def test_properties_cross_and_a_call_is_answered_from_there(self):
        self.join()
        self.join(self.far, self)
        self.sql("""SELECT dbq.put('R', 'x', properties => '{"fee": 1.5, "é": "ü"}')""")
        eventually(lambda: self.far.depth() == 1)
        self.assertEqual(json.loads(self.far.sql("SELECT properties FROM dbq.get('Q')")), {"fee": 1.5, "é": "ü"})
        (reply,) = json.loads(self.ok("tpmon call -q UPPER@QM2 --wait 300 --json --property traceparent=p", "far"))
        self.assertEqual((reply["body"], reply["properties"]), ("FAR", {"status": "ok", "traceparent": "p"}))

    def test_replies_find_their_way_back(self):
        self.join()
        self.join(self.far, self)
        self.put(["hello"], "UPPER@QM2", "--reply-to Q --correlation-id 7")
        self.assertEqual(self.ok("tpmon get -q Q --correlation-id 7 --wait 100"), "HELLO")
        self.assertEqual(SyncRequestResponse(self.connect(), "UPPER@QM2").call(Message("client")).body, "CLIENT")

    def test_a_reply_takes_any_channel_that_is_known_to_reach_its_queue_manager(self):
        self.join()
        self.mqsc("DEFINE CHANNEL(BACK) CHLTYPE(RCVR) MCAUSER('app')")
        self.put(["early"], "UPPER@QM2", "--reply-to Q")
        self.assertEqual(eventually(self.dead)[0]["error"], "queue manager 'QM1' is not known here")
        self.far.mqsc(
            f"""DEFINE QLOCAL(OUT) USAGE(XMITQ)
                DEFINE CHANNEL(BACK) CHLTYPE(SDR) XMITQ(OUT) CONNAME('127.0.0.1({self.port})')
                START CHANNEL(BACK)"""
        )
        self.becomes("RUNNING", channel="BACK", site=self.far)
        self.far.ok("tpmon dead replay --all")
        self.arrive(["EARLY"], site=self)

    def test_a_dedup_id_belongs_to_its_destination_and_a_delay_holds(self):
        self.join()
        self.far.mqsc("DEFINE QLOCAL(OTHER)")
        self.sql("SELECT dbq.put(q, b, dedup => 'd') FROM (VALUES ('R', 'a'), ('Q@QM2', 'again'), ('OTHER@QM2', 'b')) v(q, b)")
        self.sql("SELECT dbq.put('R', 'later', delay => '10 ms')")
        self.arrive(["a", "later"])
        self.arrive(["b"], "OTHER")

    def test_a_late_commit_is_sent_and_an_expired_message_is_not(self):
        self.join(start=False)
        session = self.session("BEGIN; SELECT dbq.put('R', 'late')")
        self.sql("SELECT dbq.put('R', 'stale', expiry => '1 us'), dbq.put('R', 'early')")
        self.mqsc("START CHANNEL(TO.QM2)")
        self.arrive(["early"])
        session.communicate("COMMIT")
        self.arrive(["early", "late"])

    def test_a_group_there_keeps_each_key_on_one_queue(self):
        self.join()
        self.sql("SELECT dbq.put('SPREAD@QM2', n::text, key => (n % 7)::text) FROM generate_series(1, 70) n")
        eventually(lambda: self.far.sql("SELECT count(*) FROM dbq_store.message") == "70")
        self.assertEqual(
            self.far.sql(
                "SELECT bool_and(queue_id = dbq_store.member_for_key(members, key)) FROM dbq_store.message,"
                " dbq_store.queue_group WHERE name = 'SPREAD'"
            ),
            "t",
        )

    def test_a_third_queue_manager_is_reached_through_the_second_and_a_loop_ends(self):
        third = self.another("QM3")
        self.join()
        self.join(self.far, third)
        self.join(self.far, self)
        self.mqsc("DEFINE QREMOTE(QM3) RQMNAME(QM3) XMITQ(QM2)\nALTER QMGR DEFXMITQ(QM2) DEADQ(Q)")
        self.far.mqsc("ALTER QMGR DEFXMITQ(QM1) DEADQ(Q)")
        self.put(numbers(1, 200), "Q@QM3")
        self.arrive(numbers(1, 200), site=third)
        self.put(["lost"], "Q@NOWHERE")
        self.assertIn("form a loop", eventually(lambda: self.dead(self) + self.dead())[0]["error"])

    def test_a_name_that_leads_nowhere_is_refused_with_the_cause(self):
        self.fails("echo x | tpmon put -q R", "queue manager 'QM2' is not known here")
        with self.refuses(2087):
            self.connect().sender("R")
        self.mqsc("DEFINE QREMOTE(S) RNAME(Q) RQMNAME(QM2) XMITQ(Q)")
        self.fails("echo x | tpmon put -q S", "Q, the way to queue manager QM2, is not a transmission queue")
        self.join(start=False)
        self.fails("echo x | tpmon put -q QM2", "needs a destination")
        self.fails("echo x | tpmon put -q 'a b@QM2'", "not the name of a queue")
        self.put(["x"])
        self.assertIn("it has not been started", self.ok("eedbqls -q QM2"))
        for command in ["get -q R", "browse -q R", "browse -q Q@QM2"]:
            self.fails(f"tpmon {command}", "is on another queue manager")
        self.fails("tpmon get -q QM2", "only its channel may take")
        self.fails("tpmon runmqsc", "USAGE cannot change", "ALTER QLOCAL(QM2) USAGE(NORMAL)")
        self.mqsc("ALTER QREMOTE(R) PUT(DISABLED)")
        self.fails("echo x | tpmon put -q R", "remote queue R has PUT(DISABLED)")
        self.put(["own"], "Q@QM1")
        self.assertEqual(self.bodies_on(), ["own"])


class Operating(Sites):
    def test_batches_take_the_lower_batchsz_and_the_status_counts_them(self):
        self.join(sender="BATCHSZ(50)", receiver="MCAUSER('app') BATCHSZ(10)", start=False)
        self.put(numbers(1, 95))
        self.mqsc("START CHANNEL(TO.QM2)")
        self.arrive(numbers(1, 95))
        sent, received = self.status(), self.status(site=self.far)
        wanted = {"STATUS": "RUNNING", "RQMNAME": "QM2", "XMITQ": "QM2", "MSGS": 95, "BATCHES": 10, "BATCHSZ": 10, "INDOUBT": "NO"}
        self.assertEqual({key: sent[key] for key in wanted}, wanted)
        self.assertEqual((received["RQMNAME"], received["LSTSEQNO"], received["LSTLUWID"]), ("QM1", 95, sent["LSTLUWID"]))

    def test_long_messages_pass_and_batchlim_ends_a_batch(self):
        self.join(sender="MAXMSGL(0) BATCHLIM(0)", receiver="MCAUSER('app') MAXMSGL(0)", start=False)
        self.mqsc("ALTER QLOCAL(QM2) MAXMSGL(8388608)")
        self.far.mqsc("ALTER QLOCAL(Q) MAXMSGL(8388608)")
        self.sql("SELECT dbq.put('R', repeat(n::text, 8388608)) FROM generate_series(1, 5) n")
        self.mqsc("START CHANNEL(TO.QM2)")
        eventually(lambda: self.depth("QM2") == 0)
        self.assertEqual(self.far.sql("SELECT get_byte(body, 8388607) - 48 FROM dbq_store.message ORDER BY seq"), "1,2,3,4,5")
        self.mqsc("STOP CHANNEL(TO.QM2)\nALTER CHANNEL(TO.QM2) CHLTYPE(SDR) BATCHLIM(2)")
        self.put(["x" * 1024] * 6)
        self.mqsc("START CHANNEL(TO.QM2)")
        eventually(lambda: self.depth("QM2") == 0)
        self.assertEqual(self.status()["BATCHES"], 3)

    def test_a_stop_at_either_end_and_a_read_stop_hold_messages_back(self):
        self.join()
        self.becomes("RUNNING")
        self.mqsc("STOP CHANNEL(TO.QM2)")
        self.put(["1"])
        self.assertEqual((self.status()["STATUS"], self.depth("QM2")), ("STOPPED", 1))
        self.far.mqsc("STOP CHANNEL(TO.QM2)")
        self.mqsc("START CHANNEL(TO.QM2)")
        self.becomes("RETRYING", "2537")
        self.ok("eedbqstop -q QM2")
        self.far.mqsc("START CHANNEL(TO.QM2)")
        self.becomes("RUNNING")
        self.assertEqual(self.far.depth(), 0)
        self.ok("eedbqstart -q QM2")
        self.arrive(["1"])

    def test_short_retries_then_long_ones_then_a_stop(self):
        self.join(port=free_port(), sender="SHORTRTY(2) LONGRTY(3) LONGTMR(9999)")
        eventually(lambda: self.status().get("SHORTRTS") == 0)
        self.assertEqual((self.status()["STATUS"], self.status()["LONGRTS"]), ("RETRYING", 3))
        self.mqsc("ALTER CHANNEL(TO.QM2) CHLTYPE(SDR) LONGTMR(0)\nSTART CHANNEL(TO.QM2)")
        self.becomes("STOPPED", "used up its retries")
        self.assertIn("STOP CHANNEL(TO.QM2)", self.ok("tpmon audit"))

    def test_the_first_of_a_conname_list_that_answers_is_used_and_ping_says_which(self):
        self.join(start=False)
        self.mqsc(f"ALTER CHANNEL(TO.QM2) CHLTYPE(SDR) CONNAME('127.0.0.1({free_port()}), localhost({self.far.port})')")
        self.assertIn(f"QM2 answered at localhost({self.far.port})", self.mqsc("PING CHANNEL(TO.QM2)"))
        self.mqsc("START CHANNEL(TO.QM2)")
        self.assertEqual(self.becomes("RUNNING")["CONNAME"], f"localhost({self.far.port})")
        self.far.mqsc("DELETE CHANNEL(TO.QM2)")
        self.fails("tpmon runmqsc", "2540 MQRC_UNKNOWN_CHANNEL_NAME", "PING CHANNEL(TO.QM2)")
        self.far.mqsc("DEFINE CHANNEL(TO.QM2) CHLTYPE(SVRCONN) MCAUSER('app')")
        self.fails("tpmon runmqsc", "this connection needs RCVR", "PING CHANNEL(TO.QM2)")
        self.halt(self)
        self.fails("tpmon runmqsc", "No monitor answered", "PING CHANNEL(TO.QM2)")

    def test_unsound_definitions_are_refused(self):
        for attributes, text in [
            ("XMITQ(X)", "needs CONNAME and XMITQ"),
            ("XMITQ(X) CONNAME('host:1414')", "is not HOST or HOST(PORT)"),
            ("XMITQ(X) CONNAME('host(99999)')", "65535"),
            ("XMITQ(X) CONNAME(H) BATCHSZ(0)", "BATCHSZ"),
        ]:
            self.fails("tpmon runmqsc", text, f"DEFINE CHANNEL(C) CHLTYPE(SDR) {attributes}")
        self.mqsc(f"DEFINE CHANNEL(C) CHLTYPE(SDR) XMITQ(Q) CONNAME('127.0.0.1({self.far.port})')\nSTART CHANNEL(C)")
        self.becomes("STOPPED", "not a local queue with USAGE(XMITQ)", "C")

    def test_heartbeats_keep_an_idle_channel_and_find_a_silent_link(self):
        relay = Relay(self.far.port, "127.0.0.1")
        self.join(port=relay.port, sender="HBINT(1)")
        self.becomes("RUNNING")
        sent = self.status(site=self.far)["BYTSSENT"]
        eventually(lambda: self.status(site=self.far)["BYTSSENT"] >= sent + 6 * 8)
        self.assertNotIn("TPM00051", self.monitor.log.read_text())
        relay.silent = True
        self.logs("TPM00051-W.*the other end sent no heartbeat")

    def test_a_partner_that_is_no_queue_manager_is_only_retried(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.join(port=listener.getsockname()[1], sender="SHORTTMR(999)")
            with listener.accept()[0] as peer:
                peer.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
                self.becomes("RETRYING", "does not speak AMQP")

    def test_one_monitor_of_several_runs_the_sender_and_another_takes_over(self):
        self.join()
        first = self.becomes("RUNNING")["INSTANCE"]
        self.start_monitor()
        self.put(numbers(1, 100))
        self.arrive(numbers(1, 100))
        self.assertEqual(len(self.far.display("DISPLAY CHSTATUS(TO.QM2)")), 1)
        frozen = self.gateway()
        os.kill(frozen, signal.SIGSTOP)
        self.put(numbers(101, 200))
        self.arrive(numbers(1, 200))
        os.kill(frozen, signal.SIGCONT)
        self.put(numbers(201, 300))
        self.arrive(numbers(1, 300))
        self.assertNotEqual(self.becomes("RUNNING")["INSTANCE"], first)

    def test_a_dump_makes_the_same_channels(self):
        self.join()
        self.mqsc("ALTER QMGR DEADQ(Q)\nALTER QLOCAL(UPPER) CLUSTER(C)")
        dump = self.ok("tpmon dump")
        for line in ["USAGE(XMITQ)", "START CHANNEL('TO.QM2')", "RQMNAME('QM2')", "CLUSTER('C')"]:
            self.assertIn(line, dump)
        self.mqsc(dump)
        self.assertEqual(self.ok("tpmon dump"), dump)


class Example(Manager):
    def test_the_two_sites_run_with_one_command(self):
        said = self.ok(f"TPMON_BIN={BUILD}/bin {HERE}/../../scripts/two-sites {free_port()} {free_port()}")
        self.assertIn("queue NO.SUCH.QUEUE does not exist", said)
        self.assertIn("deposits was posted once, in order", said)
