"""Stands in for a dead kernel on its output port, to show the verdict under the cell that was running.

The server has not noticed the death yet, since jobmedic is still there, and so it connects again.
Prints "sent" if anyone listened.
"""

import json
import os
import sys
import time

import zmq
from jupyter_client.session import Session

PATIENCE = 3
# The server subscribes once for itself and once for each browser tab, and each tries again every 0.2 s.
QUIET_MS = 700


def bind(socket: "zmq.Socket[bytes]", address: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            socket.bind(address)
            return
        except zmq.ZMQError:  # a child of the kernel holds the port until it has died
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        connection = json.load(file)
    context = zmq.Context()
    socket = context.socket(zmq.XPUB)
    socket.setsockopt(zmq.XPUB_VERBOSE, 1)
    if connection.get("curve_secretkey"):
        socket.curve_secretkey = connection["curve_secretkey"].encode()
        socket.curve_publickey = connection["curve_publickey"].encode()
        socket.curve_server = True
    form = "ipc://{ip}-{iopub_port}" if connection.get("transport") == "ipc" else "tcp://{ip}:{iopub_port}"
    bind(socket, form.format(**connection))
    if not socket.poll(PATIENCE * 1000):
        return
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline and socket.poll(QUIET_MS):
        socket.recv()
    session = Session(
        key=connection["key"].encode(), signature_scheme=connection.get("signature_scheme", "hmac-sha256")
    )
    content = {"name": "stderr", "text": os.environ["JOBMEDIC_KERNEL_VERDICT"]}
    session.send(socket, "stream", content, parent=json.loads(sys.argv[2]), ident=b"stream.stderr")
    context.destroy(linger=1000)
    print("sent")


main()
