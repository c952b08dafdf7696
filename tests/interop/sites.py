"""Two or three queue managers, and the channels between them."""

import json

from support import Manager, eventually

QUICK = "SHORTTMR(0) SHORTRTY(999999999)"


class Sites(Manager):
    """QM1 is this one and QM2 is `far`. Remote queue R leads to Q there, once a channel joins them."""

    def setUp(self):
        super().setUp()
        self.far = self.another("QM2")
        self.mqsc("DEFINE QREMOTE(R) RNAME(Q) RQMNAME(QM2)")

    def join(self, source=None, target=None, sender="", receiver="MCAUSER('app')", port=None, start=True):
        """The channel is TO.name, and its transmission queue has the target's name."""
        source, target = source or self, target or self.far
        name = f"TO.{target.name}"
        target.mqsc(f"DEFINE CHANNEL({name}) CHLTYPE(RCVR) REPLACE {receiver}")
        source.mqsc(
            f"""DEFINE QLOCAL({target.name}) USAGE(XMITQ) MAXDEPTH(999999999)
                DEFINE CHANNEL({name}) CHLTYPE(SDR) XMITQ({target.name}) CONNAME('127.0.0.1({port or target.port})') {QUICK}
                ALTER CHANNEL({name}) CHLTYPE(SDR) {sender}
                {f"START CHANNEL({name})" if start else ""}"""
        )

    def status(self, channel="TO.QM2", site=None):
        return ((site or self).display(f"DISPLAY CHSTATUS({channel}) ALL") or [{"STATUS": "", "REASON": ""}])[0]

    def becomes(self, wanted, reason="", channel="TO.QM2", site=None):
        seen = []

        def reached():
            seen[:] = [self.status(channel, site)]
            return seen[0]["STATUS"] == wanted and reason in seen[0].get("REASON", "")

        try:
            eventually(reached)
        except AssertionError:
            self.fail(f"the channel never became {wanted} for '{reason}': {seen}")
        return seen[0]

    def put(self, bodies, queue="R", flags=""):
        self.ok(f"tpmon put -q {queue} {flags}", "\n".join(bodies))

    def arrive(self, bodies, queue="Q", site=None):
        """Exactly these, in this order, with nothing more on its way."""
        site = site or self.far
        eventually(lambda: site.depth(queue) >= len(bodies))
        eventually(lambda: self.sql("SELECT count(*) FROM dbq_store.message WHERE header ? 'to'") == "0")
        self.assertEqual(site.bodies_on(queue), bodies)

    def dead(self, site=None):
        return json.loads((site or self.far).ok("tpmon dead show --json"))
