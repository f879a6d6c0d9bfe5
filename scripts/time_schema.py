"""Times one stream with no schema, with one that the workers know, and with a new one, in turns."""

import json
import statistics
import sys
import time
import urllib.request
from typing import Any

ROUNDS = 11
TOKENS = 128


def people(longest_name: int) -> dict[str, Any]:
    fields = {
        "name": {"type": "string", "maxLength": longest_name},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
        "job": {"type": "string"},
        "status": {"enum": ["active", "retired"]},
    }
    person = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    schema = {"type": "array", "items": person, "minItems": 20}
    return {"type": "json_schema", "json_schema": {"name": "people", "schema": schema}}


def tokens_per_second(url: str, response_format: dict[str, Any] | None) -> float:
    body = {
        "messages": [{"role": "user", "content": "List twenty people, with their ages and jobs, as JSON."}],
        "response_format": response_format,
        "temperature": 0,
        "max_tokens": TOKENS,
        "ignore_eos": True,
        "stream": True,
    }
    with urllib.request.urlopen(f"{url}/v1/chat/completions", json.dumps(body).encode(), timeout=60) as stream:
        arrivals = [time.monotonic() for line in stream if line.startswith(b"data: {")]
    if len(arrivals) != TOKENS + 1:
        sys.exit(f"a stream had {len(arrivals)} chunks")
    return (TOKENS - 1) / (arrivals[TOKENS - 1] - arrivals[0])


def main(url: str) -> None:
    rates: dict[str, list[float]] = {"no schema": [], "a known schema": [], "a new schema": []}
    for turn in range(ROUNDS + 1):
        for name, response_format in zip(rates, [None, people(40), people(41 + turn)], strict=True):
            rates[name].append(tokens_per_second(url, response_format))
    for name, measured in rates.items():
        ratio = statistics.median(a / b for a, b in zip(measured[1:], rates["no schema"][1:], strict=True))
        print(f"{name:15} {statistics.median(measured[1:]):6.1f} tokens/s {ratio:6.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
