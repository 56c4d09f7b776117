"""Parses tests/scenarios/*.txt. It runs nothing, so any way of reading features can replay the same files.

A file starts with comment lines that say what it shows. Sections follow, each under a line that starts with `==`:

    == definitions           The YAML.
    == events FILE           A file that the definitions name, as CSV or JSON lines. `500 * TEXT` repeats a line.
    == read [OPTIONS]        Requests, each a JSON object of keys, time and inputs. Indented below each one:
                             `FEATURE = JSON`, then `within RELATIVE_ERROR` if it need not be exact.
    == error [STATUS]        The read above must be refused, with a message that holds each of these lines.
    == or error [STATUS]     The read above must either give its values or be refused in this way.

In reads and errors, blank lines and lines that start with `#` are ignored.
"""

import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path

SCENARIO_PATHS = sorted((Path(__file__).parent / "scenarios").glob("*.txt"))


@dataclass
class Expectation:
    value: object
    relative_error: float = 0.0

    def accepts(self, actual):
        """`actual` is a value as the program writes it in JSON."""
        return same_json(self.value, actual, self.relative_error)


@dataclass
class Request:
    inputs: dict
    expected: dict[str, Expectation] = field(default_factory=dict)


@dataclass
class Refusal:
    statuses: list[int]
    words: list[str]
    required: bool


@dataclass
class Read:
    options: list[str]
    requests: list[Request]
    refusal: Refusal | None = None


@dataclass
class Scenario:
    definitions: str = ""
    event_files: dict[str, str] = field(default_factory=dict)
    reads: list[Read] = field(default_factory=list)


def parse_scenario(text):
    scenario = Scenario()
    _, *pieces = re.split(r"^== (.*)\n", text, flags=re.MULTILINE)
    for heading, body in zip(pieces[::2], pieces[1::2], strict=True):
        match heading.split():
            case ["definitions"]:
                scenario.definitions = body
            case ["events", name]:
                scenario.event_files[name] = expand_repeats(body.rstrip("\n") + "\n")
            case ["read", *options]:
                scenario.reads.append(Read(options, parse_requests(body)))
            case ["error", *status] | ["or", "error", *status]:
                statuses = [int(number) for number in status] or [1, 2]
                scenario.reads[-1].refusal = Refusal(statuses, content_lines(body), heading.startswith("error"))
            case _:
                raise ValueError(f"unknown section: {heading}")
    if not scenario.reads or not all(map(checks_something, scenario.reads)):
        raise ValueError("a scenario needs reads, each with expected values or an error")
    return scenario


def checks_something(read):
    if read.refusal and read.refusal.required:
        return bool(read.refusal.words)
    return bool(read.requests) and all(request.expected for request in read.requests)


def expand_repeats(body):
    return re.sub(r"^(\d+) \* (.*\n)", lambda repeat: int(repeat[1]) * repeat[2], body, flags=re.MULTILINE)


def content_lines(body):
    return [line for line in body.splitlines() if line.strip() and not line.lstrip().startswith("#")]


def parse_requests(body):
    requests = []
    for line in content_lines(body):
        if found := re.fullmatch(r"\s+(\w+) = (.*?)(?: within ([\d.e-]+))?", line):
            requests[-1].expected[found[1]] = Expectation(json.loads(found[2]), float(found[3] or 0))
        else:
            requests.append(Request(json.loads(line)))
    return requests


def same_json(expected, actual, error):
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(same_json(expected[k], actual[k], error) for k in expected)
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(
            same_json(*two, error) for two in zip(expected, actual, strict=True)
        )
    # JSON has one kind of number, so 3 equals 3.0. But true is not 1.
    if type(expected) in (int, float) and type(actual) in (int, float):
        return math.isclose(expected, actual, rel_tol=error) if error else expected == actual
    return type(expected) is type(actual) and expected == actual
