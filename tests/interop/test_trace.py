"""The activity trace, and tpmon amqsact."""

import json

from proton import symbol
from sites import Sites
from support import Manager, eventually, numbers
from web import Web

TRACE = "SYSTEM.ADMIN.TRACE.ACTIVITY.QUEUE"


def calls(records):
    return [each["OperationId"][5:] for record in records for each in record["Operations"]]


def operations(records, name):
    return [each for record in records for each in record["Operations"] if each["OperationId"] == "MQXF_" + name]


class Tracing(Manager):
    def rules(self, text, switches="ACTVTRC(OFF)"):
        (self.directory / "mqat.ini").write_text(text)
        self.mqsc(f"ALTER QMGR {switches}")

    def records(self, application):
        return json.loads(self.ok(f"tpmon amqsact -a '{application}' --json"))

    def whole(self, application):
        return eventually(lambda: (found := self.records(application)) and calls(found)[-1] == "DISC" and found)

    def named(self, application, choice=None):
        properties = {"application": application, **({"activity-trace": choice} if choice else {})}
        return self.connect(properties={symbol(key): value for key, value in properties.items()})

    def traced(self):
        """The applications that have records, once all that came before have been written."""
        self.halt(self)
        return {each["ApplName"] for each in json.loads(self.ok("tpmon amqsact --json"))}


class Clients(Tracing):
    def test_a_client_is_traced_call_by_call_with_its_refusals(self):
        self.mqsc("ALTER QMGR ACTVTRC(ON)")
        client = self.named("teller")
        client.send("Q", "one", "two")
        with self.refuses(2085):
            client.sender("NOWHERE")
        client.take_all("Q")
        client.close()
        records = self.whole("teller")
        self.assertEqual([each for each in calls(records) if each != "CMIT"], "CONN OPEN PUT PUT CLOSE OPEN OPEN GET GET CLOSE DISC".split())
        self.assertEqual([(each["ObjectName"], each["Reason"]) for each in operations(records, "OPEN")], [("Q", 0), ("NOWHERE", 2085), ("Q", 0)])
        self.assertEqual([records[0][key] for key in ("UserIdentifier", "ChannelName", "TraceDetail")], ["app", "APP", 2])
        report = self.ok("tpmon amqsact -m QM1 -a teller")
        self.assertRegex(report, r"(?s)^MonitoringType: MQI Activity Trace\n.*ApplicationName: 'teller'.*\d Records Processed")
        self.assertRegex(report, r"\n\d{3} [-\d]{10} [:\d]{8} MQXF_OPEN +MQCC_FAILED +2085 \d \(NOWHERE\)")

    def test_a_connection_chooses_only_under_actvcono_and_the_file_overrules_it(self):
        self.named("early", "ENABLED").close()
        self.rules("ApplicationTrace:\n ApplName=never*\n Trace=OFF\nApplicationTrace:\n ApplName=always\n Trace=ON\n", "ACTVCONO(ENABLED)")
        for name, choice in ("asks", "ENABLED"), ("silent", None), ("nevertheless", "ENABLED"), ("always", "DISABLED"):
            self.named(name, choice).close()
        self.ok("tpmon put -q Q --trace on; tpmon browse -q Q", "x")
        self.assertEqual(self.traced(), {"asks", "always", "put"})

    def test_records_come_by_count_by_interval_and_at_the_end(self):
        self.rules("AllActivityTrace:\n ActivityInterval=0\n ActivityCount=4\nApplicationTrace:\n ApplName=slow\n ActivityInterval=1\n", "ACTVTRC(ON)")
        client = self.named("quick")
        client.send("Q", *numbers(1, 20))
        eventually(lambda: len(self.records("quick")) >= 5)
        client.close()
        records = self.whole("quick")
        self.assertEqual({len(each["Operations"]) for each in records[:-1]}, {4})
        self.assertEqual([each["SeqNumber"] for each in records], list(range(len(records))))
        self.named("slow")
        eventually(lambda: calls(self.records("slow")) == ["CONN"])

    def test_the_level_and_the_length_decide_what_a_record_tells_of_a_message(self):
        for settings, expected in (
            ("TraceLevel=LOW", {}),
            ("TraceLevel=MEDIUM", {"MsgLength": 6}),
            ("TraceLevel=HIGH\nTraceMessageData=3", {"MsgLength": 6, "CorrelId": "c1", "MessageData": "736563"}),
        ):
            self.rules(f"ApplicationTrace:\nApplName=put\nTrace=ON\n{settings}\n")
            self.ok("tpmon put -q Q --correlation-id c1", "secret\n")
            records = json.loads(self.ok("tpmon amqsact --json"))
            self.assertEqual(calls(records), "CONN OPEN PUT CMIT CLOSE DISC".split())
            put = operations(records, "PUT")[0]
            self.assertEqual({key: put[key] for key in ("MsgLength", "CorrelId", "MessageData") if key in put}, expected)

    def test_a_reader_of_the_trace_is_not_traced_reading_it(self):
        self.mqsc("ALTER QMGR ACTVTRC(ON)")
        self.ok(f"tpmon put -q Q; tpmon get -q {TRACE}", "x")
        self.assertNotIn("GET", calls(self.records("get")))

    def test_a_full_trace_queue_or_a_bad_file_holds_nothing_up(self):
        self.mqsc(f"ALTER QLOCAL({TRACE}) MAXDEPTH(2)")
        self.rules("AllActivityTrace:\nActivityCount=1\n", "ACTVTRC(ON)")
        self.assertEqual(set(self.connect().send("UPPER", *numbers(1, 200))), {"accepted"})
        eventually(lambda: self.sql("SELECT count(*) FROM seen") == "200")
        self.logs("TPM00060-W.*being dropped")
        self.rules("AllActivityTrace:\nTraceLevl=LOW\n", "ACTVTRC(ON)")
        self.logs("TPM00060-W.*mqat.ini:2.*did you mean TraceLevel")
        self.fails("tpmon check", "mqat.ini:2")
        self.assertEqual(self.connect().send("Q", "x"), ["accepted"])

    def test_what_is_no_record_stays_on_the_queue(self):
        self.ok("tpmon put -q Q", '{"Operations": 1}')
        self.fails("tpmon amqsact -q Q", "is not an activity trace record")
        self.assertEqual(self.depth(), 1)


