"""AMQP by hand, for what Proton would not send or show."""

import struct

from proton import Data, Described, Handler, ulong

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


def section(code, value):
    data = Data()
    data.put_object(Described(ulong(code), value))
    return data.encode()


def each_frame(peer):
    """Yields the code and the fields of each performative that arrives."""
    stream = peer.makefile("rb")
    while header := stream.read(8):
        if header != HEADER and (body := stream.read(struct.unpack(">I", header[:4])[0] - 8)):
            data = Data()
            data.decode(body)
            data.rewind()
            data.next()
            described = data.get_object()
            yield described.descriptor, described.value


class Gatherer(Handler):
    """Leaves a link's deliveries unread."""

    def on_delivery(self, event):
        pass
