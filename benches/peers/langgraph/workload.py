"""The workload, validators and scripted model. Import first: it turns tracing off."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import NotRequired, TypedDict

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"


class Answer(TypedDict):
    user: str
    value: str


class Stage(TypedDict):
    id: str
    prompt: str
    tool: str
    description: str
    invalid: Answer
    valid: Answer
    feedback: str
    ask: str
    retry: str


class Workload(TypedDict):
    greeting: str
    chatter: str
    accepted: str
    done: str
    stages: list[Stage]


class Call(TypedDict):
    id: str
    name: str
    args: dict[str, str]


class Message(TypedDict):
    who: str
    content: str
    tool_calls: NotRequired[list[Call]]
    tool_call_id: NotRequired[str]


W: Workload = json.loads((Path(__file__).parent.parent / "workload.json").read_text())
STAGES = W["stages"]
BY_TOOL = {s["tool"]: s for s in STAGES}
calls: Counter[str] = Counter()


def script() -> list[tuple[str, str]]:
    """The seven (user text, expected reply) pairs of one session."""
    turns = [(W["greeting"], STAGES[0]["ask"])]
    for s, after in zip(STAGES, [n["ask"] for n in STAGES[1:]] + [W["done"]]):
        turns += [(s["invalid"]["user"], s["retry"]), (s["valid"]["user"], after)]
    return turns


def valid_name(v: str) -> bool:
    calls["tool"] += 1
    return len(v.split()) >= 2


def valid_dob(v: str) -> bool:
    calls["tool"] += 1
    y, m, d = map(int, v.split("-"))
    return 1900 <= y <= 2100 and 1 <= m <= 12 and 1 <= d <= 31


def valid_address(v: str) -> bool:
    calls["tool"] += 1
    return v[:1].isdigit() and "," in v


def model(system: str, tool: str, messages: list[Message]) -> Message:
    """Answers from the offered tool and the text of the last message."""
    last = messages[-1]["content"]
    calls["model"] += 1
    s = BY_TOOL[tool]
    assert system == s["prompt"]
    for answer in (s["invalid"], s["valid"]):
        if last == answer["user"]:
            call: Call = {"id": f"call_{calls['model']:08}", "name": tool, "args": {"value": answer["value"]}}
            return {"who": "assistant", "content": "", "tool_calls": [call]}
    return {"who": "assistant", "content": s["retry"] if last == s["feedback"] else s["ask"]}
