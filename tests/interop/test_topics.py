"""Publish and subscribe through queues, and the commands' --url."""

import json
import re
import signal

from proton import Message, symbol
from proton.reactor import DurableSubscription, LinkOption

from support import HERE, bodies, eventually, free_port, numbers
from topics import Subscriber, Topics


class Capability(LinkOption):
    def __init__(self, name):
        self.name = name

    def apply(self, link):
        (link.source if link.is_receiver else link.target).capabilities.put_object(symbol(self.name))


class Tree(Topics):
    def test_wildcards_are_whole_levels_and_a_hash_may_stand_anywhere(self):
        table = [line.split() for line in (HERE / "filters.txt").read_text().splitlines()[1:]]
        for number, each in enumerate(sorted({row[0] for row in table})):
            self.mqsc(f"DEFINE SUB(S{number}) TOPICSTR('{each}') DEST(Q)")
        for wanted, topic, verdict in table:
            fits = self.sql(f"SELECT count(*) FROM dbq_store.subscriptions_to('/{topic}') WHERE filter = '{wanted}'")
            self.assertEqual(fits, "1" if verdict == "yes" else "0", (wanted, topic))

    def test_a_topic_inherits_from_the_nearest_object_that_says(self):
        self.mqsc(
            """DEFINE TOPIC(A) TOPICSTR('a') PUB(DISABLED) DURSUB(NO) USEDLQ(NO)
               DEFINE TOPIC(C) TOPICSTR('a/b/c') PUB(ENABLED) SUB(DISABLED)"""
        )
        status = self.display("DISPLAY TPSTATUS('a/b/c/d')")[0]
        self.assertEqual([status[key] for key in ["PUB", "SUB", "DURSUB", "USEDLQ", "MCAST"]], ["ENABLED", "DISABLED", "NO", "NO", "DISABLED"])
        self.assertEqual([(each["TOPICSTR"], each["ADMIN"]) for each in self.display("DIS TPS('#')")], [("a", "A"), ("a/b/c", "C")])
        self.assertEqual((self.publish("a/b/c/d"), self.publish("ab")), ("0", "0"))
        self.assertEqual(self.shell("tpmon pub a/b", "x").returncode, 75)
        self.fails("tpmon runmqsc", "2436", "DEFINE SUB(S) TOPICOBJ(A) DEST(Q)")
        with self.refuses(2503):
            self.connect().receiver("topic://a/b/c/#")
        with self.refuses(2051):
            self.connect().sender("topic://a")

    def test_unsound_objects_and_topic_strings_are_refused(self):
        self.mqsc("DEFINE TOPIC(A) TOPICSTR('a')\nDEFINE SUB(S) TOPICOBJ(A) TOPICSTR('+') DEST(Q)")
        for command, text in [
            ("DEFINE TOPIC(B)", "needs a TOPICSTR"),
            ("DEFINE TOPIC(B) TOPICSTR('a')", "topic A has that topic string already"),
            ("ALTER TOPIC(A) TOPICSTR('b')", "cannot change"),
            ("ALTER TOPIC(SYSTEM.BASE.TOPIC) TOPICSTR('b')", "takes no TOPICSTR"),
            ("DELETE TOPIC(A)", "is the TOPICOBJ of subscription S"),
            ("DEFINE SUB(T) TOPICSTR('a')", "needs DEST"),
            ("DEFINE SUB(T) DEST(Q)", "the topic string is empty"),
            ("DEFINE SUB(T) TOPICOBJ(NONE) DEST(Q)", "Topic NONE not found"),
            ("DEFINE SUB(T) TOPICSTR('a') DEST(NONE)", "queue NONE does not exist"),
            ("DEFINE SUB(T) TOPICSTR('a') DEST(SYSTEM.ADMIN.COMMAND.QUEUE)", "cannot take publications"),
            ("DEFINE SUB(T) TOPICSTR('a') DEST(Q) SELECTOR('n >')", "selector"),
            ("ALTER SUB(S) TOPICSTR('other')", "cannot change"),
        ]:
            self.fails("tpmon runmqsc", text, command)
        for topic, text in [("", "is empty"), ("x" * 10241, "10240 bytes"), ("/" * 100, "100 levels"), ("a\nDELETE QL(Q)", "control character")]:
            self.fails(f"tpmon pub '{topic}'", text, "x")
            with self.refuses(2425):
                self.connect().receiver(f"topic://{topic}")
        self.assertEqual(self.publish("a/it's; \"é\" %s"), "1")
        self.assertEqual(json.loads(self.ok("tpmon get -q Q --json"))[0]["topic"], "a/it's; \"é\" %s")

    def test_a_grant_on_any_object_above_counts_for_clients_and_roles(self):
        self.mqsc(
            """DELETE AUTHREC OBJTYPE(TOPIC) PROFILE(SYSTEM.BASE.TOPIC) PRINCIPAL('app')
               DEFINE TOPIC(A) TOPICSTR('a')
               DEFINE TOPIC(B) TOPICSTR('a/b')
               SET AUTHREC OBJTYPE(TOPIC) PROFILE(A) PRINCIPAL('app', 'guest') AUTHADD(PUB)
               SET AUTHREC OBJTYPE(TOPIC) PROFILE(B) PRINCIPAL('app') AUTHADD(SUB)"""
        )
        connection = self.connect()
        receiver = connection.receiver("topic://a/b/#")
        for address in ["topic://a/#", "topic://#", "topic://a/+/c"]:
            with self.refuses(2035):
                connection.receiver(address)
        self.logs(r"AMQ8077: app is not authorized: it lacks \+sub on topic A")
        outcomes = connection.send(None, Message("1", address="topic://a/b/c"), Message("2", address="topic://z"), Message("3", address="multicast://z"))
        self.assertEqual([each[:4] for each in outcomes], ["acce", "2035", "2035"])
        as_guest = 'psql -XAtq -v ON_ERROR_STOP=1 "$TPMON_DATABASE&user=guest"'
        self.assertEqual(self.ok(as_guest, "SELECT dbq.publish('a/b', '2')"), "1")
        self.fails(as_guest, "lacks +pub on topic SYSTEM.BASE.TOPIC", "SELECT dbq.publish('z', 'x')")
        self.fails(as_guest, "reply-to queue Q", "SELECT dbq.publish('a', 'x', reply_to => 'Q')")
        self.assertEqual([(each.body, each.user_id) for each in connection.drain(receiver)], [("1", b"app"), ("2", b"guest")])
        self.mqsc("SET AUTHREC OBJTYPE(TOPIC) PROFILE(B) PRINCIPAL('app') AUTHRMV(SUB)")
        with self.refuses(2035):
            receiver.receive()
        eventually(lambda: self.subscriptions() == [])

    def test_a_dump_makes_the_same_tree_and_subscriptions_elsewhere(self):
        self.mqsc(
            """DEFINE COMMINFO(MC) GRPADDR('239.1.1.1') MCPROP(USER)
               DEFINE TOPIC(Z) TOPICSTR('a') COMMINFO(MC)
               DEFINE TOPIC(M) TOPICSTR('a/b') MCAST(ENABLED)
               DEFINE TOPIC(A) TOPICSTR('a/b/c') COMMINFO(MC)
               DEFINE SUB(PROVIDED) TOPICOBJ(Z) TOPICSTR('#') DEST(Q)
               DEFINE SUB('it''s managed') TOPICSTR('a/+') DESTCLAS(MANAGED)"""
        )
        self.subscribe("a/b", "--durable mine -n 0").wait()
        self.mqsc("ALTER TOPIC(Z) SUB(DISABLED) DURSUB(NO)")
        other = self.another("QM1")
        self.halt(self)
        other.mqsc(dump := self.ok("tpmon dump"))
        self.assertEqual(other.ok("tpmon dump"), dump)
        self.mqsc(dump)
        self.assertEqual(self.ok("tpmon dump"), dump)
        self.assertEqual(other.sql("SELECT dbq.publish('a/b', 'x')"), "3")


