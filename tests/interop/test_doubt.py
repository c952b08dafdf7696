"""Batches that are in doubt between two queue managers."""

from sites import Sites
from support import eventually, numbers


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
        self.mqsc(
            "ALTER QLOCAL(QM2) GET(ENABLED)\nDEFINE CHANNEL(SECOND) CHLTYPE(SDR) LIKE(TO.QM2)\nSTART CHANNEL(SECOND)"
        )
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
        self.assertIn(
            "removed: 1; to be sent again: 2", self.mqsc(f"RESOLVE CHANNEL(TO.QM2) ACTION(COMMIT) SEQNUM({taken})")
        )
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