class Services(Tracing, Web):
    def test_work_that_rolled_back_is_in_the_trace(self):
        self.halt(self)
        self.rules("ApplicationTrace:\nApplFunction=pay\nTrace=ON\n")
        self.monitor = self.start_monitor()
        self.poison()
        found = eventually(lambda: (records := self.records("PAYMENTS")) and calls(records).count("BACK") == 6 and records)
        self.assertEqual(calls(found), ["CONN", "OPEN", "GET", "CMIT"] + ["GET", "BACK"] * 6)
        self.assertEqual([each.get("BackoutCount", 0) for each in operations(found, "GET")], [0, 0, 1, 2, 3, 4, 5])
        self.assertIn("cannot pay", operations(found, "BACK")[0]["Error"])

    def test_the_switch_reaches_a_service_that_is_running(self):
        self.mqsc("ALTER QMGR ACTVTRC(ON)")

        def replies():
            self.ok("tpmon put -q UPPER --reply-to Q", "x")
            return operations(self.records("SERVED"), "PUT")

        self.assertEqual(eventually(replies)[0]["ObjectName"], "Q")


class Agents(Tracing, Sites):
    def test_both_ends_of_a_channel_are_traced_as_class_mca(self):
        for site in self, self.far:
            Tracing.rules(site, "ApplicationTrace:\nApplClass=MCA\nTrace=ON\n")
        self.join()
        self.ok("tpmon put -q R", "x")
        for site, call in (self, "GET"), (self.far, "PUT"):
            eventually(lambda: {call, "CMIT"} <= set(calls(Tracing.records(site, "TO.QM2"))))
        self.assertEqual(self.traced(), {"TO.QM2"})
