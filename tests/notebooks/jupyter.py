"""A real Jupyter server on loopback, used as a browser uses it."""

import json
import secrets
import socket
import subprocess
import sys
import time
import urllib.request
import uuid

import websocket

from support.harness import PATIENCE, wait_for


def jupyter_env(medic):
    names = ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    return {name: str(medic.folder / name.lower()) for name in names}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    def __init__(self, medic, under=()):
        self.token, self.log = secrets.token_hex(16), medic.folder / "server.log"
        flags = ["--ip=127.0.0.1", "--port=0", "--allow-root", "--ServerApp.open_browser=False"]
        medic.env |= jupyter_env(medic) | {"JUPYTER_TOKEN": self.token}
        medic.env.pop("PYTEST_CURRENT_TEST", None)  # under which ipykernel leaves its descriptors alone
        with self.log.open("w") as log:
            command = [*under, sys.executable, "-m", "jupyter_server", *flags]
            self.process = medic.spawn(command, stdout=log, stderr=subprocess.STDOUT)
        runtime = medic.folder / "jupyter_runtime_dir"
        about = wait_for(
            lambda: [text for f in runtime.glob("jpserver-*.json") if (text := f.read_text())], "Jupyter"
        )
        port = json.loads(about[0])["port"]
        self.address = f"127.0.0.1:{port}"
        wait_for(lambda: is_listening(port), "Jupyter to listen")

    def call(self, method, path, **body):
        request = urllib.request.Request(
            f"http://{self.address}/api/{path}",
            data=json.dumps(body).encode() if method == "POST" else None,
            headers={"Authorization": f"token {self.token}"},
            method=method,
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, timeout=PATIENCE
        ) as answer:
            return json.loads(answer.read() or "null")


class Notebook:
    def __init__(self, server, kernel="jobmedic"):
        self.server, self.session, self.received = server, uuid.uuid4().hex, []
        self.path = "kernels/" + server.call("POST", "kernels", name=kernel)["id"]
        self.connect()

    def connect(self):
        self.socket = websocket.create_connection(
            f"ws://{self.server.address}/api/{self.path}/channels?session_id={self.session}",
            header=[f"Authorization: token {self.server.token}"],
            timeout=PATIENCE,
            http_no_proxy=["127.0.0.1"],
        )

    def reconnect(self):
        """As JupyterLab does after a restart, it asks until the new kernel's output is seen to arrive."""
        self.socket.close()
        self.connect()

        def is_heard():
            asked = self.send("kernel_info_request", {})
            self.read_until(lambda m: m["channel"] == "shell" and m["parent_header"].get("msg_id") == asked)
            requests.add(asked)
            return any(
                m["channel"] == "iopub" and m["parent_header"].get("msg_id") in requests
                for m in self.received
            )

        requests = set()
        wait_for(is_heard, "the restarted kernel's output")

    def send(self, kind, content):
        header = {"msg_id": uuid.uuid4().hex, "msg_type": kind, "session": self.session, "version": "5.3"}
        request = {"channel": "shell", "header": header, "parent_header": {}, "metadata": {}}
        self.socket.send(json.dumps(request | {"content": content}))
        return header["msg_id"]

    def begin(self, code):
        content = {"code": code, "silent": False, "store_history": True, "stop_on_error": False}
        return self.send("execute_request", content)

    def read_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while True:
            assert time.monotonic() < deadline, self.received[-3:]
            # The server's pings would keep a plain recv() from ever timing out.
            kind, data = self.socket.recv_data(control_frame=True)
            if kind != websocket.ABNF.OPCODE_TEXT:
                continue
            self.received.append(json.loads(data))
            if condition(self.received[-1]):
                return

    def output(self, cell):
        """What stands under the cell."""
        own = [
            m["content"]
            for m in self.received
            if m["parent_header"].get("msg_id") == cell and m["channel"] == "iopub"
        ]
        return "".join(content.get("text", "") + content.get("ename", "") for content in own)

    def await_state(self, state, cell=None):
        self.read_until(
            lambda m: (
                m["content"].get("execution_state") == state and m["parent_header"].get("msg_id") == cell
            )
        )

    def run(self, code):
        cell = self.begin(code)
        self.await_state("idle", cell)
        return self.output(cell)

    def die_of(self, code):
        cell = self.begin(code)
        self.await_state("restarting")
        return self.output(cell)

    def begin_long(self, code):
        """Returns once the cell has printed something."""
        cell = self.begin(code)
        self.read_until(lambda _: self.output(cell))
        return cell

    def interrupt(self, cell):
        self.server.call("POST", self.path + "/interrupt")
        self.await_state("idle", cell)
        return self.output(cell)
