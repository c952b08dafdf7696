"""PCF commands by hand, and tshark's reading of PCF."""

import json
import struct
import subprocess
import xml.etree.ElementTree

SET_RULE, INQUIRE_RULES, ESCAPE = 203, 204, 38


def parameter(number, value, order):
    if isinstance(value, int):
        return struct.pack(order + "4i", 3, 16, number, value)
    texts = [each.encode() for each in ([value] if isinstance(value, str) else value)]
    length = max(map(len, texts))
    head = [1208, length] if isinstance(value, str) else [1208, len(texts), length]
    content = struct.pack(f"{order}{1 + len(head)}i", number, *head) + b"".join(each.ljust(length) for each in texts)
    content += b"\0" * (-len(content) % 4)
    return struct.pack(order + "2i", 4 if isinstance(value, str) else 6, 8 + len(content)) + content


def command(code, parameters, order="<"):
    header = struct.pack(order + "9i", 1, 36, 1, code, 1, 1, 0, 0, len(parameters))
    return header + b"".join(parameter(number, value, order) for number, value in parameters.items())


def as_capture(body):
    """A pcap file with one TCP segment, in which an MQ channel puts the message."""
    order, encoding = (">", 273) if body[4] == 0 else ("<", 546)
    descriptor = struct.pack(order + "4s7i8s", b"MD  ", 1, 0, 8, -1, 0, encoding, 1208, b"MQADMIN ").ljust(324, b" ")
    options = struct.pack(order + "4s7i", b"PMO ", 1, 0, -1, 0, 0, 0, 0).ljust(128, b" ")
    call = struct.pack(order + "4i", 0, 0, 0, 0) + descriptor + options + struct.pack(order + "i", len(body)) + body
    flags = bytes([1 if order == ">" else 2, 0x86, 0x30, 0])
    segment = (
        b"TSH "
        + struct.pack(">i", 28 + len(call))
        + flags
        + bytes(8)
        + struct.pack(order + "ih2x", encoding, 819)
        + call
    )
    tcp = struct.pack(">HHIIBBHHH", 40000, 1414, 1, 1, 0x50, 0x18, 65535, 0, 0) + segment
    packet = (
        struct.pack(">BBHIBBH4s4s", 0x45, 0, 20 + len(tcp), 0, 64, 6, 0, bytes([127, 0, 0, 1]), bytes([127, 0, 0, 1]))
        + tcp
    )
    return (
        struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)
        + struct.pack("<4I", 0, 0, len(packet), len(packet))
        + packet
    )


def dissect(body):
    """What the mqpcf dissector shows of the message, a field to a line."""
    shown = subprocess.run(
        ["tshark", "-n", "-r", "-", "-d", "tcp.port==1414,mq", "-T", "pdml"],
        input=as_capture(body),
        capture_output=True,
        check=True,
    ).stdout
    packet = xml.etree.ElementTree.fromstring(shown)
    fields = [each for each in packet.iter("field") if each.get("name", "").startswith(("mqpcf", "_ws."))]
    lines = [each.get("showname", "") for each in fields]
    assert lines and not any(each.get("name").startswith("_ws.") for each in fields), json.dumps(lines, indent=1)
    return "\n".join(lines)
