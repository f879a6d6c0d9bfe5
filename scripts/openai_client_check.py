"""Drives the stack of scripts/clients-check with OpenAI's client. Its weights are random, so only form is checked."""

import json
import time
import unittest
from typing import Any, Literal

import openai
from pydantic import BaseModel, Field

ASK: dict[str, Any] = {"model": "tiny", "messages": [{"role": "user", "content": "How warm is it?"}], "seed": 1}


class Reading(BaseModel):  # type: ignore[misc]
    unit: Literal["C", "F"]
    degrees: int = Field(ge=-40, le=50)


class OpenAiClient(unittest.TestCase):
    def client(self, key: str = "open-key", retries: int = 0) -> openai.OpenAI:
        return self.enterContext(openai.OpenAI(api_key=key, max_retries=retries))

    def test_a_stream_equals_the_whole_reply(self) -> None:
        chat = self.client().chat.completions
        whole = chat.create(**ASK, max_tokens=24, n=2)
        with chat.stream(**ASK, max_tokens=24, n=2, stream_options={"include_usage": True}) as stream:
            for _ in stream:
                pass
            streamed = stream.current_completion_snapshot
        self.assertEqual([c.message.content for c in streamed.choices], [c.message.content for c in whole.choices])
        self.assertEqual(streamed.usage.total_tokens, whole.usage.total_tokens)

    def test_prompts_in_a_list_are_echoed_with_logprobs(self) -> None:
        reply = self.client().completions.create(
            model="tiny", prompt=["One", "Two"], echo=True, logprobs=1, max_tokens=0
        )
        self.assertEqual([choice.text for choice in reply.choices], ["One", "Two"])
        self.assertIsNone(reply.choices[0].logprobs.token_logprobs[0])

    def test_a_pydantic_model_is_parsed(self) -> None:
        reply = self.client().chat.completions.parse(**ASK, response_format=Reading)
        self.assertIsInstance(reply.choices[0].message.parsed, Reading)

    def test_a_tool_is_called_and_answered(self) -> None:
        chat = self.client().chat.completions
        tools = [openai.pydantic_function_tool(Reading)]
        with chat.stream(**ASK, tools=tools, tool_choice="required", parallel_tool_calls=False) as stream:
            message = stream.get_final_completion().choices[0].message
        (call,) = message.tool_calls
        self.assertIsInstance(call.function.parsed_arguments, Reading)

        result = {"role": "tool", "tool_call_id": call.id, "content": json.dumps({"stored": True})}
        reply = chat.create(model="tiny", messages=[*ASK["messages"], message, result], tools=tools, max_tokens=1)
        self.assertEqual(reply.usage.completion_tokens, 1)

    def test_errors_become_the_clients_own(self) -> None:
        with self.assertRaises(openai.AuthenticationError):
            self.client("wrong").models.list()
        with self.assertRaises(openai.BadRequestError) as refusal:
            self.client().chat.completions.create(**ASK, top_p=2)
        self.assertEqual(refusal.exception.param, "top_p")

    def test_a_429_is_retried_when_the_server_says(self) -> None:
        chat = self.client("limited-key", retries=1).chat.completions.with_raw_response
        give_up = time.monotonic() + 60
        # A request that is still refused after its one retry raises.
        while not chat.create(**ASK, max_tokens=1).retries_taken:
            self.assertLess(time.monotonic(), give_up, "no request was refused")


if __name__ == "__main__":
    unittest.main()
