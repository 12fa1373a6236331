"""LangGraph's leanest idiom: plain dict messages, one node a stage, a hand-written tool loop."""

import operator
from collections.abc import Callable, Sequence
from typing import Annotated, TypeAlias, TypedDict, TypeVar

from workload import STAGES, Message, Stage, W, model, valid_address, valid_dob, valid_name

from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from pydantic import BaseModel


T = TypeVar("T")


def concatenate(earlier: list[T], writes: Sequence[list[T]]) -> list[T]:
    return earlier + [item for write in writes for item in write]


class Values(TypedDict, total=False):
    stage: str
    name: str
    dob: str
    address: str


class State(Values, total=False):
    messages: Annotated[list[Message], operator.add]


class DeltaState(Values, total=False):
    """Most checkpoints store only the new messages."""

    messages: Annotated[list[Message], DeltaChannel(concatenate)]


class Args(BaseModel):
    value: str


Graph: TypeAlias = CompiledStateGraph[State, None, State, State]


def add_stage(g: StateGraph[State], s: Stage, valid: Callable[[str], bool], after: str) -> None:
    def node(state: State) -> State | Command[str]:
        new: list[Message] = []
        while True:
            reply = model(s["prompt"], s["tool"], state["messages"] + new)
            new.append(reply)
            if "tool_calls" not in reply:
                return {"messages": new}
            call = reply["tool_calls"][0]
            value = Args.model_validate(call["args"]).value
            ok = valid(value)
            new.append({"who": "tool", "tool_call_id": call["id"], "content": W["accepted"] if ok else s["feedback"]})
            if ok:
                return Command(goto=after, update={"messages": new, s["id"]: value, "stage": after})

    g.add_node(s["id"], node, input_schema=g.state_schema)


def build(checkpointer: BaseCheckpointSaver[str], delta: bool) -> Graph:
    schema: type[State] = DeltaState if delta else State
    g = StateGraph(schema)
    add_stage(g, STAGES[0], valid_name, "dob")
    add_stage(g, STAGES[1], valid_dob, "address")
    add_stage(g, STAGES[2], valid_address, "done")
    g.add_node("done", lambda state: {"messages": [{"who": "assistant", "content": W["done"]}]})
    g.add_conditional_edges(START, lambda state: state.get("stage", "name"))
    return g.compile(checkpointer=checkpointer)


def thread(session: str) -> RunnableConfig:
    return {"configurable": {"thread_id": session}}


def turn(graph: Graph, session: str, text: str) -> str:
    """Saves once, at the end of the turn: the cheapest setting that is still durable."""
    said: State = {"messages": [{"who": "user", "content": text}]}
    reply: str = graph.invoke(said, thread(session), durability="exit")["messages"][-1]["content"]
    return reply
