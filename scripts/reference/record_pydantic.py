#!/usr/bin/env python3
"""Records the JSON schemas that pydantic generates, each with a value that pydantic takes.

Needs pydantic[email]. Run from the repository root:

    python scripts/reference/record_pydantic.py > fixtures/pydantic.jsonl
"""

import collections
import datetime
import decimal
import enum
import fractions
import ipaddress
import json
import pathlib
import re
import uuid
from typing import Annotated, Any, Literal, NamedTuple

import pydantic as p
from pydantic import BaseModel, Field


class Colour(enum.StrEnum):
    RED = "red"
    GREEN = "grün"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Cat(BaseModel):  # type: ignore[misc]
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):  # type: ignore[misc]
    kind: Literal["dog", "puppy"]


class Old(BaseModel):  # type: ignore[misc]
    version: Literal[1] = 1


class New(BaseModel):  # type: ignore[misc]
    version: Literal[2] = 2


class Tree(BaseModel):  # type: ignore[misc]
    name: str = Field(alias="Name", description="What it is called.", examples=["oak"])
    children: list["Tree"] = []


class Open(BaseModel, extra="allow"):  # type: ignore[misc, call-arg]
    known: bool


class Point(NamedTuple):
    x: int
    y: int = 0


UUID4 = "8c1f0b52-3d0e-4a7b-9c55-0e6f1d2a3b4c"
CASES: dict[str, tuple[Any, Any]] = {
    "str": (str, "é\n"),
    "constr": (Annotated[str, Field(min_length=2, max_length=5)], "abc"),
    "pattern": (Annotated[str, Field(pattern=r"^[A-Z]{2}-\d+$")], "AB-12"),
    "pattern and length": (Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$", min_length=3, max_length=32)], "a_1"),
    "unanchored pattern": (Annotated[str, Field(pattern=r"\d{3}", max_length=255)], "No. 123!"),
    "phone": (Annotated[str, Field(pattern=r"^(\+\d{1,2} ?)?\(?\d{3}\)?[\s.-]?\d{4}$")], "+1 (555) 1234"),
    "letters": (Annotated[str, Field(pattern=r"^\p{Lu}\p{L}+$", max_length=40)], "Émile"),
    "any case": (Annotated[str, Field(pattern=r"(?i)^(yes|no)$")], "YeS"),
    "password": (Annotated[str, Field(pattern=re.compile(r"^(?=.*[A-Z])(?=.*\d).{8,}$"))], "abcdefG1"),
    "int": (int, -3),
    "conint": (Annotated[int, Field(gt=0, le=100, multiple_of=5)], 95),
    "thousands": (Annotated[int, Field(ge=0, multiple_of=5000)], 15000),
    "int64": (Annotated[int, Field(ge=-(2**63), le=2**63 - 1)], 1234567890123),
    "float": (float, 0.5),
    "confloat": (Annotated[float, Field(ge=-90, lt=90)], 59.913868),
    "cents": (Annotated[float, Field(gt=0, multiple_of=0.25)], 1.75),
    "PositiveFloat": (p.PositiveFloat, 0.001),
    "Decimal": (decimal.Decimal, "-12.50"),
    "condecimal": (Annotated[decimal.Decimal, Field(max_digits=6, decimal_places=2, ge=0)], "1234.5"),
    "Fraction": (fractions.Fraction, "1/3"),
    "complex": (complex, "1+2j"),
    "bool": (bool, True),
    "None": (None, None),
    "Any": (Any, {"a": [1]}),
    "JsonValue": (p.JsonValue, [1, "a"]),
    "Json": (p.Json[list[int]], "[1]"),
    "bytes": (bytes, "abc"),
    "conbytes": (Annotated[bytes, Field(max_length=4)], "abc"),
    "Base64Str": (p.Base64Str, "aGk="),
    "Base64UrlBytes": (p.Base64UrlBytes, "aGk="),
    "ByteSize": (p.ByteSize, "1.5 GB"),
    "SecretStr": (p.SecretStr, "hunter2"),
    "Path": (pathlib.Path, "/tmp/a"),
    "DirectoryPath": (p.DirectoryPath, "/"),
    "Pattern": (re.Pattern[str], "a+"),
    "date": (datetime.date, "2024-02-29"),
    "time": (datetime.time, "12:30:00Z"),
    "datetime": (datetime.datetime, "2024-02-29T12:30:00+01:00"),
    "timedelta": (datetime.timedelta, "P1DT2H"),
    "UUID": (uuid.UUID, UUID4),
    "UUID4": (p.UUID4, UUID4),
    "UUID7": (p.UUID7, UUID4.replace("-4a", "-7a")),
    "EmailStr": (p.EmailStr, "a.b@example.org"),
    "short EmailStr": (Annotated[p.EmailStr, Field(max_length=254)], "a.b@example.org"),
    "NameEmail": (p.NameEmail, "Ann Lee <ann@example.org>"),
    "AnyUrl": (p.AnyUrl, "ftp://example.org/a"),
    "HttpUrl": (p.HttpUrl, "https://example.org/a?b=1#c"),
    "PostgresDsn": (p.PostgresDsn, "postgres://db.example.org/app"),
    "IPv4Address": (ipaddress.IPv4Address, "10.0.0.1"),
    "IPv6Address": (ipaddress.IPv6Address, "::1"),
    "IPv4Network": (ipaddress.IPv4Network, "10.0.0.0/8"),
    "IPvAnyAddress": (p.IPvAnyAddress, "10.0.0.1"),
    "Literal": (Literal["a", 1, None], 1),
    "StrEnum": (Colour, "grün"),
    "IntEnum": (Annotated[Level, Field(description="How much.")], 2),
    "Optional": (Annotated[str | None, Field(max_length=3)], None),
    "union": (int | str | list[int], [1]),
    "discriminated union": (Annotated[Cat | Dog, Field(discriminator="kind")], {"kind": "puppy"}),
    "union by a default": (Annotated[Old | New, Field(discriminator="version")], {"version": 2}),
    "list": (Annotated[list[Cat], Field(min_length=1, max_length=2)], [{"kind": "cat", "lives": 7}]),
    "set": (set[str], ["a", "b"]),
    "set of enums": (frozenset[Colour], ["grün", "red"]),
    "deque": (collections.deque[int], [1]),
    "tuple": (tuple[int, str], [1, "a"]),
    "empty tuple": (tuple[()], []),
    "open tuple": (tuple[int, ...], [1, 2]),
    "NamedTuple": (Point, [1, 2]),
    "dict": (dict[str, float], {"a": 1.5}),
    "dict of Any": (dict[str, Any], {"a": None}),
    "sized dict": (Annotated[dict[str, int], Field(min_length=1, max_length=3)], {"a": 1, "b": 2}),
    "dict by enum": (dict[Colour, int], {"red": 1}),
    "dict by UUID": (dict[uuid.UUID, int], {UUID4: 1}),
    "dict by pattern": (dict[Annotated[str, Field(pattern="^x-[a-z]+$")], int], {"x-a": 1}),
    "recursive": (Tree, {"Name": "oak", "children": [{"Name": "twig"}]}),
    "extra": (Open, {"known": True}),
}

if __name__ == "__main__":
    for name, (annotation, example) in CASES.items():
        model = p.create_model("Answer", x=(annotation, ...))
        model.model_validate_json(json.dumps({"x": example}))
        case = {"name": name, "schema": model.model_json_schema(), "example": {"x": example}}
        print(json.dumps(case, ensure_ascii=False))
