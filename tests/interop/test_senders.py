"""Sender and receiver channels between real queue managers."""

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


class Doubt(Sites):
    def leave_in_doubt(self, committed, room=3):
        """Messages 1 to 3, with the channel stopped before it has heard of them."""
        self.far.mqsc(f"ALTER QLOCAL(Q) MAXDEPTH({room})")
        self.join()
        self.becomes("RUNNING")
        gate = self.far.session("BEGIN; LOCK dbq_store.dead_queue, dbq_store.receipt IN SHARE MODE")
        self.put(numbers(1, 3))
        waiting = "FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        eventually(lambda: self.far.sql(f"SELECT count(*) {waiting}") == "1")
        self.assertIn("in doubt", self.mqsc("STOP CHANNEL(TO.QM2)"))
        if not committed:
            self.far.sql(f"SELECT pg_cancel_backend(pid) {waiting}")
            eventually(lambda: self.far.sql(f"SELECT count(*) {waiting}") == "0")
        gate.communicate("COMMIT")
        eventually(lambda: self.far.depth() == (room if committed else 0))
        self.far.mqsc("ALTER QLOCAL(Q) MAXDEPTH(99)")
        self.assertEqual((self.status()["INDOUBT"], self.status()["CURMSGS"]), ("YES", 3))

    def test_a_batch_that_arrived_is_not_sent_again(self):
        self.leave_in_doubt(committed=True)
        self.put(["4"])
        self.mqsc("START CHANNEL(TO.QM2)")
        self.arrive(numbers(1, 4))

    def test_a_batch_that_did_not_is(self):
        self.leave_in_doubt(committed=False)
        self.mqsc("START CHANNEL(TO.QM2)")
        self.arrive(numbers(1, 3))

    def test_nothing_else_may_take_its_messages_until_it_is_resolved(self):
        self.leave_in_doubt(committed=True)
        self.fails("tpmon runmqsc", "in doubt", "RESET CHANNEL(TO.QM2)")
        self.fails("tpmon runmqsc", "in doubt", "DELETE CHANNEL(TO.QM2)")
        self.fails("eedbqstop -q QM2; eedbqskip -q QM2", "in doubt")
        self.mqsc("ALTER QLOCAL(QM2) GET(ENABLED)\nDEFINE CHANNEL(SECOND) CHLTYPE(SDR) LIKE(TO.QM2)\nSTART CHANNEL(SECOND)")
        self.becomes("STOPPED", "channel TO.QM2 is in doubt", "SECOND")
        saved = self.far.display("DISPLAY CHSTATUS(TO.QM2) SAVED")[0]
        self.assertEqual(saved["LSTLUWID"], self.status()["CURLUWID"])
        self.assertIn("messages removed: 3", self.mqsc("RESOLVE CHANNEL(TO.QM2) ACTION(COMMIT)"))
        self.put(["4"])
        self.mqsc("START CHANNEL(TO.QM2)")
        self.arrive(numbers(1, 4))
        self.fails("tpmon runmqsc", "is in use", "RESET CHANNEL(TO.QM2)")

    def test_resolve_removes_only_the_part_that_the_receiver_took(self):
        self.leave_in_doubt(committed=True, room=1)
        taken = self.far.display("DISPLAY CHSTATUS(TO.QM2) SAVED")[0]["LSTSEQNO"]
        self.assertIn("removed: 1; to be sent again: 2", self.mqsc(f"RESOLVE CHANNEL(TO.QM2) ACTION(COMMIT) SEQNUM({taken})"))
        self.mqsc("START CHANNEL(TO.QM2)")
        self.arrive(numbers(1, 3))

    def test_resolving_more_than_that_is_found_out(self):
        self.leave_in_doubt(committed=True, room=1)
        self.mqsc("RESOLVE CHANNEL(TO.QM2) ACTION(COMMIT)\nSTART CHANNEL(TO.QM2)")
        self.becomes("STOPPED", "has sent 3 messages, and QM2 has received 1")

    def test_another_queue_manager_at_its_address_cannot_settle_it(self):
        self.leave_in_doubt(committed=True)
        twin = self.another("QM2")
        twin.mqsc("DEFINE CHANNEL(TO.QM2) CHLTYPE(RCVR) MCAUSER('app')")
        self.mqsc(f"ALTER CHANNEL(TO.QM2) CHLTYPE(SDR) CONNAME('127.0.0.1({twin.port})')\nSTART CHANNEL(TO.QM2)")
        self.becomes("STOPPED", "AMQ9507")
        self.assertEqual(twin.depth(), 0)

    def back_up(self, site):
        site.ok('"$TPMON_TEST_PG_DUMP" "$TPMON_DATABASE" >backup.sql')

    def restore(self, site):
        self.halt(site)
        site.ok(
            """psql -Xq "$TPMON_DATABASE" -c 'DROP OWNED BY CURRENT_USER CASCADE'
               psql -Xq -v ON_ERROR_STOP=1 "$TPMON_DATABASE" <backup.sql"""
        )
        site.monitor = site.start_monitor()

    def test_a_restored_receiver_stops_the_channel_until_a_reset(self):
        self.join()
        self.put(["1"])
        self.arrive(["1"])
        self.back_up(self.far)
        self.put(["2", "3"])
        self.arrive(numbers(1, 3))
        self.restore(self.far)
        self.becomes("STOPPED", "QM2 was probably restored from an older backup, and has lost the last 2")
        self.put(["4"])
        self.assertIn("AMQ9526", self.ok("eedbqls -q QM2"))
        self.mqsc("START CHANNEL(TO.QM2)")
        self.becomes("STOPPED", "AMQ9526")
        self.assertEqual(self.far.bodies_on(), ["1"])
        self.far.mqsc("RESET CHANNEL(TO.QM2)")
        self.mqsc("START CHANNEL(TO.QM2)")
        self.arrive(["1", "4"])

    def test_a_sender_restored_by_one_batch_repeats_nothing(self):
        self.join(start=False)
        self.put(["1", "2"])
        self.back_up(self)
        self.mqsc("START CHANNEL(TO.QM2)")
        self.arrive(["1", "2"])
        self.restore(self)
        self.mqsc("START CHANNEL(TO.QM2)")
        self.becomes("STOPPED", "this queue manager was probably restored from an older backup, and could send 2 again")
        self.mqsc("CLEAR QLOCAL(QM2)\nRESET CHANNEL(TO.QM2) SEQNUM(100)\nSTART CHANNEL(TO.QM2)")
        self.put(["3"])
        self.arrive(numbers(1, 3))
        self.assertEqual(self.status(site=self.far)["LSTSEQNO"], 100)


