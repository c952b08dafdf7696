"""What a receiver channel refuses: messages, and partners."""

import json

from proton import Message
from proton.utils import SyncRequestResponse

from sites import Sites
from support import eventually, numbers


class Refusals(Sites):
    def setUp(self):
        super().setUp()
        self.far.mqsc("DEFINE QLOCAL(DLQ)\nDEFINE QLOCAL(SMALL) MAXDEPTH(2) MAXMSGL(10)\nALTER QMGR DEADQ(DLQ)")

    def put_each(self, *pairs):
        self.sql("SELECT " + ", ".join(f"dbq.put('{queue}@QM2', '{body}')" for queue, body in pairs))

    def test_usedlq_yes_sets_a_message_aside_with_its_header_and_goes_on(self):
        self.join(receiver="MCAUSER('app') MRRTY(2) MRTMR(1) MAXMSGL(40000)")
        self.far.mqsc(
            "DEFINE QLOCAL(SHUT) PUT(DISABLED)\nDEFINE QLOCAL(SECRET)\nSET AUTHREC OBJTYPE(QUEUE) PROFILE(SECRET)"
            " PRINCIPAL('app') AUTHADD(GET)"
        )
        self.put_each(
            ("Q", "1"),
            ("NONE", "a"),
            ("SMALL", "b"),
            ("SMALL", "much too long"),
            ("SMALL", "c"),
            ("SMALL", "full"),
            ("SHUT", "d"),
            ("SECRET", "e"),
            ("Q", "x" * 40001),
            ("Q", "2"),
        )
        self.arrive(["1", "2"])
        self.assertEqual((self.far.bodies_on("SMALL"), self.far.depth("DLQ")), (["b", "c"], 6))
        headers = [each["header"]["dead"] for each in self.dead()]
        self.assertEqual(
            [(each["DestQName"], each["Reason"]) for each in headers],
            [("NONE", 2085), ("SMALL", 2030), ("SMALL", 2053), ("SHUT", 2051), ("SECRET", 2035), ("Q", 2218)],
        )
        self.assertEqual(
            (headers[0]["StrucId"], headers[0]["DestQMgrName"], headers[0]["PutApplName"]), ("DLH", "QM2", "TO.QM2")
        )
        self.assertRegex(headers[0]["PutDate"] + headers[0]["PutTime"], r"^\d{16}$")
        self.assertEqual(json.loads(self.far.ok("tpmon get -q DLQ -n 1 --json"))[0]["header"]["dead"], headers[0])
        self.assertEqual(self.far.connect().take_all("DLQ")[0].annotations["x-opt-dlh-Reason"], 2030)
        self.assertEqual(self.dead(), [])

    def test_tpmon_dead_replays_and_purges_them(self):
        self.join()
        self.put_each(("NONE", "a"), ("GONE", "b"), ("NONE", "c"), ("Q", "1"))
        self.arrive(["1"])
        self.assertRegex(
            self.far.ok("tpmon dead list --reason undeliverable"), "NONE +1 +undeliverable .*queue NONE does not exist"
        )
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
        self.far.mqsc(
            "SET CHLAUTH(TO.QM2) TYPE(QMGRMAP) QMNAME(QM*) ADDRESS('127.0.0.7') USERSRC(MAP) MCAUSER('MAPUSR')"
        )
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
        self.far.mqsc(
            "DEFINE QLOCAL(QM1) USAGE(XMITQ)\nSET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) PRINCIPAL('MAPUSR') AUTHADD(PUT)"
        )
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
            self.assertEqual(
                json.loads(commands.call(Message(f"ALTER QREMOTE(R) {change}")).body)["Reason"], reason, change
            )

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
            "DEFINE QLOCAL(X) USAGE(XMITQ)\nDEFINE CHANNEL(TO.QM2) CHLTYPE(SDR) XMITQ(X)"
            f" CONNAME('127.0.0.1({self.far.port})')"
        )
        self.assertIn("needs a name of its own", twin.shell("tpmon runmqsc", "PING CHANNEL(TO.QM2)").stdout)

    def test_unsound_requests_end_only_their_own_connection(self):
        self.join()
        for request in [
            b"",
            b"[]",
            b"[" * 5000,
            b'{"ask": "what"}',
            b'{"ask": "batch", "batch": "x"}',
            b'{"ask": "greet"}',
        ]:
            connection = self.far.connect("TO.QM2", properties={"queue-manager": "ODD"})
            with self.refuses(2009):
                connection.sender("requests").link.send(Message(request, inferred=True))
                connection.await_end()
        self.put(["1"])
        self.arrive(["1"])
