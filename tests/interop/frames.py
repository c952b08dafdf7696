"""AMQP by hand, for what no sound client would send."""

import struct

from proton import Data, Described, ulong

HEADER = b"AMQP\0\1\0\0"
SASL_HEADER = b"AMQP\3\1\0\0"


def frame(body, kind=0, channel=0):
    return struct.pack(">IBBH", len(body) + 8, 2, kind, channel) + body


def performative(code, *fields, payload=b"", **header):
    data = Data()
    data.put_object(Described(ulong(code), list(fields)))
    return frame(data.encode() + payload, **header)


def opening(channel):
    return HEADER + performative(0x10, "by hand", channel)


def read_until(peer, mark):
    received = b""
    while mark not in received:
        chunk = peer.recv(65536)
        assert chunk, f"the connection ended after {received[-500:]!r}"
        received += chunk
    return received