class Refusals(Sites):
    def setUp(self):
        super().setUp()
        self.far.mqsc("DEFINE QLOCAL(DLQ)\nDEFINE QLOCAL(SMALL) MAXDEPTH(2) MAXMSGL(10)\nALTER QMGR DEADQ(DLQ)")

    def put_each(self, *pairs):
        self.sql("SELECT " + ", ".join(f"dbq.put('{queue}@QM2', '{body}')" for queue, body in pairs))

    def test_usedlq_yes_sets_a_message_aside_with_its_header_and_goes_on(self):
        self.join(receiver="MCAUSER('app') MRRTY(2) MRTMR(1) MAXMSGL(40000)")
        self.far.mqsc("DEFINE QLOCAL(SHUT) PUT(DISABLED)\nDEFINE QLOCAL(SECRET)\nSET AUTHREC OBJTYPE(QUEUE) PROFILE(SECRET) PRINCIPAL('app') AUTHADD(GET)")
        self.put_each(
            ("Q", "1"), ("NONE", "a"), ("SMALL", "b"), ("SMALL", "much too long"), ("SMALL", "c"), ("SMALL", "full"),
            ("SHUT", "d"), ("SECRET", "e"), ("Q", "x" * 40001), ("Q", "2"),
        )
        self.arrive(["1", "2"])
        self.assertEqual((self.far.bodies_on("SMALL"), self.far.depth("DLQ")), (["b", "c"], 6))
        headers = [each["header"]["dead"] for each in self.dead()]
        self.assertEqual(
            [(each["DestQName"], each["Reason"]) for each in headers],
            [("NONE", 2085), ("SMALL", 2030), ("SMALL", 2053), ("SHUT", 2051), ("SECRET", 2035), ("Q", 2218)],
        )
        self.assertEqual((headers[0]["StrucId"], headers[0]["DestQMgrName"], headers[0]["PutApplName"]), ("DLH", "QM2", "TO.QM2"))
        self.assertRegex(headers[0]["PutDate"] + headers[0]["PutTime"], r"^\d{16}$")
        self.assertEqual(json.loads(self.far.ok("tpmon get -q DLQ -n 1 --json"))[0]["header"]["dead"], headers[0])
        self.assertEqual(self.far.connect().take_all("DLQ")[0].annotations["x-opt-dlh-Reason"], 2030)
        self.assertEqual(self.dead(), [])

    def test_tpmon_dead_replays_and_purges_them(self):
        self.join()
        self.put_each(("NONE", "a"), ("GONE", "b"), ("NONE", "c"), ("Q", "1"))
        self.arrive(["1"])
        self.assertRegex(self.far.ok("tpmon dead list --reason undeliverable"), "NONE +1 +undeliverable .*queue NONE does not exist")
        self.assertNotEqual(self.far.shell("tpmon dead replay -q NONE").returncode, 0)
        self.assertEqual(self.far.depth("DLQ"), 3)
        self.far.mqsc("DEFINE QLOCAL(NONE)\nALTER QMGR DEADQ(' ')")
        self.assertIn("2 dead letters replayed", self.far.ok("tpmon dead replay -q NONE"))
        self.assertEqual((self.far.bodies_on("NONE"), self.far.bodies_on("DLQ")), (["a", "c"], ["b"]))
        self.assertIn("1 dead letter purged", self.far.ok("tpmon dead purge --all"))
        self.assertEqual((self.dead(), self.far.depth("DLQ")), ([], 0))

    def test_usedlq_no_or_no_usable_deadq_stops_the_channel_and_nothing_overtakes(self):
        self.join(receiver="MCAUSER('app') USEDLQ(NO)")
        self.put_each(("Q", "1"), ("NONE", "stuck"), ("Q", "2"))
        for change, cause in [
            ("", "2085 MQRC_UNKNOWN_OBJECT_NAME: queue NONE does not exist, and the channel has USEDLQ(NO)"),
            ("ALTER CHANNEL(TO.QM2) CHLTYPE(RCVR) USEDLQ(YES)\nALTER QMGR DEADQ(' ')", "has no DEADQ"),
            ("ALTER QMGR DEADQ(MISSING)", "DEADQ(MISSING) is not a local queue"),
            ("DEFINE QLOCAL(MISSING) MAXDEPTH(0)", "the DEADQ refuses it: queue MISSING is full"),
        ]:
            if change:
                self.far.mqsc(change)
                self.mqsc("START CHANNEL(TO.QM2)")
            self.becomes("STOPPED", cause)
            self.assertEqual((self.far.bodies_on(), self.bodies_on("QM2")), (["1"], ["stuck", "2"]))
        self.ok("eedbqstop -q QM2; eedbqskip -q QM2; eedbqstart -q QM2")
        self.mqsc("START CHANNEL(TO.QM2)")
        self.arrive(["1", "2"])
        self.far.mqsc("DEFINE QLOCAL(NONE)")
        self.ok("tpmon dead replay --all")
        self.arrive(["stuck"], "NONE")

    def test_a_full_queue_pauses_the_channel_and_keeps_the_order(self):
        self.join(receiver="MCAUSER('app') MRRTY(999999) MRTMR(5)")
        self.put(numbers(1, 20), "SMALL@QM2")
        self.becomes("PAUSED", "2053 MQRC_Q_FULL")
        self.assertEqual(self.far.ok("tpmon get -q SMALL -n 20 --wait 100").split(), numbers(1, 20))
        self.becomes("RUNNING")
        self.assertEqual(self.dead(), [])

    def test_a_message_gets_exactly_mrrty_retries(self):
        self.join(receiver="MCAUSER('app') MRRTY(3) MRTMR(1)")
        self.far.mqsc("ALTER QLOCAL(Q) PUT(DISABLED)")
        self.becomes("RUNNING")
        before = int(self.sql("SELECT number FROM dbq_store.shipment"))
        self.put(["x"])
        self.arrive(["x"], "DLQ")
        # Each try puts a batch in doubt, and settles it.
        self.assertEqual(int(self.sql("SELECT number FROM dbq_store.shipment")) - before, 2 * 4)


