import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { Socket } from "node:net";
import { test } from "node:test";
import { promisify } from "node:util";
import * as mqd from "../../src/node/lib/index.js";
import { collect, range, setUp, until } from "./support.mjs";

test("what the types declare can be imported, and nothing else", () => {
  const types = readFileSync(new URL("../../src/node/types/index.d.ts", import.meta.url), "utf8");
  const declared = types.match(/(?<=^export (class|function) )\w+/gm);
  const imported = Object.keys(mqd).filter((name) => !["default", "module.exports"].includes(name));
  assert.deepEqual(imported, declared.sort());
});

test("options become fields, and refusals classes", async (t) => {
  const { q } = await setUp(t);
  const { now } = await q.request("clock");
  const { msg, when } = await q.post("a/b", 1, { at: new Date(now + 5), key: "k", tag: undefined });
  assert.equal(when, now + 5);
  const kept = await q.post("a/b", 2, { key: "k", ifPending: "keep" });
  assert.deepEqual(kept, { msg, when, existed: true });

  await assert.rejects(q.post("no topic"), { name: "BadAddress", code: "bad_address" });
  await assert.rejects(q.post("a/b", "x".repeat(2 ** 21)), mqd.TooLarge);
  await assert.rejects(q.remove("a", { key: undefined, msg }), mqd.BadRequest);
  await assert.rejects(q.post("a/b", 1, { delay: new Date() }), mqd.BadRequest);
  await assert.rejects(q.request("nonsense"), mqd.UnknownOp);
  await assert.rejects(collect(q.subscribe("a/**/b")), mqd.BadAddress);

  assert.equal(await q.reschedule("a", { key: "k", delay: 0 }), 1);
  assert.equal(await q.remove("a", { msg }), 1);
  assert.equal(await q.has("a"), false);
  await q.post("power/battery", 81, { retain: true });
  assert.deepEqual(await q.get("power"), new Map([["power/battery", 81]]));
});

test("bad values are refused before anything is sent, and no daemon says what to do", async () => {
  const q = new mqd.Client({ path: "/nonexistent/mqd.sock" });
  await assert.rejects(q.post("a/b", { deep: [NaN] }), RangeError);
  await assert.rejects(q.post("a/b", null, { delay: Infinity }), /delay is Infinity/);
  await assert.rejects(q.post("a/b", null, { at: new Date("never") }), /at is NaN/);
  await assert.rejects(q.post("a/b", () => {}), TypeError);
  await assert.rejects(q.post("a/b", [new mqd.Raw("1")]), TypeError);
  assert.throws(() => new mqd.Raw('1}\n{"op":"quit"'), SyntaxError);
  await assert.rejects(q.post("a/b"), /start it with 'mqd --socket \/nonexistent\/mqd.sock'/);
  await assert.rejects(collect(q.subscribe("a")), mqd.Unreachable);
  await assert.rejects(q.pause("a", assert.fail), mqd.Unreachable);
});

