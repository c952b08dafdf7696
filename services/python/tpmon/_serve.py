"""The monitor's protocol. docs/protocol.md describes it."""

import inspect
import json
import math
import os
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from weakref import WeakKeyDictionary

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from ._message import Connection, Handler, Hold, Message, Reject, Reply, Retry, as_bytes, as_json

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
# The code with which the server said why it ends a session.
FAREWELLS: WeakKeyDictionary[Connection, str] = WeakKeyDictionary()


def message_from(body: bytes, fields: str) -> Message:
    number, queue, seq, key, dedup, correlation_id, reply_to, sender, put_at_us, *rest = json.loads(fields)
    attempt, job, record, topic, properties = rest
    put_at = EPOCH + timedelta(microseconds=put_at_us)
    known = (key, dedup, correlation_id, reply_to, sender, put_at, attempt, job, record and int(record), topic)
    return Message(body, int(number), queue, int(seq), *known, json.loads(properties) if properties else {})


def place_of(error: BaseException) -> str:
    """The last line outside this library that it passed, since the fault is not the library's."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if os.path.dirname(frame.filename) != os.path.dirname(__file__):
            return f" ({os.path.basename(frame.filename)}:{frame.lineno})"
    return ""


def describe(error: BaseException, connection: Connection | None) -> tuple[str, str, str]:
    """Its code, its delay and its text."""
    if isinstance(error, Retry):
        return "TP101", f"{math.ceil(min(max(error.after.total_seconds(), 0), 365 * 86400) * 1000)}ms", str(error)
    if isinstance(error, Reject | Hold):
        return "TP100" if isinstance(error, Reject) else "TP103", "-", str(error)
    # An ORM wraps the driver's error, whose code tells a deadlock or a full queue from the message's own fault.
    cause = error.__cause__ if isinstance(error.__cause__, psycopg.Error) else error
    if isinstance(cause, psycopg.Error) and cause.sqlstate:
        delay = cause.diag.message_hint if cause.sqlstate == "TP101" else None
        return cause.sqlstate, (delay or "-").replace(" ", ""), cause.diag.message_primary or ""
    if connection is None or connection.broken:
        return (connection and FAREWELLS.get(connection)) or "08006", "-", str(error)
    return "-", "-", f"{type(error).__name__}: {error}{place_of(error)}"


class Attempt:
    """One transaction. It knows how far it has come, for the report of a failure."""

    def __init__(self, connection: Connection, handler: Handler) -> None:
        self.connection = connection
        self.handler = handler
        self.step = "begin"
        self.place = 0

    def run(self, opening: bytes) -> None:
        cursor = self.connection.cursor(row_factory=tuple_row)
        cursor.execute(opening, prepare=False)
        while cursor.nextset():
            pass
        rows = cursor.fetchall()
        self.step = "handler"
        replies: list[bytes | None] = []
        properties: list[str | None] = []
        context = None
        for self.place, (body, fields, trace_context, wants_reply) in enumerate(rows):
            if trace_context != context:
                context = trace_context
                cursor.execute("SELECT dbq.continue_trace(%s::jsonb)", [context])
            result = self.handler(self.connection, message_from(body, fields))
            if self.connection.pgconn.transaction_status == TransactionStatus.IDLE:
                raise RuntimeError("the transaction has ended")
            given = result.body if isinstance(result, Reply) else result
            reply = None if given is None else as_bytes(given, "the handler's result")
            if wants_reply:
                replies.append(reply)
                properties.append(as_json(result.properties) if isinstance(result, Reply) else None)
        self.step = "commit"
        if replies:
            cursor.execute("SELECT dbq.send_replies(%b::bytea[], %s::text[]::jsonb[])", [replies, properties])
        cursor.execute(b"CLOSE dbq_attempt; COMMIT", prepare=False)

    def give_up(self, error: Exception) -> tuple[str, str, str]:
        described = describe(error, self.connection)
        ended = self.connection.closed and not self.connection.broken
        if self.step == "handler" and (ended or self.connection.pgconn.transaction_status == TransactionStatus.IDLE):
            described = "TP104", "-", ""
        try:
            self.connection.rollback()
        except psycopg.Error:
            self.connection.close()
        return described


class Server:
    def __init__(self, handler: Handler, connect: Callable[[], Connection]) -> None:
        self.handler = handler
        self.connect = connect
        # The handler may read its standard input, or start a program that does.
        self.monitor = socket.socket(fileno=os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self.requests = self.monitor.makefile("rb")
        self.reading = threading.Lock()
        self.writing = threading.Lock()
        self.idle = [self.open()]

    def open(self) -> Connection:
        connection = self.connect()
        connection.commit()
        connection.autocommit = True

        def note_farewell(notice: psycopg.errors.Diagnostic) -> None:
            if notice.sqlstate and notice.sqlstate.startswith(("57P0", "25P03")):
                FAREWELLS[connection] = notice.sqlstate

        connection.add_notice_handler(note_farewell)
        # So that nothing is written after a handler has ended its transaction.
        connection.execute("SET default_transaction_read_only = on")
        return connection

    def borrow(self) -> Connection:
        try:
            return self.idle.pop()
        except IndexError:
            return self.open()

    def say(self, line: str) -> None:
        with self.writing:
            self.monitor.sendall(" ".join(line.split())[:4000].encode(errors="backslashreplace") + b"\n")

    def report_on(self, opening: bytes) -> str:
        try:
            attempt = Attempt(self.borrow(), self.handler)
        except psycopg.Error as error:
            return "failed begin 0 " + " ".join(describe(error, None))
        try:
            attempt.run(opening)
            return "committed"
        except Exception as error:
            return f"failed {attempt.step} {attempt.place} " + " ".join(attempt.give_up(error))
        finally:
            if not attempt.connection.closed:
                self.idle.append(attempt.connection)

    def work(self) -> None:
        try:
            while True:
                with self.reading:
                    line = self.requests.readline()
                if not line.endswith(b"\n"):
                    return
                number, opening = line.split(b" ", 1)
                self.say(f"{number.decode()} {self.report_on(opening)}")
        except SystemExit as asked:
            # It would end only this thread, and leave the monitor waiting.
            os._exit(asked.code if isinstance(asked.code, int) else 1)
        except BaseException:
            traceback.print_exc()
            os._exit(1)


def serve(handler: Handler, *, connect: Callable[[], Connection] = psycopg.connect) -> None:
    """Serves messages until the monitor has no more use for this process. Several threads call the handler at once."""
    if inspect.iscoroutinefunction(handler):
        sys.exit("tpmon.serve needs a plain function, and not an async one")
    if "TPMON_TRANSACTIONS" not in os.environ:
        sys.exit("This is a tpmon service. Name it as a service's command in the definitions, and run tpmon run.")
    server = Server(handler, connect)
    threads = [threading.Thread(target=server.work) for _ in range(int(os.environ["TPMON_TRANSACTIONS"]))]
    for thread in threads:
        thread.start()
    server.say("ready 1")
    for thread in threads:
        thread.join()
