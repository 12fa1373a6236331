"""Runs the intake workload on LangGraph and prints one JSON line."""

import argparse
import json
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path

from workload import STAGES, W, calls, script

from flow import Graph, build, thread, turn
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver


def blob_bytes(x: object) -> int:
    if isinstance(x, dict):
        x = list(x.values())
    if isinstance(x, (list, tuple)):
        return sum(map(blob_bytes, x))
    return len(x) if isinstance(x, (bytes, bytearray)) else 0


def stored(saver: InMemorySaver | SqliteSaver, session: str) -> int:
    """Serialised payload bytes of one session, without keys or indexes."""
    if isinstance(saver, InMemorySaver):
        rest = [v for table in (saver.writes, saver.blobs) for k, v in table.items() if k[0] == session]
        return blob_bytes([saver.storage[session], rest])
    sums = ["sum(length(checkpoint) + length(metadata)) from checkpoints", "sum(length(value)) from writes"]
    return sum(saver.conn.execute(f"select {s} where thread_id = ?", (session,)).fetchone()[0] or 0 for s in sums)


def intake(graph: Graph, sessions: int) -> dict[str, int]:
    turns = script()

    def session(name: str) -> None:
        before = calls["model"], calls["tool"]
        for text, reply in turns:
            assert turn(graph, name, text) == reply
        assert (calls["model"] - before[0], calls["tool"] - before[1]) == (12, 6)

    for i in range(5):
        session(f"warm-{i}")
    start = time.perf_counter()
    for i in range(sessions):
        session(f"s-{i:08}")
    wall = time.perf_counter() - start
    for i in range(sessions):
        state = graph.get_state(thread(f"s-{i:08}")).values
        assert all(state[s["id"]] == s["valid"]["value"] for s in STAGES) and len(state["messages"]) == 26
    return {"wall_us_per_turn": round(wall * 1e6 / sessions / len(turns))}


def long(graph: Graph, sessions: int) -> dict[str, int]:
    """Text-only sessions; each figure is the median of the nine turns centred on it."""
    runs: list[list[float]] = []
    for i in range(sessions):
        runs.append([])
        for _ in range(1004):
            start = time.perf_counter()
            assert turn(graph, f"s-{i:08}", W["chatter"]) == STAGES[0]["ask"]
            runs[-1].append((time.perf_counter() - start) * 1e6)
        assert len(graph.get_state(thread(f"s-{i:08}")).values["messages"]) == 2008
    return {
        f"wall_us_turn_{n}": round(statistics.median(us for run in runs for us in run[n - 5 : n + 4]))
        for n in (10, 100, 1000)
    }


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("sessions", type=int)
    p.add_argument("--saver", choices=["memory", "sqlite"], default="memory")
    p.add_argument("--long", action="store_true")
    p.add_argument("--delta", action="store_true")
    a = p.parse_args()
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
        db = Path(folder) / "sessions.db"
        saver = InMemorySaver() if a.saver == "memory" else SqliteSaver(sqlite3.connect(db, check_same_thread=False))
        figures = (long if a.long else intake)(build(saver, a.delta), a.sessions)
        figures["stored_bytes_per_session"] = stored(saver, "s-00000000")
    peer = f"langgraph/{a.saver}{'/delta' if a.delta else ''}"
    print(json.dumps({"peer": peer, "sessions": a.sessions, **figures}))


if __name__ == "__main__":
    main()
