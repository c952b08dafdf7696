"""Channel authentication, passwords and authority, over real connections. Each is also put to RUNCHECK."""

import json
import os
import re
import socket

from proton import Message

from support import HERE, Manager, eventually, free_port, read_to_end


class Admission(Manager):
    def setUp(self):
        super().setUp()
        self.mqsc(
            """DEFINE CHANNEL(SVR.TEST1) CHLTYPE(SVRCONN)
                     ALTER QMGR CHLEV(EXCEPTION)
                     SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('CLNT1', 'CLNT2', 'MAPUSR', 'a', 'b', 'c', 'd', 'e') AUTHADD(CONNECT)"""
        )
        self.add_user("CLNT1")

    def expect(self, expected, user="CLNT1", source="127.0.0.1", channel="SVR.TEST1"):
        self.assertEqual(self.user_of(channel, user, source=source), expected)
        said = self.mqsc(f"DISPLAY CHLAUTH('{channel}') MATCH(RUNCHECK) ADDRESS('{source}') CLNTUSER('{user or ' '}')")
        refused = re.search(r"would be refused with (\d+)", said)
        self.assertEqual(
            int(refused[1]) if refused else re.search(r"using MCAUSER\('(.*)'\)", said)[1],
            2538 if expected == "cut off" else expected,
        )
        return said

    def events(self, count):
        eventually(lambda: self.depth("SYSTEM.ADMIN.CHANNEL.EVENT") >= count)
        events = [json.loads(line) for line in self.ok("tpmon get -q SYSTEM.ADMIN.CHANNEL.EVENT").splitlines()]
        return [
            (each["ReasonCode"], each["ReasonQualifier"].removeprefix("MQRQ_CHANNEL_BLOCKED_"), each["ConnectionName"])
            for each in events
        ]


