"""Takes agent libraries through a round of a tool, with their defaults, and validates every reply by the SDKs' types.

scripts/clients-check gives the address in the variables that the libraries read, and turns their telemetry off.
"""

import asyncio
import json
import time
import unittest
from collections.abc import Iterator
from typing import Any, Literal

import agents
import anthropic
import openai
import pydantic_ai
from anthropic.types import Message, RawMessageStreamEvent
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

MODEL = "small"
ASK = "What is the weather in Oslo?"
RESULT = "It is 21 degrees in Oslo."
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
cities: list[str] = []


def get_weather(city: str) -> str:
    """The weather in a city."""
    cities.append(city)
    return RESULT


class Mood(BaseModel):  # type: ignore[misc]
    mood: Literal["glad", "sad"]


def validated(raw: Any, whole: Any, event: Any) -> Iterator[Any]:
    """The SDKs build their objects without checking them, so this reads the bytes."""
    body = raw.http_response.read().decode()
    if not raw.headers["content-type"].startswith("text/event-stream"):
        yield TypeAdapter(whole).validate_json(body, strict=True)
        return
    adapter = TypeAdapter(event)
    for line in body.split("\n"):
        if line.startswith("data: "):
            yield adapter.validate_json(line.removeprefix("data: "), strict=True)


class ToolRounds(unittest.TestCase):
    def setUp(self) -> None:
        cities.clear()

    def assert_round(self, answer: str) -> None:
        self.assertEqual(cities, ["Oslo"])
        self.assertIn("21", answer)
        cities.clear()

    def test_openai_responses(self) -> None:
        responses = self.enterContext(openai.OpenAI()).responses
        tools = [{"type": "function", "name": "get_weather", "description": get_weather.__doc__, "parameters": SCHEMA}]

        def streamed(**fields: Any) -> Any:
            with responses.stream(**fields) as stream:
                return stream.get_final_response()

        for create in (responses.create, streamed):
            first = create(model=MODEL, input=ASK, tools=tools)
            (call,) = first.output
            output = get_weather(**json.loads(call.arguments))
            result = {"type": "function_call_output", "call_id": call.call_id, "output": output}
            second = create(model=MODEL, input=[result], tools=tools, previous_response_id=first.id)
            self.assert_round(second.output_text)
            self.assertEqual(responses.retrieve(second.id).output_text, second.output_text)
            responses.delete(second.id)
            self.assertRaises(openai.NotFoundError, responses.retrieve, second.id)

        for stream in (False, True):
            for fields in ({"tools": tools}, {"max_output_tokens": 2}):
                raw = responses.with_raw_response.create(model=MODEL, input=ASK, stream=stream, **fields)
                self.assertTrue(list(validated(raw, Response, ResponseStreamEvent)))
        self.assertIsInstance(responses.parse(model=MODEL, input="Hi", text_format=Mood).output_parsed, Mood)

    def test_anthropic(self) -> None:
        client = self.enterContext(anthropic.Anthropic())
        ask = {"model": MODEL, "messages": [{"role": "user", "content": ASK}]}
        tool = anthropic.beta_tool(get_weather)
        for stream in (False, True):
            runner = client.beta.messages.tool_runner(**ask, max_tokens=100, tools=[tool], stream=stream)
            self.assert_round(runner.until_done().content[0].text)
            for fields in ({"tools": [tool.to_dict()], "max_tokens": 100}, {"max_tokens": 2}):
                raw = client.messages.with_raw_response.create(**ask, stream=stream, **fields)
                self.assertTrue(list(validated(raw, Message, RawMessageStreamEvent)))
        self.assertGreater(client.messages.count_tokens(**ask).input_tokens, 5)
        self.assertIsInstance(client.messages.parse(**ask, max_tokens=50, output_format=Mood).parsed_output, Mood)

    def test_anthropic_waits_and_retries_when_refused(self) -> None:
        messages = self.enterContext(anthropic.Anthropic(api_key="limited-key")).messages.with_raw_response
        give_up = time.monotonic() + 60
        # A request that is still refused after its retries raises.
        while not messages.create(
            model=MODEL, messages=[{"role": "user", "content": "Hi"}], max_tokens=1
        ).retries_taken:
            self.assertLess(time.monotonic(), give_up, "no request was refused")

    def test_openai_agents(self) -> None:
        agent = agents.Agent(name="weather", model=MODEL, tools=[agents.function_tool(get_weather)])

        async def both() -> None:
            self.assert_round((await agents.Runner.run(agent, ASK)).final_output)
            run = agents.Runner.run_streamed(agent, ASK)
            async for _ in run.stream_events():
                pass
            self.assert_round(run.final_output)

        asyncio.run(both())

    def test_pydantic_ai(self) -> None:
        async def both(provider: str) -> None:
            agent = pydantic_ai.Agent(f"{provider}:{MODEL}", tools=[get_weather])
            self.assert_round((await agent.run(ASK)).output)
            async with agent.run_stream(ASK) as run:
                self.assert_round(await run.get_output())

        for provider in ("openai", "anthropic"):
            with self.subTest(provider):
                asyncio.run(both(provider))


if __name__ == "__main__":
    unittest.main()
