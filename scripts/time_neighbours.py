"""Times a plain stream alone and beside a client with a costly schema, in turns."""

import json
import statistics
import sys
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Callable
from typing import Any

from time_schema import TOKENS, people, tokens_per_second

ROUNDS = 7
SECONDS_BETWEEN_REQUESTS = 1.0


def formatted(schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "costly", "schema": schema, "strict": True}}


def matching(pattern: str) -> dict[str, Any]:
    return formatted({"type": "string", "pattern": pattern})


# Each takes a number, which makes its schema one that the workers have not seen.
NEIGHBOURS: dict[str, Callable[[int], dict[str, Any] | None]] = {
    "no schema": lambda _: None,
    "an ordinary schema": lambda n: people(41 + n),
    "repeats of nothing": lambda n: matching(f"^(((){{300}}){{300}}a){{{1000 + n}}}$"),
    "5,000 values": lambda n: formatted({"enum": [f"{value * 7919 % 10007} of {n}" for value in range(5000)]}),
    "slow masks": lambda n: matching(f"[a-m].{{{600 + n}}}$"),
    "a refused pattern": lambda n: matching(f"^(((a?){{300}}){{300}}b){{{1000 + n}}}$"),
}


class Neighbour(threading.Thread):
    """Keeps one request open, and starts at most one a second."""

    sent = 0

    def __init__(self, url: str, name: str) -> None:
        super().__init__(name=name)
        self.url = url
        self.done = threading.Event()
        self.statuses: Counter[int] = Counter()
        self.chunks = 0

    def run(self) -> None:
        while not self.done.is_set():
            next_start = time.monotonic() + SECONDS_BETWEEN_REQUESTS
            self.statuses[self.request()] += 1
            self.done.wait(next_start - time.monotonic())

    def request(self) -> int:
        Neighbour.sent += 1
        body = {
            "messages": [{"role": "user", "content": "Write a long story."}],
            "response_format": NEIGHBOURS[self.name](Neighbour.sent),
            "ignore_eos": True,
            "stream": True,
        }
        try:
            with urllib.request.urlopen(f"{self.url}/v1/chat/completions", json.dumps(body).encode(), 120) as stream:
                while (line := stream.readline()) and not self.done.is_set():
                    self.chunks += line.startswith(b"data: {")
                return int(stream.status)
        except urllib.error.HTTPError as refusal:
            return refusal.code


def main(url: str) -> None:
    """The last two columns are the neighbour's own, and show that it was served, slowed or refused."""
    rows: dict[str, list[tuple[float, ...]]] = {name: [] for name in NEIGHBOURS}
    statuses: dict[str, Counter[int]] = {name: Counter() for name in NEIGHBOURS}
    for _ in range(ROUNDS + 1):
        alone = tokens_per_second(url, None)
        for name in NEIGHBOURS:
            neighbour = Neighbour(url, name)
            neighbour.start()
            start = time.monotonic()
            rate = tokens_per_second(url, None)
            first_token_seconds = time.monotonic() - start - (TOKENS - 1) / rate
            neighbour.done.set()
            neighbour.join()
            rows[name].append((rate / alone, first_token_seconds, neighbour.chunks))
            statuses[name] += neighbour.statuses
    print(f"{'beside':20} {'of alone':>9} {'first token':>12} {'its chunks':>11}  its statuses")
    for name, measured in rows.items():
        ratio, seconds, chunks = (statistics.median(column) for column in zip(*measured[1:], strict=True))
        print(f"{name:20} {ratio:9.3f} {seconds:10.3f} s {chunks:11.0f}  {dict(statuses[name])}")


if __name__ == "__main__":
    main(sys.argv[1])