class Records(Admission):
    def test_the_default_records_shut_system_channels_and_keep_out_administrators(self):
        self.add_user("root", "mqm")
        self.mqsc("DEFINE CHANNEL(SYSTEM.ADMIN.SVRCONN) CHLTYPE(SVRCONN)")
        self.expect("CLNT1")
        self.expect(2035, channel="SYSTEM.DEF.SVRCONN")
        self.expect("CLNT1", channel="SYSTEM.ADMIN.SVRCONN")
        self.assertIn("*MQADMIN", self.expect(2035, "root"))
        self.logs(r"AMQ9776.*MCAUSER\('root'\) is in group mqm")
        self.mqsc("SET CHLAUTH(SVR.TEST1) TYPE(BLOCKUSER) USERLIST('nobody')")
        self.expect("root", "root")
        self.mqsc("ALTER QMGR CHLAUTH(DISABLED)")
        self.expect("root", "root", channel="SYSTEM.DEF.SVRCONN")

    def test_blockaddr_hangs_up_before_a_byte_is_sent(self):
        self.mqsc("set chlauth(*) type(BLOCKADDR) addrlist(127.123.123.123, '127.9.1-5.*')")
        with socket.create_connection(("127.0.0.1", self.port), source_address=("127.123.123.123", 0)) as silent:
            self.assertEqual(read_to_end(silent), b"")
        self.logs(r"ADDRESS\('127.123.123.123'\) with 2538: step BLOCKADDR refuses \(AMQ9782\)")
        self.assertIn("TYPE(BLOCKADDR)", self.expect("cut off", source="127.9.5.1"))
        self.expect("CLNT1", source="127.9.6.1")
        self.assertEqual(self.events(2), [(2577, "ADDRESS", "127.123.123.123"), (2577, "ADDRESS", "127.9.5.1")])

    def test_an_address_or_a_user_can_be_given_no_access(self):
        self.add_user("CLNT2")
        self.mqsc(
            """set chlauth(*) type(ADDRESSMAP) address(127.0.0.7) USERSRC(NOACCESS)
                     set chlauth(SVR.TEST1) type(USERMAP) clntuser('CLNT2') USERSRC(NOACCESS)"""
        )
        self.expect(2035, source="127.0.0.7")
        self.expect(2035, "CLNT2")
        self.expect("CLNT1")
        self.logs(
            r"CHANNEL\('SVR.TEST1'\) ADDRESS\('127.0.0.1'\) CLNTUSER\('CLNT2'\) with 2035: step mapping refuses \(AMQ9777\).*"
            r"CHLAUTH\('SVR.TEST1'\) TYPE\(USERMAP\) CLNTUSER\('CLNT2'\) USERSRC\(NOACCESS\)"
        )
        self.assertEqual(self.events(2), [(2577, "NOACCESS", "127.0.0.7"), (2577, "NOACCESS", "127.0.0.1")])

    def test_blockuser_covers_the_mapped_name_too(self):
        self.mqsc("set chlauth(SVR.TEST1) type(BLOCKUSER) userlist('CLNT1', 'CLNT2')")
        self.expect(2035)
        self.mqsc(
            """SET CHLAUTH(SVR.TEST1) TYPE(ADDRESSMAP) ADDRESS(127.0.0.2) MCAUSER('CLNT2')
                     SET CHLAUTH(SVR.TEST1) TYPE(ADDRESSMAP) ADDRESS(127.0.0.3) MCAUSER('a')"""
        )
        self.expect(2035, None, "127.0.0.2")
        self.expect("a", source="127.0.0.3")
        self.assertEqual(self.events(2), [(2577, "USERID", "127.0.0.1"), (2577, "USERID", "127.0.0.2")])

    def test_an_address_or_a_user_can_be_mapped(self):
        self.mqsc(
            """set chlauth(SVR.TEST1) type(USERMAP) CLNTUSER('CLNT1') USERSRC(MAP) MCAUSER('MAPUSR')
                     set chlauth(SVR.TEST1) type(QMGRMAP) QMNAME(*) USERSRC(NOACCESS)"""
        )
        self.expect("MAPUSR")
        self.expect(2035, None)
        self.mqsc("set chlauth(SVR.TEST1) type(ADDRESSMAP) address('127.123.123.*') USERSRC(MAP) MCAUSER('MAPUSR')")
        self.expect("MAPUSR", None, "127.123.123.9")

    def test_a_back_stop_lets_in_only_what_is_allowed(self):
        allow = "set chlauth(SVR.TEST1) type(ADDRESSMAP) ADDRESS('127.123.123.*') USERSRC(MAP) MCAUSER('MAPUSR')"
        self.mqsc(f"set chlauth(*) type(ADDRESSMAP) ADDRESS(*) USERSRC(NOACCESS)\n{allow}")
        self.expect(2035)
        self.expect("MAPUSR", source="127.123.123.1")
        self.mqsc(
            "set chlauth(*) type(ADDRESSMAP) ADDRESS(*) ACTION(REMOVE)\nalter chl(SVR.TEST1) chltype(SVRCONN) MCAUSER('NOAUTH')"
        )
        self.assertIn("lacks +connect", self.expect(2035))
        self.logs(r"step authority refuses.*user 'NOAUTH'.*no authority record matches")
        self.expect("MAPUSR", source="127.123.123.1")

    def test_the_channel_profile_counts_first_then_the_type_then_the_address(self):
        for user, record in (
            ("a", "CHLAUTH(*) TYPE(USERMAP) CLNTUSER('CLNT1')"),
            ("b", "CHLAUTH(SVR.*) TYPE(ADDRESSMAP) ADDRESS(127.*)"),
            ("c", "CHLAUTH(SVR.*) TYPE(ADDRESSMAP) ADDRESS('127.0.0.1-9')"),
            ("d", "CHLAUTH(SVR.*) TYPE(USERMAP) CLNTUSER('CLNT1')"),
            ("e", "CHLAUTH(SVR.TEST1) TYPE(ADDRESSMAP) ADDRESS(127.0.0.1)"),
        ):
            self.mqsc(f"SET {record} MCAUSER('{user}')")
            self.expect(user)
        self.expect("d", source="127.0.0.2")

    def test_warn_lets_the_connection_in_and_raises_the_event(self):
        self.mqsc(
            """SET CHLAUTH(*) TYPE(BLOCKADDR) ADDRLIST(127.0.0.2) WARN(YES)
                     SET CHLAUTH(SVR.TEST1) TYPE(ADDRESSMAP) ADDRESS(127.0.0.2) USERSRC(NOACCESS) WARN(YES)
                     SET CHLAUTH(SVR.*) TYPE(ADDRESSMAP) ADDRESS(*) MCAUSER('a')
                     SET CHLAUTH(SVR.TEST1) TYPE(BLOCKUSER) USERLIST('a') WARN(YES)"""
        )
        self.expect("a", source="127.0.0.2")
        self.assertEqual(self.events(3), [(2578, each, "127.0.0.2") for each in ("ADDRESS", "NOACCESS", "USERID")])

    def test_events_can_be_off_and_a_full_event_queue_holds_nothing_up(self):
        self.mqsc("ALTER QMGR CHLEV(DISABLED)")
        self.expect(2035, channel="SYSTEM.DEF.SVRCONN")
        self.mqsc("ALTER QMGR CHLEV(ENABLED)\nALTER QLOCAL(SYSTEM.ADMIN.CHANNEL.EVENT) MAXDEPTH(1)")
        for source in ("127.0.0.2", "127.0.0.3"):
            self.expect(2035, source=source, channel="SYSTEM.DEF.SVRCONN")
        self.expect("CLNT1")
        self.assertEqual(self.events(1), [(2577, "NOACCESS", "127.0.0.2")])

    def test_ipv6_patterns_and_a_listeners_address(self):
        self.mqsc("SET CHLAUTH(SVR.TEST1) TYPE(ADDRESSMAP) ADDRESS('0:*:0-8') MCAUSER('a')")
        self.expect("CLNT1")
        listening = self.ok(f"ss -Hltn 'sport = {self.port}' | awk '{{print $4}}'").split()
        self.assertLessEqual(set(listening), {f"127.0.0.1:{self.port}", f"[::1]:{self.port}"})
        if f"[::1]:{self.port}" in listening:
            self.assertEqual(self.user_of("SVR.TEST1", host="[::1]"), "a")
        port = free_port()
        self.mqsc(f"DEFINE LISTENER(OTHER) TRPTYPE(TCP) IPADDR(127.0.0.5) PORT({port})\nSTART LISTENER(OTHER)")
        self.assertEqual(
            [self.user_of(port=port, host=host) for host in ("127.0.0.5", "127.0.0.1")], ["app", "cut off"]
        )


