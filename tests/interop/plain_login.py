"""Sends CLNT1's password whether or not PLAIN is offered, and prints what came of it."""

import re
import socket
import sys

from proton import symbol

from frames import SASL_HEADER, opening, performative, read_until

with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as peer:
    peer.sendall(SASL_HEADER)
    offered = b"PLAIN" in read_until(peer, b"ANONYMOUS")
    peer.sendall(performative(0x41, symbol("PLAIN"), b"\0CLNT1\0CLNT1-secret", kind=1))
    read_until(peer, b"\x00\x53\x44")
    peer.sendall(opening("SVR.TEST1") + performative(0x18))
    refusal = re.search(rb"\d{4} MQRC_[ -~]*", read_until(peer, b"\x00\x53\x18"))
    print("offered" if offered else "not offered", refusal[0].decode() if refusal else "admitted")
