// Records the JSON schemas that zod generates, each with a value that zod takes. Run from the repository root:
//
//     npm install --prefix /tmp/zod zod zod-to-json-schema
//     NODE_PATH=/tmp/zod/node_modules node scripts/reference/record_zod.cjs > fixtures/zod.jsonl
const { z } = require("zod");
const { z: z3 } = require("zod/v3");
const { zodToJsonSchema } = require("zod-to-json-schema");

const UUID = "8c1f0b52-3d0e-4a7b-9c55-0e6f1d2a3b4c";

// What both versions spell alike.
function shared(z) {
  const tree = z.object({ name: z.string(), children: z.lazy(() => z.array(tree)) });
  const address = z.object({ city: z.string() });
  const kind = (value) => z.object({ kind: z.literal(value) });
  return {
    email: [z.string().email(), "a.b@example.org"],
    url: [z.string().url(), "https://example.org/a"],
    uuid: [z.string().uuid(), UUID],
    datetime: [z.string().datetime(), "2024-02-29T12:30:00Z"],
    date: [z.string().date(), "2024-02-29"],
    base64: [z.string().base64(), "aGk="],
    emoji: [z.string().emoji(), "😀"],
    affixes: [z.string().startsWith("a.").endsWith("z").includes("-").max(20), "a.b-z"],
    "two patterns": [z.string().regex(/^[a-z\d]+$/).regex(/\d/).min(3), "ab1"],
    positive: [z.number().positive().max(1), 0.5],
    int: [z.number().int().min(1).multipleOf(3), 9],
    nullable: [z.string().min(1).nullable(), null],
    nullish: [z.enum(["a", "b"]).nullish(), "b"],
    "discriminated union": [z.discriminatedUnion("kind", [kind("a"), kind("b")]), { kind: "b" }],
    intersection: [z.intersection(address, z.object({ zip: z.number() })), { city: "Oslo", zip: 1 }],
    tuple: [z.tuple([z.string(), z.number()]), ["a", 1]],
    "tuple with a rest": [z.tuple([z.string()]).rest(z.number()), ["a", 1, 2]],
    record: [z.record(z.string(), z.number()), { a: 1 }],
    "record by enum": [z.record(z.enum(["a", "b"]), z.boolean()), { a: true, b: false }],
    "record by pattern": [z.record(z.string().regex(/^x-\w+$/), z.null()), { "x-a": null }],
    catchall: [address.catchall(z.number()), { city: "Oslo" }],
    reused: [z.object({ home: address, work: address.optional() }), { home: { city: "Oslo" } }],
    recursive: [tree, { name: "oak", children: [{ name: "twig", children: [] }] }],
    never: [z.object({ a: z.never().optional(), b: z.any() }), { b: 1 }],
  };
}

const four = {
  ...shared(z),
  "short email": [z.email().max(254), "a.b@example.org"],
  "html email": [z.email({ pattern: z.regexes.html5Email }), "a.b@example.org"],
  guid: [z.guid(), UUID],
  uuidv4: [z.uuidv4(), UUID],
  httpUrl: [z.httpUrl(), "https://example.org/a"],
  hostname: [z.hostname(), "mail.example.org"],
  "datetime with offset": [z.iso.datetime({ offset: true }), "2024-02-29T12:30:00.5+01:00"],
  "local datetime": [z.iso.datetime({ local: true }), "2024-02-29T12:30:00"],
  time: [z.iso.time(), "12:30:00"],
  duration: [z.iso.duration(), "P1DT2H"],
  ipv4: [z.ipv4(), "10.0.0.1"],
  ipv6: [z.ipv6(), "2001:db8::1"],
  cidrv4: [z.cidrv4(), "10.0.0.0/8"],
  cidrv6: [z.cidrv6(), "2001:db8::/32"],
  mac: [z.mac(), "00:1a:2b:3c:4d:5e"],
  e164: [z.e164(), "+4712345678"],
  base64url: [z.base64url(), "aGk"],
  hex: [z.hex(), "0aF"],
  sha256: [z.hash("sha256"), "ab".repeat(32)],
  nanoid: [z.nanoid(), "V1StGXR8_Z5jdHi6B-myT"],
  cuid2: [z.cuid2(), "tz4a98xxat96iws9zmbrgj3a"],
  ulid: [z.ulid(), "01ARZ3NDEKTSV4RRFFQ69G5FAV"],
  jwt: [z.jwt(), "eyJhbGciOiJIUzI1NiJ9.e30.c2ln"],
  lowercase: [z.string().lowercase().length(3), "a-b"],
  word: [z.string().regex(/\bneedle\b/), "a needle."],
  "back-reference": [z.string().regex(/^(.)\1$/), "aa"],
  template: [z.templateLiteral([z.number(), z.enum(["px", "em"])]), "1.5em"],
  "safe int": [z.int(), -12],
  uint32: [z.uint32(), 4294967295],
  float32: [z.float32(), 0.25],
  float64: [z.float64(), -1.5],
  "exclusive union": [z.xor([z.string(), z.number()]), 1],
  "union by flag": [
    z.discriminatedUnion("ok", [z.object({ ok: z.literal(true) }), z.object({ ok: z.literal(false), why: z.string() })]),
    { ok: false, why: "no" },
  ],
  literals: [z.literal(["a", 2, true]), 2],
  "optional item": [z.tuple([z.string(), z.number().optional()]), ["a"]],
  "partial record": [z.partialRecord(z.enum(["a", "b"]), z.number()), { b: 1 }],
  "loose record": [z.looseRecord(z.string().regex(/^n_/), z.number()), { n_a: 1 }],
  "sized array": [z.array(z.boolean()).min(1).max(2).readonly(), [true]],
  described: [z.string().default("a").meta({ id: "Name", title: "Name", deprecated: true }), "b"],
  json: [z.json(), { a: [1, null] }],
};

const three = {
  ...shared(z3),
  ip: [z3.string().ip(), "10.0.0.1"],
  map: [z3.map(z3.string(), z3.number()), [["a", 1]], new Map([["a", 1]])],
  set: [z3.set(z3.enum(["a", "b"])), ["a"], new Set(["a"])],
};

function record(label, z, cases, toSchema) {
  for (const [name, [type, example, parsed = example]] of Object.entries(cases)) {
    const answer = z.object({ x: type });
    answer.parse({ x: parsed });
    console.log(JSON.stringify({ name: `${label} ${name}`, schema: toSchema(answer), example: { x: example } }));
  }
}

record("4", z, four, (type) => z.toJSONSchema(type));
record("3", z3, three, (type) => zodToJsonSchema(type));
const { positive, nullable, nullish } = shared(z3);
record("OpenAPI", z3, { positive, nullable, nullish }, (type) => zodToJsonSchema(type, { target: "openApi3" }));