class Passwords(Admission):
    def test_a_name_counts_only_with_its_password(self):
        self.assertEqual(
            [self.user_of("SVR.TEST1", *login) for login in (["CLNT1"], ["CLNT1", "wrong"], ["a"], [])],
            ["CLNT1", 2035, 2035, 2035],
        )
        self.assertEqual(self.user_of("APP", "CLNT1", "wrong"), 2035)
        self.assertEqual(self.user_of("NO.SUCH"), 2540)
        self.assertNotIn("secret", self.monitor.log.read_text())
        self.mqsc("ALTER QMGR CONNAUTH(' ')")
        self.expect(2035)
        self.assertEqual(self.user_of("APP", "CLNT1", "wrong"), "app")

    def test_chckclnt_and_adoptctx(self):
        alter = "ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) AUTHTYPE(IDPWOS) "
        self.mqsc(
            "DEFINE CHANNEL(ADMIN) CHLTYPE(SVRCONN) MCAUSER('mqm')\nSET CHLAUTH(ADMIN) TYPE(BLOCKUSER) USERLIST('nobody')"
        )
        for setting, channel, without, given in (
            ("CHCKCLNT(REQDADM)", "ADMIN", 2035, "mqm"),
            ("CHCKCLNT(OPTIONAL)", "ADMIN", "mqm", "mqm"),
            ("CHCKCLNT(REQUIRED)", "APP", 2035, "app"),
            ("ADOPTCTX(YES)", "APP", 2035, "CLNT1"),
        ):
            self.mqsc(alter + setting)
            self.expect(without, None, channel=channel)
            self.expect(given, channel=channel)
        self.mqsc(
            alter
            + "CHCKCLNT(OPTIONAL)\nSET CHLAUTH(APP) TYPE(ADDRESSMAP) ADDRESS(*) USERSRC(CHANNEL) CHCKCLNT(REQUIRED)"
        )
        self.expect(2035, None, channel="APP")
        self.mqsc(alter + "CHCKCLNT(NONE)")
        self.assertIn("CONNAUTH checks none", self.expect(2035, channel="APP"))

    def test_a_new_password_and_a_removal_take_effect_at_once(self):
        client = self.connect("SVR.TEST1", "CLNT1")
        self.ok("tpmon user passwd CLNT1", "pass word\r\n")
        self.assertEqual([self.user_of("SVR.TEST1", "CLNT1", each) for each in (None, "pass word")], [2035, "CLNT1"])
        self.ok("tpmon user remove CLNT1")
        with self.refuses(2035):
            client.await_end()

    def test_a_forgotten_password_is_logged_as_empty(self):
        self.ok(f"! echo a | tpmon put -q Q --url amqp://CLNT1@127.0.0.1:{self.port}/SVR.TEST1")
        self.logs("an empty password for user 'CLNT1'")

    def test_guesses_made_side_by_side_are_not_all_looked_at(self):
        self.add_user("CLNT2")
        self.expect("CLNT2", "CLNT2")
        guesser = self.spawn("node", HERE / "rhea_guesses.cjs", str(self.port), "40")
        self.logs("a wrong password for user 'CLNT1'")
        self.expect("CLNT2", "CLNT2")
        self.expect("CLNT1", source="127.0.0.2")
        self.assertEqual(guesser.wait(), 0)
        self.logs("too many wrong passwords")
        self.assertLess(self.monitor.log.read_text().count("AMQ5534"), 12)

    def test_off_loopback_a_password_needs_tls(self):
        self.monitor.kill()
        self.mqsc("ALTER LISTENER(L) TRPTYPE(TCP) IPADDR('*')")
        as_user = "" if os.geteuid() == 0 else "--map-current-user --keep-caps"
        said = self.ok(
            f"""unshare --net {as_user} bash -e -c '
            ip link set lo up; ip address add 192.0.2.1/32 dev lo
            setpriv --pdeathsig KILL tpmon run 2>inside.log &
            until grep -qs TPM00001 inside.log; do kill -0 $!; sleep 0.01; done
            for host in 127.0.0.1 192.0.2.1; do /usr/bin/python3 -B {HERE}/plain_login.py $host {self.port}; done'"""
        )
        self.assertRegex(
            said, r"^offered admitted\nnot offered 2035 MQRC_NOT_AUTHORIZED: a password from another host needs TLS$"
        )