class Publishing(Topics):
    def setUp(self):
        super().setUp()
        self.mqsc("DEFINE SUB(ALL) TOPICSTR('#') DEST(Q)")

    def test_every_way_in_reaches_each_subscription_once_and_only_at_the_commit(self):
        self.mqsc("DEFINE SUB(KEPT) TOPICSTR('t') DESTCLAS(MANAGED)")
        self.sql("BEGIN; SELECT dbq.publish('t', 'undone'); ROLLBACK")
        self.assertEqual(self.sql("SELECT dbq.publish('t', 'sql', dedup => 'd') FROM generate_series(1, 2)"), "2")
        self.ok("tpmon pub t", "command")
        self.pub("t", ["url"])
        connection = self.connect()
        connection.send("topic://t", "client")
        connection.sender("t", options=Capability("topic")).send(Message("jms"))
        self.sql("CREATE OR REPLACE FUNCTION shout(m dbq.message) RETURNS text LANGUAGE sql AS $$ SELECT dbq.publish('t', m.body)::text $$")
        self.ok("tpmon put -q UPPER", "service")
        eventually(lambda: self.depth() == 6)
        for queue in ["Q", self.display("DISPLAY SUB(KEPT)")[0]["DEST"]]:
            self.assertEqual(self.bodies_on(queue), ["sql", "command", "url", "client", "jms", "service"])
        self.assertEqual([each["NUMPUBS"] for each in self.display("DISPLAY TPSTATUS('t') TYPE(PUB)")], [1])

    def test_a_subscription_drives_a_service_a_group_or_another_queue_manager(self):
        far = self.another("QM2")
        far.mqsc("DEFINE CHANNEL(C) CHLTYPE(RCVR) MCAUSER('app')")
        self.mqsc(
            f"""DEFINE QLOCAL(QM2) USAGE(XMITQ)
                DEFINE CHANNEL(C) CHLTYPE(SDR) XMITQ(QM2) CONNAME('127.0.0.1({far.port})')
                START CHANNEL(C)
                DEFINE SUB(FAR) TOPICSTR('t/+') DEST(Q) DESTQMGR(QM2)
                DEFINE SUB(SERVED) TOPICSTR('t/+') DEST(UPPER)
                DEFINE SUB(KEYED) TOPICSTR('t/+') DEST(SPREAD)"""
        )
        self.ok("tpmon pub t/1 --key-field k", "\n".join(json.dumps({"k": n % 9}) for n in range(90)))
        eventually(lambda: self.sql("SELECT count(*), min(topic) FROM seen") == "90|t/1")
        eventually(lambda: far.depth() == 90)
        self.assertEqual(far.sql("SELECT topic FROM dbq.get('Q')"), "t/1")
        self.assertEqual(
            self.sql(
                "SELECT count(*) FROM dbq_store.message, dbq_store.queue_group"
                " WHERE name = 'SPREAD' AND queue_id = dbq_store.member_for_key(members, key)"
            ),
            "90",
        )

    def test_usedlq_decides_what_a_refusal_does(self):
        self.mqsc(
            """DEFINE QLOCAL(SMALL) MAXDEPTH(1)
               DEFINE QLOCAL(DLQ)
               DEFINE TOPIC(STRICT) TOPICSTR('strict') USEDLQ(NO)
               DEFINE TOPIC(LAX) TOPICSTR('strict/lax') USEDLQ(YES)
               DEFINE SUB(S) TOPICSTR('strict/#') DEST(SMALL)"""
        )
        self.assertEqual(self.publish("strict", "1"), "2")
        self.fails("tpmon pub strict/lax --wait 0", "subscription S: queue SMALL is full: it may hold 1 messages, and the queue manager has no DEADQ", "x")
        self.mqsc("ALTER QMGR DEADQ(DLQ)")
        self.assertRegex(self.connect().send("topic://strict/below", "x")[0], r"^2053 .*\(2502\).*USEDLQ\(NO\)")
        self.assertIn("is full", self.display("DISPLAY SBSTATUS(S)")[0]["REASON"])
        self.assertEqual(self.publish("strict/lax/below", "2"), "1")
        self.assertEqual((self.bodies_on(), self.bodies_on("DLQ")), (["1", "2"], ["2"]))
        self.ok("tpmon get -q SMALL; tpmon dead replay --all")
        self.assertEqual(self.sql("SELECT topic FROM dbq.get('SMALL')"), "strict/lax/below")

    def test_a_subscriber_that_is_not_durable_never_holds_up_a_publisher(self):
        self.mqsc("DEFINE QMODEL(TINY) MAXDEPTH(2)\nDEFINE TOPIC(T) TOPICSTR('t') MNDURMDL(TINY)")
        connection = self.connect()
        receiver = connection.receiver("topic://t")
        self.ok("seq 5 | tpmon pub t --atomic")
        self.assertEqual((bodies(connection.drain(receiver)), self.depth()), (["1", "2"], 5))

    def test_a_publication_is_never_a_command(self):
        self.mqsc("DEFINE QALIAS(A) TARGET(Q)\nALTER SUB(ALL) DEST(A)\nALTER QALIAS(A) TARGET(SYSTEM.ADMIN.COMMAND.QUEUE)")
        self.fails("tpmon pub t --reply-to Q", "takes no publications", "DELETE QLOCAL(Q)")


