"""Prints src/stacks/python/python_layouts.inc: where each CPython keeps what a stack is read from.

Each offset comes from compiling offsetof() against the headers of an interpreter named on the command line.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

NEWEST = 99

PROGRAM = """
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
%s
#define STATE_BIT(name) ({ PyASCIIObject text = {0}; unsigned bits = 0; text.state.name = 1; \\
                           memcpy(&bits, &text.state, sizeof bits); __builtin_ctz(bits); })
int main(void) {
%s
}
"""
HEADERS = [
    "pystate",
    "pycore_pystate",
    "pycore_runtime",
    "pycore_interp",
    "pycore_frame",
    "pycore_interpframe",
]

# Since 3.13 a process publishes these itself, which covers patch releases that move them.
PUBLISHED = {
    "runtime_interpreters": "runtime_state.interpreters_head",
    "interpreter_next": "interpreter_state.next",
    "interpreter_threads": "interpreter_state.threads_head",
    "interpreter_gil": "interpreter_state.ceval_gil",
    "thread_next": "thread_state.next",
    "thread_frame": "thread_state.current_frame",
    "thread_pthread": "thread_state.thread_id",
    "thread_tid": "thread_state.native_thread_id",
}


@dataclass(frozen=True, order=True)
class Interpreter:
    minor: int
    free_threaded: bool
    include: str


def describe(python: str) -> Interpreter:
    code = "import sys, sysconfig; print(sys.version_info[1], sys.abiflags, sysconfig.get_path('include'))"
    minor, flags, include = subprocess.check_output([python, "-c", code], text=True).strip().split(" ", 2)
    return Interpreter(int(minor), "t" in flags, include)


def expressions(python: Interpreter) -> Iterator[tuple[str, str]]:
    """Each field that this version has, in the order of struct PythonLayout."""
    frame = "_PyInterpreterFrame" if python.minor >= 11 else "PyFrameObject"
    own_bytecode = 14 if python.free_threaded else NEWEST
    table = [
        ("runtime_interpreters", 7, NEWEST, "offsetof(_PyRuntimeState, interpreters.head)"),
        ("runtime_gil", 7, 11, "offsetof(_PyRuntimeState, ceval.gil)"),
        ("interpreter_next", 6, NEWEST, "offsetof(PyInterpreterState, next)"),
        ("interpreter_threads", 6, 10, "offsetof(PyInterpreterState, tstate_head)"),
        ("interpreter_threads", 11, NEWEST, "offsetof(PyInterpreterState, threads.head)"),
        ("interpreter_gil", 12, NEWEST, "offsetof(PyInterpreterState, ceval.gil)"),
        ("gil_holder", 7, NEWEST, "offsetof(struct _gil_runtime_state, last_holder)"),
        ("gil_size", 7, NEWEST, "sizeof(struct _gil_runtime_state)"),
        ("thread_next", 6, NEWEST, "offsetof(PyThreadState, next)"),
        ("thread_frame", 6, 10, "offsetof(PyThreadState, frame)"),
        ("thread_frame", 11, 12, "offsetof(PyThreadState, cframe)"),
        ("thread_frame", 13, NEWEST, "offsetof(PyThreadState, current_frame)"),
        ("cframe_frame", 11, 12, "offsetof(_PyCFrame, current_frame)"),
        ("thread_pthread", 6, NEWEST, "offsetof(PyThreadState, thread_id)"),
        ("thread_tid", 11, NEWEST, "offsetof(PyThreadState, native_thread_id)"),
        ("frame_back", 6, 10, f"offsetof({frame}, f_back)"),
        ("frame_back", 11, NEWEST, f"offsetof({frame}, previous)"),
        ("frame_code", 6, 12, f"offsetof({frame}, f_code)"),
        ("frame_code", 13, NEWEST, f"offsetof({frame}, f_executable)"),
        ("frame_instruction", 6, 10, f"offsetof({frame}, f_lasti)"),
        ("frame_instruction", 11, 12, f"offsetof({frame}, prev_instr)"),
        ("frame_instruction", 13, NEWEST, f"offsetof({frame}, instr_ptr)"),
        ("frame_is_entry", 11, 11, f"offsetof({frame}, is_entry)"),
        ("frame_owner", 12, NEWEST, f"offsetof({frame}, owner)"),
        ("first_native_owner", 12, 13, "FRAME_OWNED_BY_CSTACK"),
        ("first_native_owner", 14, NEWEST, "FRAME_OWNED_BY_INTERPRETER"),
        ("frame_bytecode_index", own_bytecode, NEWEST, f"offsetof({frame}, tlbc_index)"),
        ("code_bytecodes", own_bytecode, NEWEST, "offsetof(PyCodeObject, co_tlbc)"),
        ("bytecodes_entries", own_bytecode, NEWEST, "offsetof(_PyCodeArray, entries)"),
        ("code_file", 6, NEWEST, "offsetof(PyCodeObject, co_filename)"),
        ("code_name", 6, NEWEST, "offsetof(PyCodeObject, co_name)"),
        ("code_first_line", 6, NEWEST, "offsetof(PyCodeObject, co_firstlineno)"),
        ("code_flags", 6, NEWEST, "offsetof(PyCodeObject, co_flags)"),
        ("resumable_flags", 6, NEWEST, "CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR"),
        ("code_lines", 6, 9, "offsetof(PyCodeObject, co_lnotab)"),
        ("code_lines", 10, NEWEST, "offsetof(PyCodeObject, co_linetable)"),
        ("code_instructions", 11, NEWEST, "offsetof(PyCodeObject, co_code_adaptive)"),
        ("object_type", 6, NEWEST, "offsetof(PyObject, ob_type)"),
        ("bytes_size", 6, NEWEST, "offsetof(PyVarObject, ob_size)"),
        ("bytes_data", 6, NEWEST, "offsetof(PyBytesObject, ob_sval)"),
        ("text_length", 6, NEWEST, "offsetof(PyASCIIObject, length)"),
        ("text_state", 6, NEWEST, "offsetof(PyASCIIObject, state)"),
        ("text_kind_bit", 6, NEWEST, "STATE_BIT(kind)"),
        ("text_compact_bit", 6, NEWEST, "STATE_BIT(compact)"),
        ("text_ascii_bit", 6, NEWEST, "STATE_BIT(ascii)"),
        ("text_ascii_data", 6, NEWEST, "sizeof(PyASCIIObject)"),
        ("text_wide_data", 6, NEWEST, "sizeof(PyCompactUnicodeObject)"),
    ]
    for name, first, last, expression in table:
        if first <= python.minor <= last:
            yield name, expression
    if python.minor >= 13:
        for name, member in PUBLISHED.items():
            yield f"published_{name}", f"offsetof(_Py_DebugOffsets, {member})"


def measure(python: Interpreter) -> list[str]:
    present = [name for name in HEADERS if Path(python.include, "internal", f"{name}.h").exists()]
    includes = "\n".join(f"#include <internal/{name}.h>" for name in present)
    prints = "\n".join(f'printf(".{name} = %d\\n", (int)({value}));' for name, value in expressions(python))
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/offsets"
        compiler = ["cc", "-w", "-I", python.include, "-x", "c", "-o", program, "-"]
        subprocess.run(compiler, input=PROGRAM % (includes, prints), text=True, check=True)
        return subprocess.check_output([program], text=True).splitlines()


def row(python: Interpreter) -> str:
    fields = [
        f".minor = {python.minor}",
        f".free_threaded = {str(python.free_threaded).lower()}",
        *measure(python),
    ]
    lines = ["PythonLayout{"]
    for field in fields:
        if len(lines) == 1 or len(lines[-1]) + len(field) > 106:
            lines.append("   ")
        lines[-1] += f" {field},"
    return "\n".join([*lines, "},"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", help="one interpreter of each version")
    print("// Generated by scripts/python_layouts.py; `make python-layouts` writes it anew.")
    for python in sorted(map(describe, parser.parse_args().pythons)):
        print(row(python))


if __name__ == "__main__":
    main()