class Admission(Sites):
    def setUp(self):
        super().setUp()
        self.far.mqsc("SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('MAPUSR') AUTHADD(CONNECT)")

    def test_a_sender_with_no_identity_is_refused(self):
        self.join(receiver="")
        self.becomes("RETRYING", "2035")
        self.logs("QMNAME\\('QM1'\\).*there is no identity", self.far.monitor)

    def test_qmgrmap_blocks_a_queue_manager(self):
        self.far.mqsc("SET CHLAUTH(TO.QM2) TYPE(QMGRMAP) QMNAME(QM1) USERSRC(NOACCESS)\nALTER QMGR CHLEV(ENABLED)")
        self.join()
        self.becomes("RETRYING", "2035")
        self.logs("QMNAME\\('QM1'\\).*AMQ9777", self.far.monitor)
        event = json.loads(self.far.ok("tpmon get -q SYSTEM.ADMIN.CHANNEL.EVENT -n 1 --wait 100"))
        self.assertEqual((event["RemoteQMgrName"], event["ReasonQualifierCode"]), ("QM1", 23))

    def test_qmgrmap_maps_to_a_user_who_needs_authority_on_the_queue(self):
        self.far.mqsc("SET CHLAUTH(TO.QM2) TYPE(QMGRMAP) QMNAME(QM*) ADDRESS('127.0.0.7') USERSRC(MAP) MCAUSER('MAPUSR')")
        self.join(sender="LOCLADDR('127.0.0.7')")
        self.put(["1"], flags="--reply-to Q")
        self.becomes("STOPPED", "2035 MQRC_NOT_AUTHORIZED: MAPUSR lacks +put on queue Q")
        self.far.ok("tpmon setmqaut -t q -n Q -p MAPUSR +put")
        self.mqsc("START CHANNEL(TO.QM2)")
        self.arrive(["1"])
        self.assertEqual(self.far.sql("SELECT sender FROM dbq_store.message"), "MAPUSR")
        self.put(["2"], flags="--reply-to UPPER@QM2")
        self.becomes("STOPPED", "MAPUSR lacks +put on queue UPPER, for the reply-to queue UPPER@QM2")

    def test_a_name_that_no_record_vouches_for_needs_a_grant_on_the_way_back(self):
        self.far.mqsc("DEFINE QLOCAL(QM1) USAGE(XMITQ)\nSET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) PRINCIPAL('MAPUSR') AUTHADD(PUT)")
        self.join(receiver="MCAUSER('MAPUSR')")
        self.put(["1"], flags="--reply-to Q")
        self.becomes("STOPPED", "MAPUSR lacks +put on queue QM1, for the reply-to queue Q@QM1")

    def test_a_reply_that_a_channel_brings_is_never_run_as_a_command(self):
        self.join()
        self.join(self.far, self)
        self.ok("tpmon setmqaut -t q -n Q -p app +chg")
        self.put(["ALTER QLOCAL(Q) BOTHRESH(77)"], "UPPER@QM2", "--reply-to SYSTEM.ADMIN.COMMAND.QUEUE")
        self.assertIn("needs a reply-to", eventually(lambda: self.dead(self))[0]["error"])

    def test_only_an_administrator_may_blank_what_a_remote_queue_leads_to(self):
        self.ok("tpmon setmqaut -t q -n R -p app +chg")
        commands = SyncRequestResponse(self.connect(), "SYSTEM.ADMIN.COMMAND.QUEUE")
        for change, reason in [("DESCR('x')", 0), ("RNAME(OTHER)", 2035), ("RNAME(' ')", 2035), ("RQMNAME(' ')", 2035)]:
            self.assertEqual(json.loads(commands.call(Message(f"ALTER QREMOTE(R) {change}")).body)["Reason"], reason, change)

    def test_addressmap_decides_by_the_source_address(self):
        self.far.mqsc(
            """SET CHLAUTH(TO.*) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)
               SET CHLAUTH(TO.*) TYPE(ADDRESSMAP) ADDRESS('127.0.0.8') MCAUSER('MAPUSR')"""
        )
        self.join()
        self.becomes("RETRYING", "2035")
        self.mqsc("ALTER CHANNEL(TO.QM2) CHLTYPE(SDR) LOCLADDR('127.0.0.8')")
        self.becomes("RUNNING")
        self.assertEqual(self.status(site=self.far)["MCAUSER"], "MAPUSR")

    def test_tls_checks_both_certificates_and_sslpeermap_maps(self):
        self.ok(f"mkdir keys tls {self.far.directory}/tls")
        self.issue("keys/ca", "/CN=Test CA", issuer=None)
        self.issue(f"{self.far.directory}/tls/tls", "/O=Bank/CN=QM2")
        self.ok(f"cp keys/ca.crt {self.far.directory}/tls")
        self.far.mqsc("SET CHLAUTH(TO.QM2) TYPE(SSLPEERMAP) SSLPEER('CN=QM1,O=Bank') MCAUSER('app')")
        self.join(sender="SSLCIPH(ANY_TLS13) SSLPEER('CN=QM9')", receiver="SSLCIPH(ANY_TLS12_OR_HIGHER)")
        self.becomes("RETRYING", "the other end's certificate: ")
        self.ok("cp keys/ca.crt tls")
        self.mqsc("REFRESH SECURITY")
        self.becomes("RETRYING", "2398")
        self.mqsc("ALTER CHANNEL(TO.QM2) CHLTYPE(SDR) SSLPEER('CN=QM2')")
        self.logs("peer did not return a certificate", self.far.monitor)
        self.issue("tls/tls", "/O=Bank/CN=QM1")
        self.mqsc("REFRESH SECURITY")
        self.put([*numbers(1, 100), "x" * 500_000])
        self.arrive([*numbers(1, 100), "x" * 500_000])
        self.assertEqual((self.status()["SECPROT"], self.status(site=self.far)["MCAUSER"]), ("TLSV13", "app"))
        self.mqsc("STOP CHANNEL(TO.QM2)\nALTER CHANNEL(TO.QM2) CHLTYPE(SDR) SSLCIPH(' ')\nSTART CHANNEL(TO.QM2)")
        self.becomes("RETRYING", "needs TLS")

    def join_over_tls(self, subject):
        self.ok(f"mkdir keys tls {self.far.directory}/tls")
        self.issue("keys/ca", "/CN=Test CA", issuer=None)
        self.issue(f"{self.far.directory}/tls/tls", subject)
        self.ok("cp keys/ca.crt tls")
        self.join(sender="SSLCIPH(ANY_TLS13)", receiver="SSLCIPH(ANY_TLS13) SSLCAUTH(OPTIONAL) MCAUSER('app')")

    def redial(self, host):
        self.mqsc(
            f"""STOP CHANNEL(TO.QM2)
                ALTER CHANNEL(TO.QM2) CHLTYPE(SDR) CONNAME('{host}({self.far.port})')
                START CHANNEL(TO.QM2)"""
        )

    def test_tls_with_no_sslpeer_checks_the_host(self):
        self.join_over_tls("/CN=QM2")
        self.becomes("RETRYING", "IP address mismatch")
        self.redial("localhost")
        self.becomes("RETRYING", "hostname mismatch")
        for host, alias in ("localhost", "DNS:localhost"), ("127.0.0.1", "IP:127.0.0.1"):
            self.issue(f"{self.far.directory}/tls/tls", "/CN=QM2", alias=alias)
            self.far.mqsc("REFRESH SECURITY")
            self.redial(host)
            self.becomes("RUNNING")

    def test_tls_refuses_a_revoked_partner_and_dangling_files(self):
        self.join_over_tls("/CN=localhost")
        self.revoke(f"{self.far.directory}/tls/tls", "list")
        self.ok("cat list >>tls/ca.crt")
        self.mqsc("REFRESH SECURITY")
        self.redial("localhost")
        self.becomes("RETRYING", "certificate revoked")
        for name in "ca.crl", "tls.crt":
            self.ok(f"ln -s nowhere tls/{name}")
            self.assertRegex(self.shell("tpmon runmqsc", "REFRESH SECURITY").stdout, f"AMQ9660E.*{name}: No such file")
            self.ok(f"rm tls/{name}")

    def test_a_client_cannot_use_a_receiver_and_a_namesake_is_refused(self):
        self.join()
        self.assertEqual(self.far.user_of("TO.QM2"), 2539)
        twin = self.another("QM2")
        twin.mqsc(
            f"DEFINE QLOCAL(X) USAGE(XMITQ)\nDEFINE CHANNEL(TO.QM2) CHLTYPE(SDR) XMITQ(X) CONNAME('127.0.0.1({self.far.port})')"
        )
        self.assertIn("needs a name of its own", twin.shell("tpmon runmqsc", "PING CHANNEL(TO.QM2)").stdout)

    def test_unsound_requests_end_only_their_own_connection(self):
        self.join()
        for request in [b"", b"[]", b"[" * 5000, b'{"ask": "what"}', b'{"ask": "batch", "batch": "x"}', b'{"ask": "greet"}']:
            connection = self.far.connect("TO.QM2", properties={"queue-manager": "ODD"})
            with self.refuses(2009):
                connection.sender("requests").link.send(Message(request, inferred=True))
                connection.await_end()
        self.put(["1"])
        self.arrive(["1"])


class Example(Manager):
    def test_the_two_sites_run_with_one_command(self):
        said = self.ok(f"TPMON_BIN={BUILD}/bin {HERE}/../../scripts/two-sites {free_port()} {free_port()}")
        self.assertIn("queue NO.SUCH.QUEUE does not exist", said)
        self.assertIn("deposits was posted once, in order", said)
