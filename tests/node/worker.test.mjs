import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as mqd from "../../src/node/lib/index.js";
import { collect, gate, range, setUp, until } from "./support.mjs";

const dead = async (q) => (await q.request("dead", { to: "a" })).messages;

async function restart(daemon, signal = "SIGKILL") {
  await daemon.stop(signal);
  await daemon.start();
}

async function freeze({ pid }) {
  process.kill(pid, "SIGSTOP");
  await until(() => /\) T /.test(readFileSync(`/proc/${pid}/stat`, "utf8")));
}

test("a call returns what the handler does", async (t) => {
  const { q } = await setUp(t);
  q.work("a/b", ({ body }) => body);
  assert.deepEqual(await q.call("a/b", { result: [1] }), { result: [1] });
  assert.equal(await q.call("a/b", undefined, { key: "k", unique: 60_000 }), null);
  await assert.rejects(q.call("a/b", undefined, { key: "k", unique: 60_000 }), mqd.ResultLost);
  await assert.rejects(q.call("a/nobody", 1, { timeout: 10 }), mqd.CallTimeout);
  const controller = new AbortController();
  const call = q.call("a/nobody", 1, { signal: controller.signal });
  controller.abort("enough");
  await assert.rejects(call, (reason) => reason === "enough");
});

test("a failure has its class and stack", async (t) => {
  const { q, errors } = await setUp(t);
  class Bounced extends Error {}
  const cases = [
    ["Bounced", /worker\.test/, () => Promise.reject(new Bounced("why"))],
    ["TypeError", /undefined/, ({ none }) => none.at],
    ["string", /éé/, () => Promise.reject(`\0\udc80${"é".repeat(9000)}`)],
    ["RangeError", /NaN/, () => NaN],
    ["TooLarge", /^$/, () => "x".repeat(2 ** 21)],
  ];
  q.work("a/b", { maxAttempts: 1 }, (job) => cases[job.body][2](job));
  for (const [index, [reason, detail]] of cases.entries()) {
    await assert.rejects(q.call("a/b", index), { name: "JobFailed", outcome: "dead", reason });
    assert.match((await dead(q))[index].detail ?? "", detail);
  }
  assert.equal(errors.length, cases.length);
});

test("a handler chooses when to retry and when not to", async (t) => {
  const { q, daemon } = await setUp(t, { config: "[daemon]\nmax_line = 1K\n" });
  const attempts = [], options = { cause: "too long for a line ".repeat(100) };
  await q.work("a/b", ({ attempt }) => {
    attempts.push(attempt);
    throw attempt > 1 ? new mqd.GiveUp("no use", options) : new mqd.Retry(30_000, "busy", options);
  }).ready;
  await q.post("a/b");
  await daemon.advance(29_999);
  assert.deepEqual(attempts, [1]);
  await daemon.advance(1);
  assert.deepEqual([attempts, (await dead(q))[0].reason], [[1, 2], "no use"]);
});

test("leases are kept alive, and a stop lets the running jobs end", async (t) => {
  const { q } = await setUp(t);
  const end = gate();
  let started = 0;
  const worker = q.work("a/b", { concurrency: 3, leaseTime: 60 }, () => (started++, end));
  await Promise.all(range(5).map(() => q.post("a/b")));
  await until(() => started === 3);
  const stopped = worker.stop();
  for (let turn = 0; turn < 3; turn++) {
    const { now } = await q.request("clock", { advance: 50 });
    const kept = (copy) => copy.state !== "leased" || copy.until === now + 60;
    await until(async () => (await q.request("dump", { looper: "a" })).copies.every(kept));
  }
  end.open();
  await stopped;
  const { acked, failed } = await q.status("a");
  assert.deepEqual([started, acked, failed], [3, 3, 0]);
});

for (const [cause, bringAbout] of Object.entries({
  "an interrupt": ({ q }) => q.remove("a", { all: true, interrupt: true }),
  "its lease's end": ({ q }) => q.request("clock", { advance: 500 }),
  "an exit": ({ q, worker }) => q.request("quit", { looper: "a" }).then(() => worker.done),
  "a crash": ({ daemon }) => daemon.stop("SIGKILL"),
  "a forced stop, and spends no attempt": async ({ q, worker }) => {
    await worker.stop({ abort: true });
    const { queued, failed } = await q.status("a");
    assert.deepEqual([queued, failed], [1, 0]);
  },
})) {
  test(`a job is aborted by ${cause}`, async (t) => {
    const { q, daemon } = await setUp(t);
    let signal;
    const worker = q.work("a/b", { leaseTime: 30 }, (job) => {
      signal = job.signal;
      return sleep(3_600_000, null, { signal });
    });
    await q.post("a/b");
    await until(() => signal);
    assert.ok(!signal.aborted);
    await bringAbout({ q, daemon, worker });
    await until(() => signal.aborted);
  });
}

test("a worker that is refused says so, though nobody waits for it", async (t) => {
  const { q, errors } = await setUp(t);
  assert.throws(() => q.work("a/b", assert.fail, { concurrency: 2 }), /options before the handler/);
  const worker = q.work("a/b", { jitter: 2 }, assert.fail);
  await until(() => errors.length);
  assert.ok(errors[0] instanceof mqd.BadRequest);
  await assert.rejects(worker.done, /jitter/);
  await q.work("a/b", assert.fail).stop();
  assert.equal(errors.length, 1);
});

