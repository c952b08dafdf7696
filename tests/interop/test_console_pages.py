"""The web console in Chromium, at the widths of a desktop and of a phone."""

import json
import re
import signal
import subprocess

from support import BUILD, HERE, eventually, free_port
from web import Web

MARKUP = "poison <img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"


class Pages(Web):
    width = 1280

    def setUp(self):
        super().setUp()
        self.add_user("ann", "mqm")

    def browse(self, scene, *arguments, url=None, prefix=(), **deeds):
        url = url or f"http://127.0.0.1:{self.console}"
        command = ["node", HERE / "browser/main.cjs", scene, url, str(self.width), json.dumps(arguments)]
        browser = self.spawn(*prefix, *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for deed in browser.stdout:
            deeds[deed.strip()]()
            print(file=browser.stdin, flush=True)
        self.assertEqual(browser.wait(), 0)

    def audit(self, flags=""):
        return [(each["who"], each["why"]) for each in json.loads(self.ok(f"tpmon audit {flags} --json"))]

    def start_a_night(self):
        """A job with a processed record, a dead one and one that waits; a delayed payment; and a schedule."""
        self.append("tpmon.yaml", 'schedules: {CUTOFF: {cron: "0 0 29 2 *", zone: UTC, queue: PAY, body: cutoff}}\n')
        self.ok("sed -i 's/queues: .PAY./&, history_bodies: 1d/' tpmon.yaml; tpmon apply")
        self.ok("tpmon put -q PAY --job monday --results", "first\npoison\nlast\n")
        eventually(lambda: self.sql("SELECT reading FROM dbq.queues WHERE queue = 'PAY'") == "stopped")
        self.ok("eedbqskip -q PAY; tpmon put -q PAY --delay 1d --dedup pay-17 --key account-42", "tomorrow")


class Anywhere:
    def test_an_operator_finds_the_poisoned_queue_skips_resumes_and_replays(self):
        self.poison(MARKUP)
        self.browse("rescue", MARKUP)
        eventually(lambda: self.sql("SELECT body FROM paid ORDER BY n") == "first,last,mended")
        reasons = ("<b>bad</b> order", None, "corrected")
        self.assertEqual(self.audit("-q PAY")[-3:], [("ann (console)", why) for why in reasons])

    def test_jobs_delayed_messages_and_schedules_are_shown_and_changed(self):
        self.start_a_night()
        self.browse("night")
        self.assertEqual((self.bodies_on("PAY"), self.sql("TABLE dbq.delayed_messages")), (["cutoff"], ""))

    def test_a_block_list_is_changed_an_entry_at_a_time_and_keeps_administrators_out(self):
        self.mqsc("ALTER CHANNEL(APP) CHLTYPE(SVRCONN) MCAUSER(' ')")
        self.browse("lists")
        self.assertEqual(self.display("DISPLAY CHLAUTH(APP) TYPE(BLOCKUSER)")[0]["USERLIST"], "bob,carol")


class Phone(Anywhere, Pages):
    width = 375

    def test_a_hung_or_cut_link_makes_the_page_say_how_old_it_is(self):
        self.browse("hung")

    def test_it_works_over_https_from_another_host_and_says_why_a_login_has_ended(self):
        there = self.another_host()
        self.ok(f"{there} ip link set lo up")
        self.issue("web", "/CN=console", issuer=None)
        self.append("tpmon.yaml", "console_certificate: web.crt\nconsole_key: web.key\n")
        place = f"10.9.0.1:{self.console}"

        def restart():
            self.restart("--console", place)

        def shorten():
            self.append("tpmon.yaml", "console_login: 1s\n")
            restart()

        restart()
        self.browse("ended", url=f"https://{place}", prefix=there.split(), restart=restart, shorten=shorten)
        self.logs("logged in to the console from 10.9.0.2")
        self.assertEqual(self.sql("SELECT reading FROM dbq.queues WHERE queue = 'PAY'"), "running")


class Desktop(Anywhere, Pages):
    def test_the_focus_stays_on_its_row_and_a_dialog_on_its_page(self):
        self.browse("steady")

    def test_a_user_with_few_authorities_can_press_nothing_and_is_told_nothing_false(self):
        self.start_a_night()
        self.log_in("bob")
        self.ok("tpmon setmqaut -t queue -n PAYMENTS -p bob +dsp +browse; tpmon put -q Q --dedup other", "x")
        self.connect()
        self.browse("clerk")

    def test_a_port_that_a_second_monitor_has_lost_is_no_fault_and_a_stopped_listener_is_listed(self):
        self.mqsc(
            f"""DEFINE CHANNEL(OWN) CHLTYPE(AMQP) PORT({free_port()})
                START CHANNEL(OWN)
                DEFINE LISTENER(SPARE) TRPTYPE(TCP) PORT({free_port()})"""
        )
        self.connect()
        self.start_monitor("--console", str(free_port()), "--metrics", str(free_port()))
        self.browse("listeners")

    def test_every_dead_letter_and_audit_entry_can_be_reached(self):
        reason = "a long reason " * 40 + "that ends here"
        self.ok(f"seq -f 'order %g' 300 | tpmon put -q Q --job monday; eedbqstop -q Q --why '{reason}'")
        self.ok("eedbqskip -q Q -s all")
        self.sql("SELECT dbq_store.add_to_audit('test', NULL, 'filler', NULL) FROM generate_series(1, 210)")
        self.browse("letters", reason)
        self.assertEqual(self.sql("SELECT count(*), max(record) FROM dbq.dead_letters"), "300|299")

    def test_a_record_added_in_the_form_changes_the_tester_and_real_connections_alike(self):
        self.browse("maps")
        self.assertEqual((self.user_of(source="127.0.0.9"), self.user_of()), (2035, "app"))
        self.assertEqual(self.audit()[-1], ("ann (console)", "ticket 7"))

    def test_the_demo_leaves_the_bank_running_until_it_is_told_to_end(self):
        self.console = free_port()
        command = ["env", f"TPMON_BIN={BUILD}/bin", HERE / "../../scripts/demo", "--console", str(self.console)]
        demo = self.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.addCleanup(lambda: (demo.terminate(), demo.wait()))
        password = next(found[1] for line in demo.stdout if (found := re.search(r"with password (\S+)", line)))
        self.browse("demo", password)
        demo.send_signal(signal.SIGTERM)
        self.assertEqual(demo.wait(), 0)
        self.assertRaises(ConnectionRefusedError, self.fetch, self.console, "/healthz")
