"""The web console, call by call."""

import concurrent.futures
import json
import os
import socket
import ssl
import subprocess

from support import eventually
from web import Web


class Calls(Web):
    def test_nothing_works_without_a_login_or_from_another_site(self):
        token = self.log_in("ann", "mqm")
        stop = {"queue": "PAY"}
        for name in "queues", "queue", "dead", "audit", "rules", "stop", "nonsense":
            self.assertEqual(self.post("0" * 32, name, stop)[0], 401)
        for headers, status in (
            ({"Origin": "http://elsewhere.example"}, 403), ({"Origin": "null"}, 403), ({"Sec-Fetch-Site": "same-site"}, 403),
            ({"Content-Type": "text/plain"}, 415), ({"Authorization": "", "Cookie": f"token={token}"}, 401),
        ):
            self.assertEqual(self.post(token, "stop", stop, headers)[0], status, headers)
        self.assertEqual(self.fetch(self.console, "/api/stop?queue=PAY", headers={"Authorization": f"Bearer {token}"}).status, 405)
        self.assertEqual(self.call(token, "queue", **stop)["queue"]["reading"], "running")
        self.assertIn("frame-ancestors 'none'", self.fetch(self.console, "/").getheader("Content-Security-Policy"))

    def test_a_login_ends_with_logout_a_new_password_lost_authority_or_the_user(self):
        tokens = {}
        for user, ending in (
            ("a", lambda token: self.call(token, "logout")),
            ("b", lambda _: self.ok("tpmon user passwd b", "another-secret\n")),
            ("c", lambda _: self.ok("tpmon setmqaut -t qmgr -p c -connect")),
            ("d", lambda _: self.ok("tpmon user remove d")),
        ):
            token = self.log_in(user)
            self.call(token, "queues")
            ending(token)
            self.assertEqual(self.post(token, "queues")[0], 401, user)
            tokens[user] = token
        self.assertEqual(self.post("", "login", {"user": "c", "password": "c-secret"})[0], 403)
        self.ok("tpmon setmqaut -t qmgr -p c +connect")
        self.assertEqual(self.post(tokens["c"], "queues")[0], 401)

    def test_a_letter_for_another_queue_manager_is_for_administrators_and_names_no_series(self):
        self.mqsc("DEFINE QLOCAL(FAR) USAGE(XMITQ) PUT(ENABLED)")
        self.ok("tpmon stop --no-drain; echo x | tpmon put -q UPPER --reply-to APP.X@FAR; eedbqinhibit -q FAR")
        self.restart()
        letter = eventually(lambda: json.loads(self.ok("tpmon dead list --json")))[0]
        self.ok("eedbqinhibit -q FAR -s off; tpmon setmqaut -t queue -n 'APP.*' -p bob +all")
        token, chosen = self.log_in("bob"), {"queue": "APP.X@FAR", "id": letter["id"]}
        self.assertEqual([self.post(token, name, chosen)[0] for name in ("letter", "replay")], [403, 403])
        self.assertIn('tpmon_dead_letters{queue="(other)",reason="undeliverable_reply"} 1', self.fetch(self.metrics, "/metrics").text)
        self.assertEqual(self.call(self.log_in("ann", "mqm"), "replay", **chosen, why="x" * 100_000), {"replayed": 1})
        self.assertEqual(self.sql("SELECT max(length(why)) FROM dbq.audit"), "2003")

    def test_idle_connections_give_way_before_one_that_awaits_its_answer(self):
        token = self.log_in("ann", "mqm")
        holder = self.spawn("tpmon", "db", "psql", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
        holder.stdin.write("BEGIN; LOCK dbq_store.audit;\n")
        holder.stdin.flush()
        locks = "SELECT count(*) FROM pg_locks WHERE relation = 'dbq_store.audit'::regclass AND granted = "
        eventually(lambda: self.sql(locks + "true") == "1")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            answer = pool.submit(self.post, token, "audit")
            eventually(lambda: self.sql(locks + "false") == "1")
            idle = [self.enterContext(socket.create_connection(("127.0.0.1", self.console))) for _ in range(300)]
            self.assertEqual(idle[0].recv(1), b"")
            holder.communicate()
            self.assertEqual(answer.result()[0], 200)

    def test_held_keys_are_shown_and_changed_by_those_with_the_authority(self):
        self.ok("sed -i 's/queues: .PAY./&, ordering: key/' tpmon.yaml; sed -i 's/sql: pay/&, max_attempts: 1/' tpmon.yaml; tpmon apply; printf 'poison\\nlast\\n' | tpmon put -q PAY --key '<b>\"k'")
        eventually(lambda: self.sql("SELECT messages FROM dbq.held_keys") == "2")
        metrics = self.fetch(self.metrics, "/metrics").text
        self.assertIn('tpmon_queue_held_keys{queue="PAY",group="PAYMENTS"} 1', metrics)
        self.assertIn('tpmon_held_key_messages{queue="PAY",head_seq="1",held_by="rollback_limit"} 2', metrics)
        self.assertNotIn("<b>", metrics)
        token, chosen = self.log_in("bob"), {"queue": "PAY", "key": '<b>"k', "seq": 1}
        self.ok("tpmon setmqaut -t queue -n PAY -p bob +dsp")
        self.assertEqual(self.call(token, "queue", queue="PAY")["held"]["rows"], [])
        for name in "key_head", "hold_key", "release_key", "skip_key":
            self.assertEqual(self.post(token, name, chosen)[0], 403, name)
        self.ok("tpmon setmqaut -t queue -n PAY -p bob +chg")
        self.assertEqual(self.call(token, "queue", queue="PAY")["held"]["rows"][0]["key"], chosen["key"])
        self.assertEqual(self.post(token, "skip_key", chosen)[0], 403)
        self.assertEqual(self.post(token, "release_key", {**chosen, "body": "forged"})[0], 403)
        self.call(self.log_in("ann", "mqm"), "release_key", **chosen, body="mended")
        eventually(lambda: self.sql("SELECT body FROM paid ORDER BY n") == "mended,last")

    def test_each_call_needs_the_authority_of_its_command(self):
        self.poison()
        token = self.log_in("bob")
        self.assertEqual(self.call(token, "queues")["rows"], [])
        self.assertEqual(self.post(token, "queue", {"queue": "PAY"})[0], 404)

        def needs(rights, name, of="-t queue -n PAY", **arguments):
            for lacking in rights.split():
                self.ok(f"tpmon setmqaut {of} -p bob {rights} -{lacking[1:]}")
                self.assertEqual(self.post(token, name, arguments)[0], 403, f"{name} without {lacking}")
            self.ok(f"tpmon setmqaut {of} -p bob {rights}")
            answer = self.call(token, name, **arguments)
            self.ok(f"tpmon setmqaut {of} -p bob {rights.replace('+', '-')}")
            return answer

        needs("+chg +get", "skip", queue="PAY", seq=2)
        self.assertEqual(self.call(token, "dead")["count"], 0)
        self.ok("tpmon setmqaut -t queue -n PAY -p bob +dsp")
        self.assertEqual([each["queue"] for each in self.call(token, "queues")["rows"]], ["PAY"])
        self.assertIsNone(self.call(token, "queue", queue="PAY")["head"])
        letter = self.call(token, "dead")["rows"][0]["id"]
        self.assertFalse({"body", "key", "dedup", "properties"} & set(self.call(token, "letter", queue="PAY", id=letter)["letter"]))
        self.assertEqual(self.call(token, "dead", words=str(letter))["count"], 0)
        self.assertEqual(self.call(token, "search", words=str(letter))["found"], [])
        self.assertEqual(needs("+browse", "dead", queue="PAY", words=str(letter))["count"], 1)
        self.ok("tpmon setmqaut -t queue -n PAY -p bob +chg +put")
        self.assertEqual(self.post(token, "replay", {"queue": "PAY", "id": letter, "body": "forged"})[0], 403)
        self.assertEqual(needs("+chg +put", "replay", queue="PAY", id=letter), {"replayed": 1})
        self.append("tpmon.yaml", "schedules: {S: {every: 1000h, queue: PAY}}\n")
        self.ok("tpmon apply; eedbqskip -q PAY; echo x | tpmon put -q PAY --job day --results; echo y | tpmon put -q PAY --delay 1d")
        needs("+chg +get", "discard", queue="PAY", count=1)
        needs("+browse", "results", job="day")
        needs("+chg +get", "cancel_job", job="day")
        needs("+chg +get", "cancel_delayed", queue="PAY", id=needs("+browse", "delayed", queue="PAY")["rows"][0]["id"])
        for name in "run_schedule", "pause_schedule", "resume_schedule":
            needs("+chg +put", name, schedule="S")
        needs("+dsp", "job", job="day")
        self.assertEqual([self.call(token, name)["rows"] for name in ("jobs", "schedules", "delayed")], [[], [], []])
        for name in "inhibit", "allow", "resume", "stop":
            needs("+chg", name, queue="PAY")
        for name in "monitors", "audit", "rules":
            needs("+dsp", name, of="-t qmgr")
        needs("+ctrl", "stop_object", of="-t channel -n APP", channel="APP")
        self.assertEqual(self.post(token, "set_rule", {"CHLAUTH": "X", "TYPE": "BLOCKUSER", "USERLIST": "x"})[0], 403)

    def test_a_change_is_refused_if_what_was_shown_has_changed(self):
        token = self.log_in("ann", "mqm")
        self.ok("sed -i 's/queues: .PAY./&, ordering: key/; s/sql: pay/&, max_attempts: 1/' tpmon.yaml; tpmon apply; echo poison | tpmon put -q PAY --key ' k'")
        held = eventually(lambda: self.call(token, "queue", queue="PAY")["held"]["rows"])[0]
        shown = {"queue": "PAY", "key": " k", "seq": 1, "held_at": held["held_at"], "cause": held["cause"]}
        self.assertEqual([each["state"] for each in self.call(token, "search", words=" k")["found"]], ["held"])
        self.ok("tpmon key hold -q PAY ' k' --why fraud")
        for name, more in ("release_key", {}), ("release_key", {"body": "mine"}), ("skip_key", {}):
            self.assertIn("has changed since it was shown", self.post(token, name, {**shown, **more})[1]["error"])
        bob = self.log_in("bob")
        self.ok("tpmon setmqaut -t qmgr -p bob +dsp")
        self.assertEqual([len(self.call(each, "audit", words="fraud")["rows"]) for each in (token, bob)], [1, 0])

        kill_one = "echo x | tpmon put -q Q; eedbqstop -q Q; eedbqskip -q Q"
        self.ok(kill_one)
        kind = self.call(token, "dead")["kinds"]["rows"][0]
        self.ok(f"tpmon dead purge --all; {kill_one}")
        for name in "discard", "replay":
            self.assertIn("a new dead letter has come", self.post(token, name, kind)[1]["error"])

    def test_a_second_click_on_skip_takes_no_second_message(self):
        token = self.log_in("ann", "mqm")
        self.poison()
        self.assertEqual([self.post(token, "skip", {"queue": "PAY", "seq": 2})[0] for _ in range(2)], [200, 409])
        self.assertEqual(self.bodies_on("PAY"), ["last"])

    def test_bad_arguments_get_their_cause_and_text_stays_text(self):
        token = self.log_in("ann", "mqm")
        rule = {"CHLAUTH": "X", "TYPE": "ADDRESSMAP", "ADDRESS": "*", "USERSRC": "NOACCESS"}
        for name, arguments, cause in (
            ("stop", {}, "queue is needed"), ("stop", {"queue": 1}, "must be a string"), ("stop", {"queue": "P\0"}, "NUL"),
            ("stop", {"queue": [[[1]]]}, "nested"), ("stop", {"queue": "'; --"}, "'; --"), ("stop", [1], "not a JSON object"),
            ("skip", {"queue": "PAY"}, "seq is needed"), ("letter", {"queue": "PAY", "id": 7}, "no dead letter 7"),
            ("set_rule", {**rule, "USERSRC": "MAP) MCAUSER('mqm'"}, "USERSRC cannot be"),
            ("set_rule", {**rule, "ADDRESS": "1.2.3.999"}, "999"), ("login", {"user": "ann"}, "a password"),
            ("dead", {"from": 10**9}, "first 20000 rows"), ("queues", {str(key): 1 for key in range(65)}, "too many arguments"),
        ):
            self.assertIn(cause, self.post(token, name, arguments)[1]["error"])
        self.call(token, "set_rule", **rule, DESCR="it's') WARN(YES) DESCR('")
        stored = self.call(token, "rules", words="X")["rows"][0]
        self.assertEqual((stored["DESCR"], stored["WARN"]), ("it's') WARN(YES) DESCR('", "NO"))
        self.sql(r"SELECT dbq.put('Q', '\x00ff'::bytea)")
        self.assertEqual(self.call(token, "queue", queue="Q")["head"]["body"]["hex"], "00 ff")

    def test_it_is_on_loopback_until_told_and_takes_a_password_from_afar_only_over_https(self):
        self.assertIn("TPMON_TEST_ISOLATED", os.environ)
        self.ok("ip address replace 192.0.2.1/32 dev lo")
        self.add_user("ann", "mqm")
        login = {"user": "ann", "password": "ann-secret"}
        self.assertRaises(ConnectionRefusedError, self.fetch, self.console, "/", host="192.0.2.1")
        self.restart("--console", f"*:{self.console}")
        self.assertIn("needs HTTPS", self.post("", "login", login, host="192.0.2.1")[1]["error"])
        self.append("tpmon.yaml", "console_certificate: web.crt\nconsole_key: web.key\n")
        self.fails("tpmon run", "web.crt: No such file")
        self.issue("web", "/CN=console", issuer=None)
        self.restart("--console", f"*:{self.console}")
        tls = ssl.create_default_context(cafile=self.directory / "web.crt")
        tls.check_hostname = False
        self.assertEqual(self.post("", "login", login, host="192.0.2.1", tls=tls)[0], 200)
        self.assertIn("speaks HTTPS", self.fetch(self.console, "/").text)