test("nothing confirmed is lost under running jobs", async (t) => {
  const { q, daemon } = await setUp(t);
  const confirmed = new Set(), done = new Set();
  let next = 0, enough = false;
  q.work("a/b", { concurrency: 4, maxAttempts: 0 }, async ({ body, signal }) => {
    await sleep(1, null, { signal });
    done.add(body);
  });
  const posters = Promise.all(range(4).map(async () => {
    while (!enough) {
      const n = next++;
      await q.post("a/b", n, { durable: true, key: `${n}`, unique: 600_000 });
      confirmed.add(n);
    }
  }));
  for (const signal of ["SIGKILL", "SIGTERM", undefined, "SIGKILL"]) {
    const more = done.size + 20;
    await until(() => done.size > more);
    await (signal ? restart(daemon, signal) : q.request("upgrade"));
  }
  enough = true;
  await posters;
  await until(() => done.size === confirmed.size);
  assert.deepEqual(done, confirmed);
});

test("an upgrade disturbs no job, call or hold", async (t) => {
  const { q } = await setUp(t);
  q.work("a/b", { maxAttempts: 1 }, async ({ attempt, signal }) => {
    await q.request("upgrade");
    return [attempt, signal.aborted];
  });
  assert.deepEqual(await q.pause("other", () => q.call("a/b")), [1, false]);
});

test("a subscription is renewed with what is left of its count", async (t) => {
  const { q, daemon } = await setUp(t);
  const messages = q.subscribe("a", { count: 2 });
  await q.post("a/b", 1);
  await messages.next();
  await restart(daemon);
  await Promise.all([q.post("a/b", 2), q.post("a/b", 3)]);
  assert.deepEqual((await collect(messages)).map(({ body }) => body), [2]);
  assert.equal((await q.status("a")).pending, 1);
});

test("a job that outlives its daemon does not answer for another", async (t) => {
  const { q, daemon } = await setUp(t);
  const end = gate(), started = [];
  q.work("a/b", ({ body }) => (started.push(body), end.then(() => body)));
  await q.post("a/b", "old");
  await until(() => started.length);
  await restart(daemon);
  const call = q.call("a/b", "new");
  await until(async () => (await q.status("a")).leased);
  assert.deepEqual(started, ["old"]);
  end.open();
  assert.equal(await call, "new");
});

test("a job that is interrupted while it waits is not started", async (t) => {
  const { q, errors } = await setUp(t);
  const end = gate(), started = [];
  const options = { leaseTime: 30, maxAttempts: 1 };
  q.work("a/b", options, ({ body }) => (started.push(body), end));
  await q.post("a/b", "slow");
  await until(() => started.length);
  await q.request("clock", { advance: 500 });
  const { msg } = await q.post("a/b", "removed");
  await until(async () => errors.length && (await q.status("a")).leased);
  await q.remove("a", { msg, interrupt: true });
  // By the first reply the interrupt is in the worker's socket, and by the second it has been read.
  await q.request("sync");
  await q.request("sync");
  end.open();
  await until(async () => !(await q.status("a")).leased);
  assert.deepEqual(started, ["slow"]);
});

test("what was under way at a crash is reported, or sent again", async (t) => {
  const { q, daemon } = await setUp(t);
  const failures = [assert.rejects(q.call("a/call"), mqd.ResultLost)];
  const resumed = q.call("a/again", 7, { key: "k", unique: 600_000, durable: true });
  await q.request("sync");
  await freeze(daemon);
  failures.push(assert.rejects(q.post("a/plain"), mqd.Unconfirmed));
  failures.push(assert.rejects(q.post("a/brief", 1, { key: "k", unique: 1 }), mqd.Unconfirmed));
  const unique = q.post("a/unique", 1, { key: "k", unique: 600_000 });
  await sleep(20);
  await restart(daemon);
  await Promise.all(failures);
  assert.ok(await q.has("a/unique", { msg: (await unique).msg }));
  q.work("a/again", ({ body }) => body);
  assert.equal(await resumed, 7);
});

async function vanish(daemon) {
  await daemon.stop("SIGKILL");
  await sleep(1); // for clients to see the end of their connections
  await sleep(11); // timers keep their order, so each has then tried to reconnect
}

test("a request waits for the daemon only so long", async (t) => {
  const { q: patient, daemon } = await setUp(t);
  const q = new mqd.Client({ timeout: 100 });
  await patient.request("ping");
  await until(() => q.request("ping").catch(() => false));
  await freeze(daemon);
  await assert.rejects(q.post("a/b"), { name: "Unconfirmed", message: /silent/ });
  await vanish(daemon);
  const post = patient.post("a/c");
  await assert.rejects(q.post("a/b"), { name: "Unreachable", message: /start it/ });
  await q.close();
  await daemon.start();
  assert.ok(await patient.has("a", { msg: (await post).msg }));
});

test("a timeout in the middle of an attempt to reconnect names the last failure", async (t) => {
  const { daemon } = await setUp(t);
  const q = new mqd.Client({ timeout: 100 });
  await until(() => q.request("ping").catch(() => false));
  await vanish(daemon);
  // After each stall, the next attempt and the next tick are both due.
  const cell = new Int32Array(new SharedArrayBuffer(4));
  const stall = setInterval(() => Atomics.wait(cell, 0, 0, 150));
  try {
    for (const to of ["a/b", "a/c", "a/d"]) {
      await assert.rejects(q.post(to), { name: "Unreachable", message: /start it/ });
    }
  } finally {
    clearInterval(stall);
    await q.close();
  }
});
