"""What a handler is given, and what it can do."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

import psycopg
from psycopg.rows import tuple_row

Connection = psycopg.Connection[Any]
Properties = Mapping[str, str | int | float | bool]


@dataclass(frozen=True, slots=True)
class Message:
    """The fields of dbq.message. Only the body is needed to make one for a test."""

    body: bytes
    id: int = 0
    queue: str = ""
    seq: int = 0
    key: str | None = None
    dedup: str | None = None
    correlation_id: str | None = None
    reply_to: str | None = None
    sender: str = ""
    put_at: datetime = field(default_factory=lambda: datetime.now(timezone.utc))
    attempt: int = 1
    job: str | None = None
    record: int | None = None
    topic: str | None = None
    properties: Properties = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Reply:
    """For a reply that has properties. One that has none can be returned as it is."""

    body: bytes | str
    properties: Properties = field(default_factory=dict)


Handler = Callable[[Connection, Message], Reply | bytes | str | None]


class Reject(Exception):
    """Rolls back, makes a dead letter of the message and sends an error reply."""

    def __init__(self, why: str = "rejected") -> None:
        super().__init__(why)


class Retry(Exception):
    """Rolls back. It is not counted, and the message runs again after this long, or this many seconds."""

    def __init__(self, after: timedelta | float = 1, why: str = "the service asked to retry later") -> None:
        super().__init__(why)
        self.after = after if isinstance(after, timedelta) else timedelta(seconds=after)


class Hold(Exception):
    """Rolls back, and holds the message's key until an operator releases it."""

    def __init__(self, why: str = "the service asked to hold it") -> None:
        super().__init__(why)


def as_bytes(body: object, what: str) -> bytes:
    if isinstance(body, str):
        return body.encode()
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body)
    raise TypeError(f"{what} must be bytes or str, and not {type(body).__name__}")


def as_json(properties: Properties | None) -> str | None:
    return json.dumps(dict(properties), allow_nan=False) if properties else None


def put(
    connection: Connection,
    queue: str,
    body: bytes | str,
    *,
    to_group: bool = False,
    key: str | None = None,
    dedup: str | None = None,
    delay: timedelta | None = None,
    expiry: timedelta | None = None,
    reply_to: str | None = None,
    correlation_id: str | None = None,
    properties: Properties | None = None,
    due: datetime | None = None,
) -> int | None:
    """Calls dbq.put or dbq.put_group in the connection's transaction, and returns what that returns."""
    data = as_bytes(body, "a put's body")
    if due is not None and due.utcoffset() is None:
        raise ValueError("a put's due time needs a time zone")
    values = (
        "(%s::text, %s::bytea, %s::text, %s::text, %s::interval, %s::interval, %s::text, %s::text, %s::jsonb,"
        " %s::timestamptz)"
    )
    ((seq,),) = connection.cursor(row_factory=tuple_row).execute(
        ("SELECT dbq.put_group" if to_group else "SELECT dbq.put") + values,
        [queue, data, key, dedup, delay, expiry, reply_to, correlation_id, as_json(properties), due],
    )
    return None if seq is None else int(seq)


def cancel(connection: Connection, queue_or_group: str, dedup: str) -> bool:
    """Calls dbq.cancel in the connection's transaction: whether a delayed message had that id, and now never runs."""
    ((cancelled,),) = connection.cursor(row_factory=tuple_row).execute(
        "SELECT dbq.cancel(%s::text, %s::text)", [queue_or_group, dedup]
    )
    return bool(cancelled)