class Subscribing(Topics):
    def test_one_that_is_not_durable_ends_with_its_link_or_its_process(self):
        connection = self.connect()
        receiver = connection.receiver("t/+", options=Capability("topic"))
        local, killed = Subscriber(self, "'t/#'"), Subscriber(self, "'t/#'")
        connection.send("topic://t/1", Message({"n": 1}, subject="s"))
        message = receiver.receive()
        self.assertEqual((message.body, message.subject, message.address), ({"n": 1}, "s", "topic://t/1"))
        self.assertEqual(local.until('{"n":1}'), ['{"n":1}'])
        self.assertEqual([each["ACTCONN"] for each in self.subscriptions()].count("127.0.0.1"), 1)
        self.assertEqual(len(self.display("DISPLAY TPSTATUS('t/1') TYPE(SUB)")), 3)
        receiver.close()
        self.assertEqual(local.interrupt(), 0)
        killed.process.send_signal(signal.SIGKILL)
        eventually(lambda: self.publish("t/1") == "0")
        eventually(lambda: self.sql("SELECT count(*) FROM dbq_store.message") == "0")

    def durable(self, topic="t", **options):
        connection = self.connect(**options)
        return connection, connection.create_receiver(f"topic://{topic}", name="s", options=[DurableSubscription(), Capability("global")])

    def test_a_durable_one_outlasts_its_connection_and_the_monitor_until_it_is_unsubscribed(self):
        connection = self.connect()
        connection.create_receiver("topic://t", name="s", options=DurableSubscription())
        self.assertEqual(self.subscriptions()[0]["SUB"], f"{connection.conn.container}:s")
        self.durable()[0].close()
        self.halt(self)
        self.ok("seq 3 | tpmon pub t")
        self.start_monitor()
        with self.refuses(2432):
            self.durable("other")
        connection, receiver = self.durable()
        self.assertEqual(bodies(connection.drain(receiver)), numbers(1, 3))
        receiver.close()
        self.assertEqual([each["CURDEPTH"] for each in self.subscriptions() if each["SUB"] == "s"], [3])
        self.ok(f"tpmon sub t --durable s --unsubscribe {self.url}")
        self.assertEqual([each["CURDEPTH"] for each in self.subscriptions()], [3])
        self.assertIn("unsubscribe s, discarding 3", self.ok("tpmon audit"))

    def test_another_user_needs_resume_and_cannot_end_it(self):
        self.mqsc("DEFINE SUB('s') TOPICSTR('t') DESTCLAS(MANAGED)")
        self.publish("t")
        with self.refuses(2035):
            self.durable()
        self.ok("tpmon setmqaut -t topic -n SYSTEM.BASE.TOPIC -p app +resume")
        self.fails(f"tpmon sub t --durable s --unsubscribe {self.url}", "app did not make subscription s")
        connection, _ = self.durable()
        self.ok("tpmon setmqaut -t topic -n SYSTEM.BASE.TOPIC -p app -resume")
        with self.refuses(2035):
            connection.await_end()
        queue = self.subscriptions()[0]["DEST"]
        self.fails("tpmon runmqsc", "is the DEST of subscription s", f"DELETE QLOCAL({queue}) PURGE")
        self.fails("tpmon runmqsc", "Add PURGE", "DELETE SUB('s')")
        self.assertIn("messages discarded: 1", self.mqsc("DELETE SUB('s') PURGE"))
        self.assertEqual((self.publish("t"), self.display(f"DISPLAY QLOCAL({queue})")), ("0", []))

    def test_subscribing_and_leaving_again_and_again_keeps_one_queue(self):
        for body in "abc":
            self.ok(f"tpmon sub t --durable d -n 0 {self.url}; printf '{body}\\nleft' | tpmon pub t")
            self.assertEqual(self.ok(f"tpmon sub t --durable d -n 1 {self.url} 2>/dev/null"), body)
            self.ok(f"tpmon sub t --durable d --unsubscribe {self.url}")
        self.assertEqual(self.sql("SELECT count(*) FROM dbq_store.queue WHERE name LIKE 'SYSTEM.MANAGED.%'"), "1")

    def test_the_command_resumes_a_durable_one_either_way_and_repeats_nothing(self):
        sub = "tpmon sub t --durable d 2>/dev/null"
        self.ok(f"{sub} {self.url} -n 0; seq 900 | tpmon pub t")
        self.assertEqual(self.ok(f"{sub} {self.url} -n 300").split(), numbers(1, 300))
        self.assertEqual(self.ok(f"{sub} -n 2").split(), numbers(301, 302))
        self.assertEqual([each["attempt"] for each in json.loads(self.ok(f"{sub} {self.url} --wait 0 --json"))], [1] * 598)
        self.ok(f"{sub} {self.url} --unsubscribe")
        self.assertEqual(self.subscriptions(), [])

    def test_after_a_reconnect_only_one_that_is_not_durable_reports_a_loss(self):
        passing, durable = self.subscribe("t"), self.subscribe("t", "--durable d")
        self.halt(self)
        self.publish("t", "meanwhile")
        self.start_monitor()
        eventually(lambda: len(self.subscriptions()) == 2)
        self.publish("t", "after")
        self.assertEqual((passing.until("after"), durable.until("after")), (["after"], ["meanwhile", "after"]))
        passing.says("the connection was lost")
        self.assertEqual((passing.interrupt(), durable.interrupt()), (1, 0))


