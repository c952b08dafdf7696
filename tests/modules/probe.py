"""The probe service in Python. probe.cpp describes its bodies."""

import os
import signal
import subprocess
import sys
import time
from datetime import datetime, timezone

import psycopg
import tpmon


def note(connection, message, text):
    connection.execute("INSERT INTO effect (queue, body) VALUES (%s, %s)", [message.queue, text])


def swallow(connection):
    try:
        connection.execute("SELECT 1 / 0")
    except psycopg.Error:
        pass


def nest(connection, message):
    with connection.transaction():
        note(connection, message, "undone")
        raise psycopg.Rollback()


def contend(connection, message):
    if not os.path.exists(f"once-{message.id}"):
        os.mkdir(f"once-{message.id}")
        connection.execute("DO $$ BEGIN RAISE serialization_failure; END $$")


def fields(m):
    values = m.id, m.queue, m.seq, m.key, m.dedup, m.correlation_id, m.reply_to, m.sender, m.attempt, m.job, m.record
    return " ".join(map(str, (*values, int(m.put_at.timestamp()))))


def wait_for(path):
    while not os.path.exists(path):
        time.sleep(0.001)


def throw(error):
    raise error


VERBS = {
    "rollback": lambda c, m, a: throw(ValueError("no luck")),
    "garble": lambda c, m, a: throw(ValueError("\udcff\0\nline\x1b" + "\U0001F4A5" * 3_000_000)),
    "reject": lambda c, m, a: throw(tpmon.Reject("not wanted")),
    "retry": lambda c, m, a: throw(tpmon.Retry(int(a) / 1000, "not today")),
    "freeze": lambda c, m, a: throw(tpmon.Hold("it is frozen")),
    "badsql": lambda c, m, a: c.execute("SELECT 1 / 0"),
    "sql": lambda c, m, a: c.execute(a),
    "gate": lambda c, m, a: c.execute("SELECT pg_advisory_xact_lock_shared(%s)", [int(a)]),
    "note": note,
    "timer": lambda c, m, a: tpmon.put(c, "OUT", "rang", dedup=a, due=datetime(2099, 1, 1, tzinfo=timezone.utc)),
    "cancel": lambda c, m, a: note(c, m, "cancelled" if tpmon.cancel(c, "OUT", a) else "too late"),
    "put": lambda c, m, a: tpmon.put(c, a, "sent"),
    "put-number": lambda c, m, a: tpmon.put(c, "OUT", 7),
    "pass": lambda c, m, a: tpmon.put(c, a, "passed", properties=m.properties),
    "fields": lambda c, m, a: note(c, m, fields(m)),
    "swallow": lambda c, m, a: swallow(c),
    "nest": lambda c, m, a: nest(c, m),
    "contend": lambda c, m, a: contend(c, m),
    "segv": lambda c, m, a: signal.raise_signal(signal.SIGSEGV),
    "exit": lambda c, m, a: sys.exit(0),
    "oom": lambda c, m, a: os.kill(os.getpid(), signal.SIGKILL),
    "hang": lambda c, m, a: wait_for("never"),
    "hold": lambda c, m, a: wait_for("released"),
    "pid": lambda c, m, a: note(c, m, f"pid {os.getpid()}"),
    "print": lambda c, m, a: print(a),
    "helper": lambda c, m, a: note(c, m, f"pid {subprocess.Popen(['sleep', '600']).pid}"),
}


def probe(connection, message):
    body = message.body.decode()
    with open("runs", "a") as runs:
        runs.write(body + "\n")
    note(connection, message, body)
    reply = None
    for step in [] if os.path.exists("mended") else body.split("+"):
        verb, _, argument = step.partition("=")
        if verb == "reply":
            reply = argument
        elif verb == "huge-reply":
            reply = b"x" * int(argument)
        elif verb == "number-reply":
            reply = 7
        elif verb == "mark-reply":
            reply = tpmon.Reply("marked", {"fee": 1.5, "final": True, "status": "mine"})
        elif verb in VERBS:
            VERBS[verb](connection, message, argument)
    return reply


tpmon.serve(probe)
