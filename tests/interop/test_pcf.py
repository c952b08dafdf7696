"""PCF on the command queue, in channel events and in the activity trace. tshark reads the bytes."""

import json
import struct

from proton import Message

import pcf
from support import Manager, eventually

PROFILE, TYPE, ACTION, USERLIST, ADDRESS, MCAUSER, MATCH, CLNTUSER = 3501, 1352, 1086, 3568, 3506, 3527, 1637, 3567


class Commands(Manager):
    def setUp(self):
        super().setUp()
        self.client = self.connect()
        self.replies = self.client.receiver(dynamic=True, credit=10)

    def make_administrator(self):
        self.add_user("app", "mqm")

    def ask(self, request):
        """Each response, up to the one that says that it is the last."""
        reply_to = self.replies.link.remote_source.address
        self.client.send("SYSTEM.ADMIN.COMMAND.QUEUE", Message(request, inferred=True, reply_to=reply_to, id="ask"))
        responses = []
        while not responses or responses[-1][20:24] == bytes(4):
            reply = self.replies.receive()
            self.assertEqual(reply.correlation_id, "ask")
            responses.append(bytes(reply.body))
        return responses

    def reasons(self, request):
        return [struct.unpack("<i", each[28:32])[0] for each in self.ask(request)]

    def test_records_are_set_and_inquired_in_either_byte_order(self):
        self.make_administrator()
        for order, profile in [("<", "LITTLE.*"), (">", "BIG.*")]:
            for rule in [
                {TYPE: 1, USERLIST: ["o'neil", "*MQADMIN"]},
                {TYPE: 4, ADDRESS: "10.*   ", MCAUSER: "shop", ACTION: 6},
            ]:
                (done,) = self.ask(pcf.command(pcf.SET_RULE, {PROFILE: profile, **rule}, order))
                self.assertRegex(pcf.dissect(done), r"(?s)MQCFT_RESPONSE.*MQCMD_SET_CHLAUTH_REC.*MQCFC_LAST.*MQCC_OK")
            self.assertEqual(
                [each["TYPE"] for each in self.display(f"DISPLAY CHLAUTH('{profile}')")], ["ADDRESSMAP", "BLOCKUSER"]
            )
            responses = self.ask(pcf.command(pcf.INQUIRE_RULES, {PROFILE: profile}, order))
            self.assertEqual(struct.unpack(order + "i", responses[0][:4]), (2,))
            first, last = map(pcf.dissect, responses)
            self.assertRegex(
                first,
                r"(?s)MQCFC_NOT_LAST.*MQIACF_CHLAUTH_TYPE.*MQCACH_CONNECTION_NAME.*10\.\*.*MQCACH_MCA_USER_ID.*shop",
            )
            self.assertRegex(last, r"(?s)MQCFC_LAST.*MQCACH_MCA_USER_ID_LIST.*o.?'neil.*\*MQADMIN")
        checked = self.ask(
            pcf.command(pcf.INQUIRE_RULES, {PROFILE: "BIG.X", MATCH: 1, ADDRESS: "10.0.0.1", CLNTUSER: "ann"})
        )
        self.assertIn(b"MCAUSER('shop')", checked[-1])
        self.assertIn("SET CHLAUTH('BIG.*')", self.ok("tpmon audit"))

    def test_the_authority_is_that_of_mqsc(self):
        setting = pcf.command(pcf.SET_RULE, {PROFILE: "X", TYPE: 1, USERLIST: ["ann"]})
        inquiry = pcf.command(pcf.INQUIRE_RULES, {PROFILE: "SYSTEM.*", MATCH: 2})
        escape = pcf.command(pcf.ESCAPE, {1017: 1, 3014: "DEFINE QLOCAL(NEW)"})
        self.assertEqual([self.reasons(each) for each in (setting, inquiry, escape)], [[2035, 3008]] * 3)
        self.ok("tpmon setmqaut -t qmgr -p app +dsp")
        self.assertEqual([self.reasons(each) for each in (setting, inquiry)], [[2035, 3008], [0]])
        self.make_administrator()
        self.assertEqual([self.reasons(each) for each in (setting, escape, escape)], [[0], [0], [4001, 3008]])

    def test_an_escape_gets_a_response_for_each_text(self):
        self.make_administrator()
        responses = self.ask(pcf.command(pcf.ESCAPE, {1017: 1, 3014: "DISPLAY QLOCAL(SPREAD*) +\n CURDEPTH"}))
        self.assertEqual(len(responses), 3)
        self.assertRegex(
            pcf.dissect(responses[2]), r"(?s)MQCMD_ESCAPE.*MQIACF_ESCAPE_TYPE.*MQCACF_ESCAPE_TEXT.*AMQ8409I"
        )
        self.assertIn(b"CURDEPTH(0)", responses[2])

    def test_what_is_unsound_is_answered_with_its_reason_and_changes_nothing(self):
        self.make_administrator()
        sound = pcf.command(pcf.SET_RULE, {PROFILE: "X", TYPE: 1, USERLIST: ["ann"]})
        for request, reason in [
            (sound[:-4], 3016),
            (sound + bytes(4), 3016),
            (sound[:20], 3016),
            (sound[:32] + struct.pack("<i", 4) + sound[36:], 3006),
            (pcf.command(13, {}), 3007),
            (pcf.command(pcf.SET_RULE, {PROFILE: "X"}), 3228),
            (pcf.command(pcf.SET_RULE, {PROFILE: "X", TYPE: 99}), 3229),
            (pcf.command(pcf.SET_RULE, {PROFILE: "X", 77: 1}), 3014),
            (pcf.command(pcf.SET_RULE, {PROFILE: "X') TYPE(BLOCKUSER) DESCR('", TYPE: 1, USERLIST: ["ann"]}), 4005),
            (pcf.command(pcf.ESCAPE, {1017: 1, 3014: "PING QMGR\nPING QMGR"}), 3229),
            (pcf.command(pcf.INQUIRE_RULES, {PROFILE: "X"}), 3338),
        ]:
            self.assertEqual(self.reasons(request), [reason, 3008], request)