class Authority(Admission):
    def test_nothing_is_allowed_until_granted_and_a_revocation_reaches_open_links(self):
        self.ok("tpmon user groups CLNT1 --group payers")
        client = self.connect("SVR.TEST1", "CLNT1")
        for attempt in (
            lambda: client.send("Q", "x"),
            lambda: client.take_all("Q"),
            lambda: client.receiver(dynamic=True).receive(),
        ):
            with self.refuses(2035):
                attempt()
        self.logs(r"lacks \+put on queue Q: user 'CLNT1', in groups \{payers\}: no authority record matches")
        self.ok("tpmon setmqaut -t queue -n Q -g payers +put +get")
        sender, receiver = client.sender("Q"), client.receiver("Q")
        self.assertEqual(client.send("Q", "x"), ["accepted"])
        self.assertRegex(client.send("Q", Message("x", reply_to="UPPER"))[0], "^2035 .*reply-to queue UPPER")
        self.assertRegex(client.send(None, Message("x", address="UPPER"))[0], "^2035 ")
        self.ok("tpmon setmqaut -t queue -n Q -g payers -put")
        self.assertRegex(client.outcome(sender.link.send(Message("x"))), "^2035 ")
        self.ok("tpmon setmqaut -t queue -n Q -g payers -get")
        with self.refuses(2035):
            receiver.receive()
        self.assertEqual(self.depth(), 1)

    def test_a_group_and_an_alias_are_granted_by_their_own_names(self):
        self.mqsc(
            "DEFINE QALIAS(WAY.IN) TARGET(Q)\nSET AUTHREC OBJTYPE(QUEUE) PROFILE(WAY.*) PRINCIPAL('CLNT1') AUTHADD(PUT)"
        )
        self.ok("tpmon setmqaut -t q -n SPREAD -p CLNT1 +put")
        outcomes = self.connect("SVR.TEST1", "CLNT1").send(
            None, *[Message("x", address=each) for each in ("WAY.IN", "SPREAD", "Q", "SPREAD_1")]
        )
        self.assertEqual([each[:4] for each in outcomes], ["acce", "acce", "2035", "2035"])

    def test_stop_channel_and_the_instance_limits(self):
        self.mqsc("ALTER CHANNEL(APP) CHLTYPE(SVRCONN) MAXINST(2) MAXINSTC(1)")
        client = self.connect()
        self.assertEqual(self.user_of(), 2537)
        self.connect(source="127.0.0.2")
        self.assertEqual(self.user_of(source="127.0.0.3"), 2537)
        self.mqsc("STOP CHANNEL(APP)")
        with self.refuses(2537):
            client.await_end()
        self.assertEqual((self.user_of(), self.display("DISPLAY CHSTATUS(APP)")[0]["STATUS"]), (2537, "STOPPED"))
        self.mqsc("START CHANNEL(APP)")
        eventually(lambda: self.user_of() == "app")

    def test_a_listener_stops_starts_and_says_why_it_cannot(self):
        self.mqsc("STOP LISTENER(L)")
        self.assertEqual(self.user_of(), "cut off")
        with socket.create_server(("127.0.0.1", self.port)):
            self.assertRegex(
                self.shell("tpmon runmqsc", "START LISTENER(L)").stdout, "AMQ9218E.*Address already in use"
            )
        eventually(lambda: self.user_of() == "app")
        self.mqsc("STOP LISTENER(L)\nALTER LISTENER(L) TRPTYPE(TCP) CONTROL(QMGR)")
        self.ok("tpmon stop")
        self.monitor = self.start_monitor()
        self.assertEqual(self.user_of(), "app")
