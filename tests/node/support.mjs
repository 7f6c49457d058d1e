import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../../src/node/lib/index.js";
import { testDaemon } from "../../src/node/lib/testing.js";

// node:test fails a run in which a rejection goes unhandled, and this one in which a test hangs.
setTimeout(() => assert.fail("a test hangs, or has left something open"), 120_000).unref();

/** A daemon, and a client whose complaints are kept in `errors`. */
export async function setUp(t, options) {
  const errors = [];
  const q = new Client({ onError: (error) => errors.push(error) });
  const cleanups = [() => q.close({ abort: true })];
  t.after(async () => {
    for (const cleanup of cleanups) await cleanup();
  });
  const daemon = await testDaemon({ after: (cleanup) => cleanups.push(cleanup) }, options);
  return { daemon, q, errors };
}

export async function until(condition) {
  while (!(await condition())) await sleep(2);
}

export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}

export async function collect(stream) {
  const items = [];
  for await (const item of stream) items.push(item);
  return items;
}

export const range = (length) => Array.from({ length }, (_, index) => index);
