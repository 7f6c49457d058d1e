// jobs.js mqd|redis SOCKET DURABLE MS CONCURRENCY...: prints jobs a second for each concurrency.
// BullMQ gets what suits it best: batches, and no record of the jobs that are done.
"use strict";

const BODY = "x".repeat(98);
const BATCH = 1000;

const [system, path] = process.argv.slice(2);
const [durable, duration, ...concurrencies] = process.argv.slice(4).map(Number);

async function withMqd(concurrency, handler) {
  const q = await require("../../../src/node").connect({ path });
  await q.work("bench/job", { concurrency }, handler).ready;
  const options = durable ? { durable: true } : undefined;
  const post = () => q.post("bench/job", BODY, options);
  return { post: () => Promise.all(Array.from({ length: BATCH }, post)), close: () => q.close() };
}

async function withBullmq(concurrency, handler) {
  const { Queue, Worker } = require("bullmq");
  const connection = { path };
  const queue = new Queue("bench", { connection });
  const worker = new Worker("bench", handler, { connection, concurrency });
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
  const jobs = Array(BATCH).fill({ name: "job", data: BODY, opts: { removeOnComplete: true } });
  return {
    post: () => queue.addBulk(jobs),
    close: () => Promise.all([worker.close(), queue.close()]),
  };
}

async function measure(concurrency) {
  let posted = 0, handled = 0, wanted = 0, reached;
  const until = (count) => new Promise((resolve) => {
    [wanted, reached] = [count, resolve];
    if (handled >= count) resolve();
  });
  const { post, close } = await (system === "mqd" ? withMqd : withBullmq)(concurrency, async () => {
    if (++handled === wanted) reached();
  });
  const start = performance.now();
  while (performance.now() - start < duration) {
    await post();
    posted += BATCH;
    await until(posted - BATCH); // one ahead, so that the worker never runs dry
  }
  await until(posted);
  console.log(String((1000 * handled) / (performance.now() - start)));
  await close();
}

(async () => {
  for (const concurrency of concurrencies) await measure(concurrency);
})();
