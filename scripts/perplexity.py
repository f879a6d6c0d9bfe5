"""Prints a server's perplexity on text files, from its prompt logprobs. Usage: perplexity.py URL FILE...

It scores the second half of each whole window, so that its figures compare with llama-perplexity's at -c 512.
"""

import json
import math
import sys
import urllib.request
from pathlib import Path
from typing import Any

WINDOW_TOKENS = 512


def post(url: str, body: dict[str, Any]) -> Any:
    with urllib.request.urlopen(url, json.dumps(body).encode(), timeout=600) as response:
        return json.load(response)


def main(url: str, *files: str) -> None:
    logprobs: list[float] = []
    for file in files:
        ids = post(f"{url}/tokenize", {"prompt": Path(file).read_text(encoding="utf-8")})["tokens"]
        for start in range(0, len(ids) - WINDOW_TOKENS + 1, WINDOW_TOKENS):
            window = {"prompt": ids[start : start + WINDOW_TOKENS], "echo": True, "logprobs": 0, "max_tokens": 0}
            scores = post(f"{url}/v1/completions", window)["choices"][0]["logprobs"]["token_logprobs"]
            logprobs += scores[WINDOW_TOKENS // 2 + 1 :]
    if not logprobs:
        sys.exit(f"no file has {WINDOW_TOKENS} tokens")
    print(f"{math.exp(-sum(logprobs) / len(logprobs)):.4f} over {len(logprobs)} tokens")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