test("no permission says what to do", async (t) => {
  const { q, daemon } = await setUp(t);
  const me = process.geteuid();
  chmodSync(daemon.path, 0);
  process.seteuid(me || 65534);
  await assert.rejects(q.post("a/b"), /join the socket's group/).finally(() => process.seteuid(me));
});

test("closing ends a loop of posts", async (t) => {
  const { q } = await setUp(t);
  const ends = range(3).map(() => assert.rejects(async () => {
    for (;;) await q.post("a/b");
  }, mqd.Closed));
  await Promise.all([q.close(), ...ends]);
});

test("bodies keep their text", async (t) => {
  const { q } = await setUp(t);
  const text = '{"n": 9007199254740993, "body": 1.10}', long = "é\n\udc80\u2028".repeat(50_000);
  await q.post("a/b", new mqd.Raw(text), { tag: ',"body":' });
  await q.post("a/b", long);
  const [first, second] = await collect(q.subscribe("a", { count: 2 }));
  assert.deepEqual([first.raw, first.tag, second.body], [text, ',"body":', long]);
});

test("requests made together share one write, and closing waits for them", async (t) => {
  const { q, daemon } = await setUp(t);
  await q.request("ping");
  const write = t.mock.method(Socket.prototype, "write");
  const posted = await Promise.all(range(100).map((n) => q.post("a/b", n)));
  assert.equal(write.mock.calls.filter((call) => /"post"/.test(call.arguments[0])).length, 1);
  const last = q.post("a/b", 100);
  const call = assert.rejects(q.call("b/nobody"), mqd.ResultLost);
  await q.close();
  await call;
  await assert.rejects(q.post("a/b"), mqd.Closed);
  posted.push(await last);
  const got = await collect(daemon.client.subscribe("a", { count: 101 }));
  assert.deepEqual(got.map((m) => [m.msg, m.body]), posted.map(({ msg }, n) => [msg, n]));
});

test("a slow consumer holds little, misses nothing and gets its replies", async (t) => {
  const { q } = await setUp(t);
  const messages = q.subscribe("a", { count: 1000 });
  await messages.ready;
  await Promise.all(range(1000).map((n) => q.post("a/b", [n, "x".repeat(4000)])));
  for (let turn = 0; turn < 50; turn++) assert.ok((await q.status("a")).pending > 500);
  assert.deepEqual((await collect(messages)).map(({ body }) => body[0]), range(1000));
});

test("a stream ends with its loop, its looper or its client", async (t) => {
  const { q } = await setUp(t);
  const traces = q.listen("monitor", { to: "a" });
  await traces.ready;
  await q.post("a/b", [1]);
  assert.deepEqual((await traces.next()).value.body, [1]);
  for await (const { body } of q.subscribe("a")) if (body) break;
  await until(async () => (await q.status("a")).subscribers === 0);
  const [a, b] = [q.subscribe("a"), q.subscribe("b")];
  await a.ready;
  await q.request("quit", { looper: "a" });
  assert.deepEqual(await collect(a), []);
  assert.deepEqual((await Promise.all([collect(b), q.close()]))[0], []);
});

for (const kind of ["pause", "barrier"]) {
  test(`a ${kind} lasts for its block`, async (t) => {
    const { q, daemon } = await setUp(t);
    const messages = q.subscribe("a");
    await assert.rejects(q[kind]("a", async () => {
      await Promise.all([messages.ready, q.post("a/b", 1), q.request("sync")]);
      throw new Error(`pending: ${(await q.status("a")).pending}`);
    }), /pending: 1/);
    assert.equal((await messages.next()).value.body, 1);
    assert.equal(await q[kind]("a", () => 7), 7);
    await assert.rejects(q[kind]("a", async (signal) => {
      await daemon.stop("SIGKILL");
      await until(() => signal.aborted);
    }), mqd.HoldLost);
  });
}

test("the README's examples run", async (t) => {
  await setUp(t);
  const cwd = new URL("../../src/node/", import.meta.url);
  const page = readFileSync(new URL("README.md", cwd), "utf8");
  const [work, post, itsTest] = [...page.matchAll(/^```js\n(.*?)^```$/gms)].map((each) => each[1]);
  const env = { PATH: process.env.PATH, MQD_SOCKET: process.env.MQD_SOCKET };
  const run = (code) =>
    promisify(execFile)(process.execPath, ["--input-type=module", "-e", code], { cwd, env });

  const worker = run(work);
  try {
    const [poster, tester] = await Promise.all([run(post), run(itsTest)]);
    assert.equal(poster.stdout, "5\npower/battery 81\nno mail job is running\n");
    assert.match(tester.stdout, /pass 1/);
  } finally {
    worker.child.kill("SIGTERM");
  }
  assert.equal((await worker).stdout, "mailing ann\n");
});