class Records(Manager):
    def read_both(self, queue, cause):
        """What amqsact and tshark make of the PCF, and amqsact of the JSON for the same."""
        records = {}
        for encoding in ["JSON", "PCF"]:
            self.mqsc(f"ALTER QMGR CHLEV(ENABLED) EVENTFMT({encoding})")
            cause()
            eventually(lambda: self.depth(queue) == 1)
            stored = bytes.fromhex(
                self.sql(
                    "SELECT encode(body, 'hex') FROM dbq_store.message JOIN dbq_store.queue q ON q.id = queue_id WHERE"
                    f" name = '{queue}'"
                )
            )
            self.assertIn("1 Records Processed", self.ok(f"tpmon amqsact -b -v -q {queue}"))
            (records[encoding],) = json.loads(self.ok(f"tpmon amqsact --json -q {queue}"))
        return records["JSON"], records["PCF"], pcf.dissect(stored)

    def test_a_channel_event(self):
        self.mqsc("SET CHLAUTH(APP) TYPE(BLOCKUSER) USERLIST('app')")
        as_json, as_pcf, shown = self.read_both(
            "SYSTEM.ADMIN.CHANNEL.EVENT", lambda: self.assertEqual(self.user_of(), 2035)
        )
        self.assertEqual(as_pcf | {"Time": len(as_pcf["Time"])}, as_json | {"Time": 20})
        self.assertRegex(
            shown,
            r"(?s)MQCFT_EVENT.*MQCMD_CHANNEL_EVENT.*MQRC_CHANNEL_BLOCKED"
            r".*MQIACF_REASON_QUALIFIER.*MQCA_Q_MGR_NAME.*QM1",
        )

    def test_each_kind_of_application_is_traced(self):
        self.mqsc("ALTER QMGR ACTVTRC(ON) EVENTFMT(PCF)")
        self.ok("tpmon put -q UPPER", "x")
        self.connect().close()

        def kinds():
            return {each["ApplType"] for each in json.loads(self.ok("tpmon amqsact -b --json"))}

        eventually(lambda: kinds() >= {"MQAT_UNIX", "MQAT_SERVICE", "MQAT_AMQP"})

    def test_a_trace_record(self):
        (self.directory / "mqat.ini").write_text(
            "ApplicationTrace: ; of the loader\n ApplName=put;only\n Trace=ON\n TraceLevel=HIGH\n TraceMessageData=9\n"
            " ActivityInterval=0\n"
        )
        as_json, as_pcf, shown = self.read_both(
            "SYSTEM.ADMIN.TRACE.ACTIVITY.QUEUE",
            lambda: self.ok("tpmon put -q Q --key 'é ' --correlation-id c", "hello"),
        )

        def steady(record):
            varying = ["ConnectionId", "ProcessId", "IntervalStart", "IntervalEnd", "HighResTime"]
            return {
                name: (
                    [steady(each) for each in value]
                    if name == "Operations"
                    else len(str(value)) > 0 if name in varying else value
                )
                for name, value in record.items()
            }

        self.assertEqual(steady(as_pcf), steady(as_json))
        self.assertRegex(as_pcf["IntervalEnd"], r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
        self.assertRegex(
            shown,
            r"(?s)MQCFT_APP_ACTIVITY.*MQCMD_ACTIVITY_TRACE.*MQCAMO_START_DATE"
            r".*MQGACF_ACTIVITY_TRACE.*MQIACF_OPERATION_ID"
            r".*MQIAMO64_HIGHRES_TIME.*MQCACF_OBJECT_NAME.*MQBACF_MESSAGE_DATA",
        )
