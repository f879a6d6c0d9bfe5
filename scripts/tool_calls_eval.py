"""Asks a server the prompts of fixtures/tool-prompts.json with OpenAI's client, greedily, and counts its calls.

usage: tool_calls_eval.py BASE_URL [PROMPTS]
"""

import json
import sys
from pathlib import Path
from typing import Any

import jsonschema
import openai


def parsed(calls: list[Any], tools: dict[str, Any]) -> list[dict[str, Any]] | None:
    """None unless each call names a tool that was offered, and has arguments that are valid under its schema."""
    try:
        made = [{"name": call.function.name, "arguments": json.loads(call.function.arguments)} for call in calls]
        for call in made:
            jsonschema.validate(call["arguments"], tools[call["name"]]["parameters"])
    except (KeyError, ValueError, jsonschema.ValidationError):
        return None
    return made


def plain(value: Any) -> Any:
    return value.casefold() if isinstance(value, str) else value


def fits(made: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """An optional argument that the prompt left open may have any value."""
    return made["name"] == wanted["name"] and all(
        plain(made["arguments"].get(key)) == plain(value) for key, value in wanted["arguments"].items()
    )


def main(url: str, prompts: str = str(Path(__file__).parent.parent / "fixtures/tool-prompts.json")) -> None:
    suite = json.loads(Path(prompts).read_text(encoding="utf-8"))
    client = openai.OpenAI(base_url=url, api_key="unused")
    model = client.models.list().data[0].id
    formed = right = declined = 0
    for case in suite["cases"]:
        tools = {name: suite["tools"][name] for name in case["tools"]}
        reply = client.chat.completions.create(
            model=model,
            messages=[{"role": "user", "content": case["ask"]}],
            tools=[{"type": "function", "function": {"name": name, **tool}} for name, tool in tools.items()],
            parallel_tool_calls=True,
            temperature=0,
            max_tokens=160,
        )
        message = reply.choices[0].message
        made, wanted = parsed(message.tool_calls or [], tools), case["calls"]
        if wanted:
            good = made is not None and len(made) == len(wanted)
            good = good and all(any(fits(call, one) for call in made or []) for one in wanted)
            formed += bool(made)
            right += good
        else:
            good = made == [] and bool(message.content) and "<tool_call>" not in message.content
            declined += good
        print("right" if good else "WRONG", repr(case["ask"]), made, repr((message.content or "")[:120]), flush=True)
    calling = sum(bool(case["calls"]) for case in suite["cases"])
    print(f"Of {calling} prompts that need calls, {formed} got well-formed ones and {right} the right ones.")
    print(f"Of {len(suite['cases']) - calling} that need none, {declined} got an answer in words.")


if __name__ == "__main__":
    main(*sys.argv[1:])
