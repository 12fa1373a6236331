"""The airline agent, as LangGraph's manual writes it and as cheaply as it can be written.

Both save once a turn. Their tools do no work: each returns the next recorded result.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypedDict

from flow import concatenate, thread

import httpx
from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import SecretStr

TRANSFER = "transfer_to_human_agents"

Json: TypeAlias = dict[str, Any]
# From a session's name and what its user says, to the text of the turn's last message.
Turn: TypeAlias = Callable[[str, str], str]


class Exchange(TypedDict):
    said: str
    results: list[str]
    reply: str | None


class Workload(TypedDict):
    policy: str
    tools: list[Json]
    conversations: list[list[Exchange]]


class Batch(TypedDict):
    """A delta channel would turn a bare dict with a role into LangChain's costlier message."""

    messages: list[Json]


class Whole(TypedDict):
    batches: Annotated[list[Batch], operator.add]


class Delta(TypedDict):
    batches: Annotated[list[Batch], DeltaChannel(concatenate)]


def usual(workload: Workload, url: str, next_result: Callable[[], str], saver: BaseCheckpointSaver[str]) -> Turn:
    """`ChatOpenAI`, `MessagesState` and `ToolNode`."""
    tools = [
        StructuredTool(
            name=function["name"],
            description=function["description"],
            args_schema=function["parameters"],
            func=lambda **_: next_result(),
        )
        for function in (tool["function"] for tool in workload["tools"])
    ]
    chat = ChatOpenAI(model="recorded", base_url=url, api_key=SecretStr("none"), use_responses_api=False)
    model = chat.bind_tools(workload["tools"])
    policy = SystemMessage(workload["policy"])

    def ask(state: MessagesState) -> dict[str, list[AnyMessage]]:
        return {"messages": [model.invoke([policy, *state["messages"]])]}

    builder = StateGraph(MessagesState)
    builder.add_node("ask", ask)
    builder.add_node("tools", ToolNode(tools))
    builder.add_edge(START, "ask")
    builder.add_conditional_edges("ask", tools_condition)
    builder.add_conditional_edges("tools", lambda state: END if state["messages"][-1].name == TRANSFER else "ask")
    graph = builder.compile(checkpointer=saver)

    def turn(session: str, text: str) -> str:
        said: MessagesState = {"messages": [HumanMessage(text)]}
        return str(graph.invoke(said, thread(session), durability="exit")["messages"][-1].content)

    return turn


def lean(
    workload: Workload,
    client: httpx.Client,
    next_result: Callable[[], str],
    saver: BaseCheckpointSaver[str],
    delta: bool,
) -> Turn:
    """One node with its own tool loop, plain dict messages, and no SDK."""
    policy = {"role": "system", "content": workload["policy"]}

    def agent(state: Whole) -> Whole:
        earlier = [message for batch in state["batches"] for message in batch["messages"]]
        new: list[Json] = []
        while True:
            request = {"model": "recorded", "messages": [policy, *earlier, *new], "tools": workload["tools"]}
            answer = client.post("/chat/completions", json=request).raise_for_status().json()["choices"][0]["message"]
            calls = answer.get("tool_calls", [])
            new.append(answer)
            new.extend({"role": "tool", "tool_call_id": call["id"], "content": next_result()} for call in calls)
            if not calls or calls[-1]["function"]["name"] == TRANSFER:
                return {"batches": [{"messages": new}]}

    schema: type[Whole] = Delta if delta else Whole
    builder = StateGraph(schema)
    builder.add_node("agent", agent, input_schema=schema)
    builder.add_edge(START, "agent")
    graph = builder.compile(checkpointer=saver)

    def turn(session: str, text: str) -> str:
        said: Whole = {"batches": [{"messages": [{"role": "user", "content": text}]}]}
        return str(graph.invoke(said, thread(session), durability="exit")["batches"][-1]["messages"][-1]["content"])

    return turn
