// Days of the shop's life, in milliseconds. Run it with `node --test`.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { testDaemon } from "mqd/testing";
import { declareSchedules, web, work } from "./shop.mjs";

const HOUR = 3_600_000;

/** @param {import("node:test").TestContext} t */
async function open(t) {
  const mqd = await testDaemon(t);
  const outbox = { down: false, mails: /** @type {string[]} */ ([]) };
  work(mqd.client, ({ to, text }) => {
    if (outbox.down) throw new Error("the mail server is down");
    outbox.mails.push(`${to}: ${text}`);
  });
  const server = web(mqd.client).listen(0, "127.0.0.1");
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());

  /** @type {(path: string, form: object) => Promise<unknown>} */
  const visit = async (path, form) => {
    const request = { method: "POST", body: JSON.stringify({ user: "ann", ...form }) };
    return (await fetch(`http://127.0.0.1:${port}${path}`, request)).json();
  };
  return { mqd, outbox, visit };
}

test("a cart is priced by the worker", async (t) => {
  const { visit } = await open(t);
  assert.deepEqual(await visit("/cart", { items: ["tea", "pot"] }), { total: 29 });
  assert.match(JSON.stringify(await visit("/cart", { items: ["cake"] })), /we have no cake/);
});

test("the reminder comes a day after the last change", async (t) => {
  const { mqd, outbox, visit } = await open(t);
  for (let day = 0; day < 2; day++) {
    await visit("/cart", { items: ["tea"] });
    await mqd.advance(23 * HOUR);
  }
  assert.equal(outbox.mails.length, 0);
  await mqd.advance(HOUR);
  assert.deepEqual(outbox.mails, ["ann: Your cart is waiting"]);
});

test("an order is confirmed once, and ends the reminder", async (t) => {
  const { mqd, outbox, visit } = await open(t);
  await visit("/cart", { items: ["tea"] });
  assert.deepEqual(await visit("/order", { order: "A1" }), { new: true });
  assert.deepEqual(await visit("/order", { order: "A1" }), { new: false });
  await mqd.advance(48 * HOUR);
  assert.deepEqual(outbox.mails, ["ann: Thank you for order A1"]);
});

test("a mail outlasts an outage", async (t) => {
  const { mqd, outbox, visit } = await open(t);
  const logged = t.mock.method(console, "error", () => {});
  outbox.down = true;
  await visit("/order", { order: "A1" });
  await mqd.settle();
  assert.equal(logged.mock.callCount(), 1);
  outbox.down = false;
  await mqd.advance(60_000);
  assert.deepEqual(outbox.mails, ["ann: Thank you for order A1"]);
});

test("the owner gets one report a day", async (t) => {
  const { mqd, outbox } = await open(t);
  for (let day = 0; day < 2; day++) {
    await declareSchedules(mqd.client);
    await mqd.advance(24 * HOUR);
  }
  assert.deepEqual(outbox.mails, Array(2).fill("owner: 0 jobs have failed"));
});
