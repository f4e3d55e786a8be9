"""The source and the rule files name the same messages and causes."""

import json
import re

from support.harness import ROOT


def text_of(pattern):
    return "".join(file.read_text() for file in ROOT.glob(pattern))


def test_every_message_is_both_defined_and_used():
    defined = set()
    for section, body in re.findall(r"^\[(\w+)\]\n((?:.+\n)+)", text_of("rules/en/messages.toml"), re.M):
        defined |= {f"{section}.{name}" for name in re.findall(r"^([\w-]+) =", body, re.M)}
    sections = "|".join({name.split(".")[0] for name in defined})
    users = "".join(text_of(f"src/{layer}/*.cc") for layer in ("diagnose", "present", "supervise", "record"))
    used = set(re.findall(rf'"((?:{sections})\.[a-z-]+)"', users + text_of("rules/signatures/*.toml")))
    used |= set(re.findall(r'"(gap\.[a-z-]+)"', text_of("src/probe/*.cc")))
    assert used == defined


def test_the_causes_marked_as_detected_are_those_that_can_be_named(medic):
    named = set(re.findall(r'char\* k\w+ = "([a-z.-]+)"', text_of("src/record/verdict.h")))
    named |= set(re.findall(r'^cause = "(.+)"', text_of("rules/signatures/*.toml"), re.M))
    causes = json.loads(medic.call("causes", "--json").stdout)["causes"]
    assert {cause["id"] for cause in causes if cause["detected"]} == named
