"""A queue manager whose user `app` may use every topic, and `tpmon sub` as a process."""

import json
import signal

from support import NUMBERS, PATIENCE, Manager, eventually


class Subscriber:
    """It has subscribed by the time that it is made."""

    def __init__(self, test, arguments, prefix=""):
        self.out, self.err = (test.directory / f"sub-{next(NUMBERS)}" for _ in range(2))
        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = test.spawn("bash", "-c", f"exec {prefix} tpmon sub {arguments}", stdout=out, stderr=err)
        eventually(lambda: "Subscribed" in self.err.read_text() or self.process.poll() is not None)
        test.assertIn("Subscribed", self.err.read_text())

    def heard(self):
        return self.out.read_text(errors="replace").split()

    def until(self, body):
        """All that it has printed, once that includes this."""
        eventually(lambda: body in self.heard() or self.process.poll() is not None)
        return self.heard()

    def says(self, text):
        eventually(lambda: text in self.err.read_text())

    def wait(self):
        return self.process.wait(PATIENCE)

    def messages(self):
        self.wait()
        return json.loads(self.out.read_text())

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.wait()


class Topics(Manager):
    def setUp(self):
        super().setUp()
        self.url = f"--url amqp://127.0.0.1:{self.port}/APP"
        self.mqsc("SET AUTHREC OBJTYPE(TOPIC) PROFILE(SYSTEM.BASE.TOPIC) PRINCIPAL('app') AUTHADD(PUB,SUB)")

    def subscribe(self, topic, flags="", prefix=""):
        return Subscriber(self, f"'{topic}' {self.url} {flags}", prefix)

    def pub(self, topic, bodies, flags=""):
        return self.ok(f"tpmon pub '{topic}' {self.url} {flags}", "\n".join(bodies))

    def publish(self, topic, body="x"):
        return self.sql(f"SELECT dbq.publish($t${topic}$t$, '{body}')")

    def subscriptions(self):
        return self.display("DISPLAY SBSTATUS(*)")
