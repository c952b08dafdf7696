"""Clusters of three queue managers, and authority on what is not local."""

from proton import Message

from sites import QUICK, Sites
from support import eventually, numbers


class Cluster(Sites):
    def enrol(self, member, queues):
        member.mqsc(
            f"DEFINE CHANNEL(C.{member.name}) CHLTYPE(CLUSRCVR) CLUSTER(C) MCAUSER('app')\n"
            + "".join(f"DEFINE QLOCAL({queue}) CLUSTER(C)\n" for queue in queues)
        )
        self.mqsc(f"DEFINE CHANNEL(C.{member.name}) CHLTYPE(CLUSSDR) CLUSTER(C) CONNAME('127.0.0.1({member.port})') {QUICK}")
        self.becomes("RUNNING", channel=f"C.{member.name}")

    def known(self):
        return [f"{each['QUEUE']} {each['CLUSQMGR']} {each['PUT']}" for each in self.display("DISPLAY QCLUSTER(*)")]


class Spreading(Cluster):
    def setUp(self):
        super().setUp()
        self.third = self.another("QM3")
        self.enrol(self.far, ["CLQ"])
        self.enrol(self.third, ["CLQ"])

    def depths(self, total):
        eventually(lambda: self.far.depth("CLQ") + self.third.depth("CLQ") == total)
        return self.far.depth("CLQ"), self.third.depth("CLQ")

    def test_puts_go_to_each_instance_in_turn_and_in_order(self):
        self.assertEqual(self.known(), ["CLQ QM2 ENABLED", "CLQ QM3 ENABLED"])
        self.assertEqual([each["CLUSQMGR"] for each in self.display("DISPLAY CLUSQMGR(*)")], ["QM2", "QM3"])
        self.put(numbers(1, 100), "CLQ")
        self.sql("SELECT dbq.put('CLQ', n::text) FROM generate_series(101, 110) n")
        self.connect().send("CLQ", *numbers(111, 120))
        self.assertEqual(self.depths(120), (60, 60))
        shares = [[int(body) for body in site.bodies_on("CLQ")] for site in (self.far, self.third)]
        self.assertEqual(sorted(shares), [list(range(1, 121, 2)), list(range(2, 121, 2))])

    def test_a_key_stays_with_one_instance_and_a_duplicate_is_dropped_whichever_is_next(self):
        self.sql("SELECT dbq.put('CLQ', 'x', key => (n % 20)::text) FROM generate_series(1, 100) n")
        self.sql("SELECT dbq.put('CLQ', 'once', dedup => 'd') FROM generate_series(1, 3)")
        self.assertEqual(self.sql("SELECT count(*) FROM dbq_store.dedup"), "1")
        self.depths(101)
        keys = [set(site.sql("SELECT key FROM dbq_store.message WHERE key IS NOT NULL").split(",")) for site in (self.far, self.third)]
        self.assertEqual((len(keys[0] | keys[1]), keys[0] & keys[1]), (20, set()))

    def test_a_subscription_spreads_by_key_too_and_its_dump_restores(self):
        self.mqsc("DEFINE SUB(S) TOPICSTR('t') DEST(CLQ)")
        self.halt(self)
        self.ok("tpmon pub t --key-field k", "\n".join(f'{{"k": {n % 20}}}' for n in range(100)))
        self.sql("SELECT dbq.put('CLQ', 'x', key => (n % 20)::text), dbq.publish('t', 'x', key => (n % 20)::text) FROM generate_series(1, 40) n")
        self.assertEqual(self.sql("SELECT count(DISTINCT queue_id), count(DISTINCT (key, queue_id)) FROM dbq_store.message"), "2|20")
        other = self.another("QM1")
        self.halt(other)
        other.mqsc(self.ok("tpmon dump"))

    def test_a_member_that_is_down_is_passed_over_unless_all_are(self):
        self.halt(self.third)
        self.becomes("RETRYING", channel="C.QM3")
        self.put(numbers(1, 10), "CLQ")
        self.assertEqual(self.depths(10), (10, 0))
        self.halt(self.far)
        self.becomes("RETRYING", channel="C.QM2")
        self.put(numbers(11, 20), "CLQ")
        self.assertIn("channel C.QM3 is RETRYING", self.ok("eedbqls"))
        self.far.start_monitor()
        self.third.start_monitor()
        self.assertEqual(self.depths(20), (15, 5))

    def test_a_key_waits_for_its_instance_while_that_is_away(self):
        put = "SELECT dbq.put('CLQ', 'x', key => n::text) FROM generate_series(1, 20) n"
        self.sql(put)
        here, away = self.depths(20)
        self.halt(self.third)
        self.becomes("RETRYING", channel="C.QM3")
        self.sql(put)
        self.assertEqual(self.depths(20 + here), (2 * here, away))
        self.third.start_monitor()
        self.assertEqual(self.depths(40), (2 * here, 2 * away))
        self.assertGreater(min(here, away), 0)

    def test_changes_at_a_member_are_learned(self):
        self.far.ok("eedbqinhibit -q CLQ")
        self.third.mqsc("DEFINE NAMELIST(N) NAMES(C, D)\nALTER QLOCAL(UPPER) CLUSNL(N)\nDEFINE QLOCAL(ELSE) CLUSTER(D)")
        eventually(lambda: self.known() == ["CLQ QM2 DISABLED", "CLQ QM3 ENABLED", "UPPER QM3 ENABLED"])
        self.put(numbers(1, 10), "CLQ")
        self.assertEqual(self.depths(10), (0, 10))
        self.third.mqsc("ALTER QLOCAL(CLQ) CLUSTER(' ')")
        eventually(lambda: len(self.known()) == 2)
        self.fails("echo x | tpmon put -q CLQ", "every instance of CLQ has PUT(DISABLED)")
        self.mqsc("STOP CHANNEL(C.QM2)\nDELETE CHANNEL(C.QM2)")
        self.fails("echo x | tpmon put -q CLQ", "queue CLQ does not exist")

    def test_a_local_instance_takes_the_put_and_a_member_can_be_named(self):
        self.mqsc("DEFINE QLOCAL(CLQ) CLUSTER(C)")
        self.put(["local"], "CLQ")
        self.put(["named"], "CLQ@QM3")
        self.arrive(["named"], "CLQ", self.third)
        self.assertEqual(self.bodies_on("CLQ"), ["local"])

    def test_the_ends_must_share_a_cluster(self):
        self.far.mqsc("ALTER CHANNEL(C.QM2) CHLTYPE(CLUSRCVR) CLUSTER(OTHER)")
        self.becomes("RETRYING", "none of the clusters", "C.QM2")
        self.assertEqual(self.known(), ["CLQ QM3 ENABLED"])


