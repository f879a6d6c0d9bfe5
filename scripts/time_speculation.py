#!/usr/bin/env python3
"""Times one greedy stream on each prompt of fixtures/speculation-prompts.json, on several servers in turns.

scripts/time_speculation.py ROUNDS NAME=URL NAME=URL...
"""

import json
import statistics
import sys
import time
import urllib.request
from pathlib import Path

PROMPTS = Path(__file__).parent.parent / "fixtures" / "speculation-prompts.json"
MAX_TOKENS = 128


def decode(url: str, prompt: str) -> tuple[float, str]:
    """Tokens a second after the first, and the text."""
    body = {
        "messages": [{"role": "user", "content": prompt}],
        "max_tokens": MAX_TOKENS,
        "temperature": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    request = urllib.request.Request(
        f"{url}/v1/chat/completions", json.dumps(body).encode(), {"content-type": "application/json"}
    )
    times: list[float] = []
    text, tokens = "", 0
    with urllib.request.urlopen(request, timeout=600) as reply:
        for line in reply:
            if not line.startswith(b"data: {"):
                continue
            chunk = json.loads(line[len("data: ") :])
            tokens = (chunk.get("usage") or {}).get("completion_tokens", tokens)
            if chunk["choices"] and (piece := chunk["choices"][0]["delta"].get("content")):
                times.append(time.perf_counter())
                text += piece
    return (tokens - 1) / (times[-1] - times[0]), text


def main(rounds: int, servers: dict[str, str]) -> None:
    for kind, prompt in json.loads(PROMPTS.read_text()).items():
        runs = [{name: decode(url, prompt) for name, url in servers.items()} for _ in range(rounds)]
        first = next(iter(servers))
        for name in servers:
            rate = statistics.median(run[name][0] for run in runs)
            ratio = statistics.median(run[first][0] / run[name][0] for run in runs)
            same = "the same" if all(run[name][1] == runs[0][first][1] for run in runs) else "other"
            print(f"{kind:8} {name:16} {rate:6.1f} tokens/s   {first} is {ratio:.2f}x   {same} text", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), dict(argument.split("=", 1) for argument in sys.argv[2:]))
