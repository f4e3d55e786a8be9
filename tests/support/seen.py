"""Waiting until the recorder has seen something, where sleeping would only make it likely."""

import textwrap

from support.harness import wait_for

# Polls the newest journal below the working folder. Quotes in a recorded command are escaped, so a pattern
# with quotes never finds the job's own source.
_WAITER = """
def until_recorded(pattern):
    import glob, os, re, time
    def journal():
        with open(max(glob.glob("**/events.jsonl", recursive=True), key=os.path.getmtime)) as file:
            return file.read()
    while not re.search(pattern, journal()):
        time.sleep(0.01)
def until_seen():
    import os, re, sys
    until_recorded('"pid":%d,.*"command":."%s"' % (os.getpid(), re.escape(sys.executable)))
"""


def with_waiters(code):
    """Python source that may call until_recorded(pattern), and until_seen() for its own process."""
    return _WAITER + textwrap.dedent(code)


def journal_of(run):
    return wait_for(lambda: (file := run.record / "events.jsonl").exists() and file.read_text(), "the record")


def until_recorded(run, text):
    wait_for(lambda: text in journal_of(run), text)