class Authority(Cluster):
    """One user may put to cluster queue CLQ01, and the other to any queue of QM2 that it addresses in full."""

    ADDRESSES = ["CLQ01", "CLQ02", "Q@QM2"]

    def setUp(self):
        super().setUp()
        self.enrol(self.far, ["CLQ01", "CLQ02"])
        self.add_user("user1", "group1")
        self.add_user("user2", "group2")
        self.mqsc("DEFINE CHANNEL(USERS) CHLTYPE(SVRCONN)\nSET AUTHREC OBJTYPE(QMGR) GROUP('group1', 'group2') AUTHADD(CONNECT)")
        self.ok("tpmon setmqaut -m QM1 -t queue -n CLQ01 -g group1 +put")
        self.ok("tpmon setmqaut -m QM1 -t rqmname -n QM2 -g group2 +put")

    def allowed(self, user):
        connection = self.connect("USERS", user)
        relay = connection.sender(None)
        outcomes = [connection.outcome(relay.link.send(Message(user, address=each))) for each in self.ADDRESSES]
        self.assertLessEqual({each[:4] for each in outcomes}, {"acce", "2035"})
        return [address for address, outcome in zip(self.ADDRESSES, outcomes) if outcome == "accepted"]

    def test_rqmname_checks_the_queue_or_the_queue_manager(self):
        (self.directory / "qm.ini").write_text("Security:\n   ClusterQueueAccessControl=RQMName\n")
        self.assertIn("ClusterQueueAccessControl=RQMName", self.ok("tpmon apply"))
        self.ok("tpmon setmqaut -t queue -n SYSTEM.CLUSTER.TRANSMIT.QUEUE -g group1 -g group2 +put")
        self.assertEqual((self.allowed("user1"), self.allowed("user2")), (["CLQ01"], ["Q@QM2"]))
        self.arrive(["user1"], "CLQ01")
        self.arrive(["user2"])
        with self.refuses(2035):
            self.connect("USERS", "user1").sender("Q@QM2")
        self.logs("lacks \\+put on rqmname QM2: user 'user1'")

    def test_check_reads_qm_ini_too(self):
        (self.directory / "qm.ini").write_text("Security:\n  ClusterQueueAccessControl=Both\n")
        self.fails("tpmon check", "qm.ini:2")

    def test_xmitq_checks_only_the_cluster_transmission_queue(self):
        self.assertEqual((self.allowed("user1"), self.allowed("user2")), ([], []))
        self.ok("tpmon setmqaut -t queue -n SYSTEM.CLUSTER.TRANSMIT.QUEUE -g group1 +put")
        self.assertEqual((self.allowed("user1"), self.allowed("user2")), (self.ADDRESSES, []))

    def test_database_roles_follow_the_same_rules_and_yaml_can_set_them(self):
        put = 'psql -Xq -v ON_ERROR_STOP=1 "$TPMON_DATABASE&user=guest" -c "SELECT dbq.put(\'{}\', \'x\')"'.format
        self.ok("tpmon setmqaut -t queue -n CLQ01 -p guest +put")
        self.fails(put("CLQ01"), "lacks +put on queue SYSTEM.CLUSTER.TRANSMIT.QUEUE")
        self.ok("echo 'cluster_queue_access_control: RQMName' >>tpmon.yaml; tpmon apply")
        self.ok(put("CLQ01"))
        self.fails(put("Q@QM2"), "setmqaut -t rqmname -n QM2 -p guest +put")

    def test_a_remote_queue_or_a_transmission_queue_guards_what_is_not_in_a_cluster(self):
        self.join(start=False)
        self.ADDRESSES = ["R", "Q@QM2"]
        self.ok("tpmon setmqaut -t queue -n R -g group1 +put; tpmon setmqaut -t queue -n QM2 -g group2 +put")
        self.assertEqual((self.allowed("user1"), self.allowed("user2")), (["R"], ["Q@QM2"]))
