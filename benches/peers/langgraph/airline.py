"""Runs the recorded airline conversations on LangGraph and prints one JSON line."""

import argparse
import json
import time
from collections import deque
from contextlib import AbstractContextManager

from airline_graphs import Workload, lean, usual

import httpx
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver


def open_saver(store: str) -> AbstractContextManager[SqliteSaver | PostgresSaver]:
    if store.startswith("sqlite:"):
        return SqliteSaver.from_conn_string(store.removeprefix("sqlite:"))
    return PostgresSaver.from_conn_string(store)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("style", choices=["usual", "lean", "lean-delta"])
    parser.add_argument("model", help="the URL of the loopback model")
    parser.add_argument("store")
    arguments = parser.parse_args()
    client = httpx.Client(base_url=arguments.model, trust_env=False)
    workload: Workload = client.get("/workload").json()
    results: deque[str] = deque()

    with open_saver(arguments.store) as saver:
        saver.setup()
        if arguments.style == "usual":
            turn = usual(workload, arguments.model, results.popleft, saver)
        else:
            turn = lean(workload, client, results.popleft, saver, delta=arguments.style == "lean-delta")
        cpu_before, started = time.process_time(), time.perf_counter()
        for number, conversation in enumerate(workload["conversations"]):
            for exchange in conversation:
                results.extend(exchange["results"])
                reply = turn(str(number), exchange["said"])
                assert reply == (exchange["reply"] or exchange["results"][-1]) and not results
        cpu, wall = time.process_time() - cpu_before, time.perf_counter() - started

    turns = sum(map(len, workload["conversations"]))
    figures = {"cpu_us_per_turn": cpu * 1e6 / turns, "wall_us_per_turn": wall * 1e6 / turns}
    print(json.dumps({"peer": f"langgraph/{arguments.style}", "turns": turns, **figures}))


if __name__ == "__main__":
    main()
