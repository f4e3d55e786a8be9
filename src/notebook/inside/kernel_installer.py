"""Has ipykernel install its usual kernel, and puts jobmedic in front of its command. Answers in JSON."""

import json
import os
import sys
from typing import Any


def is_ours(folder: str) -> bool:
    with open(os.path.join(folder, "kernel.json"), encoding="utf-8") as file:
        return "jobmedic" in json.load(file).get("metadata", {})


def install(wish: "dict[str, Any]") -> "dict[str, str]":
    try:
        from ipykernel import kernelspec
        from jupyter_core.paths import jupyter_data_dir
    except ImportError:
        return {"missing": "ipykernel"}
    prefix = wish["prefix"]
    home = os.path.join(prefix, "share", "jupyter") if prefix else jupyter_data_dir()
    folder = os.path.join(home, "kernels", wish["name"])
    if os.path.exists(os.path.join(folder, "kernel.json")) and not is_ours(folder):
        return {"taken": folder}
    title = wish["title"] or f"Python ({os.path.basename(sys.prefix)}, jobmedic)"
    folder = kernelspec.install(user=not prefix, prefix=prefix, kernel_name=wish["name"], display_name=title)
    path = os.path.join(folder, "kernel.json")
    with open(path, encoding="utf-8") as file:
        spec = json.load(file)
    spec["argv"] = wish["wrapper"] + spec["argv"]
    spec.setdefault("metadata", {})["jobmedic"] = {}
    with open(path, "w", encoding="utf-8") as file:
        json.dump(spec, file, indent=1)
    return {"folder": folder, "title": title, "python": sys.executable}


try:
    answer = install(json.loads(sys.argv[1]))
except Exception as error:
    answer = {"error": str(error)}
print("\n" + json.dumps(answer))