class Commands(Topics):
    def test_put_and_get_keep_order_fields_and_bytes(self):
        self.mqsc("ALTER QLOCAL(Q) MAXDEPTH(99999)")
        self.assertIn("Put 12000 messages", self.ok(f"seq 12000 | tpmon put -q Q {self.url}"))
        self.assertEqual(self.ok(f"tpmon get -q Q -n 700 {self.url}").split(), numbers(1, 700))
        self.assertEqual(self.ok(f"tpmon get -q Q {self.url}").split(), numbers(701, 12000))
        self.ok(f"printf '\\0\\377' | tpmon put -q Q --whole --key k --dedup d --reply-to Q --correlation-id c {self.url}")
        got = json.loads(self.ok(f"tpmon get -q Q --json {self.url}"))[0]
        self.assertEqual([got[key] for key in ["body_base64", "key", "dedup", "reply_to", "correlation_id", "sender"]], ["AP8=", "k", "d", "Q", "c", "app"])
        self.ok("tpmon put -q Q", "kept")
        self.assertNotEqual(self.shell(f"tpmon get -q Q {self.url} >/dev/full").returncode, 0)
        self.assertEqual(self.bodies_on(), ["kept"])

    def test_a_full_queue_or_a_small_maxumsgs_keeps_the_order_and_says_where_to_go_on(self):
        self.mqsc("ALTER QLOCAL(Q) MAXDEPTH(30)\nALTER QMGR MAXUMSGS(10)")
        self.fails(f"seq 20 | tpmon put -q Q --atomic {self.url}", "2024")
        done = self.shell(f"seq 50 | tpmon put -q Q --wait 0 {self.url}")
        self.assertEqual((done.returncode, self.bodies_on()), (3, numbers(1, 30)))
        self.assertRegex(done.stdout, r"(?s)2053 MQRC_Q_FULL.*--skip 30\.")

    def test_a_put_that_loses_its_monitor_goes_on_and_repeats_nothing(self):
        gate = self.session("BEGIN; LOCK dbq_store.message IN SHARE MODE")
        put = self.spawn("bash", "-c", f"seq 1000 >lines; tpmon put -q Q lines {self.url} >/dev/null")
        eventually(lambda: self.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%put_sent%'") == "1")
        self.kill_gateway()
        gate.communicate("COMMIT")
        self.assertEqual((put.wait(), self.bodies_on()), (0, numbers(1, 1000)))

    def test_a_password_a_list_of_hosts_and_tls(self):
        self.add_user("ann")
        self.ok("mkdir keys tls; tpmon setmqaut -t qmgr -p ann +connect; tpmon setmqaut -t q -n Q -p ann +put")
        self.issue("keys/ca", "/CN=Test CA", issuer=None)
        self.issue("tls/tls", "/CN=localhost")
        self.mqsc("DEFINE CHANNEL(PW) CHLTYPE(SVRCONN)\nDEFINE CHANNEL(TLS) CHLTYPE(SVRCONN) SSLCIPH(ANY_TLS13) SSLCAUTH(OPTIONAL)\nREFRESH SECURITY")
        put = "tpmon put -q Q --url "
        self.ok(f"{put} amqp://ann:ann%2Dsecret@127.0.0.1:{free_port()},localhost:{self.port}/PW", "1")
        self.fails(f"{put} amqp://ann:wrong@localhost:{self.port}/PW", "2035", "x")
        self.assertEqual(self.shell(f"{put} amqp://ann:wrong@localhost:{self.port},127.0.0.1:{free_port()}/PW", "x").returncode, 1)
        secure = f"TPMON_PASSWORD=ann-secret {put} amqps://ann@localhost:{self.port}/TLS"
        self.fails(secure, "the other end's certificate", "x")
        (self.directory / "mqclient.ini").write_text("SSL:\n  SSLKeyRepository=keys\n")
        self.ok(secure, "2")
        self.fails(secure.replace("localhost", "127.0.0.1"), "IP address mismatch", "x")
        self.assertEqual(self.sql("SELECT sender, count(*) FROM dbq_store.message GROUP BY 1"), "ann|2")

    def test_what_cannot_work_is_refused_with_its_status(self):
        for flags, status, text in [
            (f"-q Q --url amqp://127.0.0.1:{free_port()}/APP", 75, "2538"),
            (f"-q Q --url amqp://127.0.0.1:{self.port}/NONE", 1, "2540"),
            (f"-q NONE {self.url}", 1, "2085"),
            ("-q Q --url http://user:secret@host/", 2, "the URL is not amqp"),
            (f"-q Q --job j {self.url}", 2, "--job"),
            (f"-d SPREAD {self.url}", 2, "needs a key"),
        ]:
            done = self.shell(f"tpmon put {flags}", "x\ny")
            self.assertEqual(done.returncode, status, done.stdout)
            self.assertIn(text, done.stdout)
            self.assertNotIn("secret", done.stdout)


class Manual(Topics):
    def test_the_first_example_works_as_printed(self):
        example = re.search("```sh\n(.*?)```", (HERE / "../../docs/topics.md").read_text(), re.DOTALL)[1]
        self.assertTrue(self.ok(example.replace("HELLO", "UPPER")).endswith("\norder 17"))
        eventually(lambda: self.sql("SELECT topic FROM seen") == "orders/eu")
