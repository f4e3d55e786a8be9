"""Usage: log_writers.py FILE STEPS NAN_FROM [held]. Writes its losses only to a file of that form.

The file is open only for a moment at each step, unless it is `held`.
"""

import json
import math
import os
import socket
import struct
import sys
import time


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def event(step, loss, tag="train/loss"):
    value = field(1, tag.encode()) + b"\x15" + struct.pack("<f", loss)
    payload = b"\x09" + struct.pack("<d", time.time()) + b"\x10" + varint(step) + field(5, field(1, value))
    length = struct.pack("<Q", len(payload))
    return length + masked_crc(length) + payload + masked_crc(payload)


def row(name, step, loss):
    if "tfevents" in name:
        return event(step, loss)
    if name.endswith(".csv"):
        return f"{'step,lr,loss' + chr(10) if step == 1 else ''}{step},0.001,{loss}\n".encode()
    if name.endswith(".jsonl"):
        return json.dumps({"step": step, "train": {"loss": loss}}).encode() + b"\n"
    return f"[INFO] step {step} loss {loss:.4f}\n".encode()


def loss_at(step, nan_from):
    return math.nan if step >= nan_from else round(2 / step**0.3, 4)


if __name__ == "__main__":
    name = sys.argv[1].format(host=socket.gethostname(), pid=os.getpid())
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    time.sleep(0.3)
    held = open(name, "ab") if "held" in sys.argv else None  # noqa: SIM115
    for step in range(1, int(sys.argv[2]) + 1):
        with open(name, "ab") as file:
            file.write(row(name, step, loss_at(step, int(sys.argv[3]))))
        time.sleep(0.02)
