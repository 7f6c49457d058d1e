// A shop that mails its customers. `shop.mjs web PORT` takes their requests, and `shop.mjs work`
// does the jobs.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { BadRequest, connect, GiveUp, JobFailed, MqdError } from "mqd";

/** @import { Client, Job } from "mqd" */
/** @typedef {{ to: string, text: string }} Mail */
/** @typedef {{ user: string, order: string, items: string[] }} Form */

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const PRICES = new Map([["tea", 4], ["pot", 25]]);

/** @type {(q: Client, form: Form) => Promise<object>} */
async function fillCart(q, { user, items }) {
  const total = await q.call("shop/price", items, { timeout: 5000 });
  // Each change replaces the reminder, so it comes a day after the last one.
  await q.post("shop/remind", user, { key: user, delay: 24 * HOUR, durable: true });
  return { total };
}

/** @type {(q: Client, form: Form) => Promise<object>} */
async function placeOrder(q, { user, order }) {
  await q.remove("shop/remind", { key: user });
  // A second click, or a second try after a lost connection, sends no second mail.
  const mail = { to: user, text: `Thank you for order ${order}` };
  const { existed } = await q.post("shop/mail", mail, { key: order, unique: HOUR, durable: true });
  return { new: !existed };
}

/** @param {Client} q */
export function web(q) {
  return createServer(async (request, response) => {
    response.setHeader("Content-Type", "application/json");
    try {
      const form = /** @type {Form} */ (await json(request));
      const answer = await (request.url === "/order" ? placeOrder : fillCart)(q, form);
      response.end(JSON.stringify(answer));
    } catch (error) {
      const theirs = error instanceof JobFailed || error instanceof BadRequest;
      response.statusCode = error instanceof MqdError && !theirs ? 503 : 400;
      response.end(JSON.stringify({ error: String(error) }));
    }
  });
}

/** @param {Job<string[]>} job */
function price({ body: items }) {
  let total = 0;
  for (const item of items) {
    const cost = PRICES.get(item);
    if (cost === undefined) throw new GiveUp(`we have no ${item}`);
    total += cost;
  }
  return total;
}

/** @type {(q: Client, deliver: (mail: Mail) => unknown) => void} */
export function work(q, deliver) {
  const retries = { maxAttempts: 5, backoff: MINUTE };
  q.work("shop/mail", { concurrency: 8, ...retries }, async (/** @type {Job<Mail>} */ job) => {
    await deliver(job.body);
  });
  q.work("shop/price", { concurrency: 100 }, price);
  q.work("shop/remind", async ({ body: user }) => {
    await q.post("shop/mail", { to: user, text: "Your cart is waiting" }, { durable: true });
  });
  q.work("shop/report", async () => {
    const { dead } = await q.status("shop");
    await q.post("shop/mail", { to: "owner", text: `${dead} jobs have failed` });
  });
}

/** @param {Client} q */
export function declareSchedules(q) {
  return q.post("shop/report", null, { key: "daily", cron: "0 7 * * *", tz: "UTC" });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [role, port] = process.argv.slice(2);
  if (role === "web") {
    web(await connect()).listen(Number(port), "127.0.0.1");
  } else if (role === "work") {
    const q = await connect();
    process.once("SIGTERM", () => q.close()); // which lets the running jobs end
    await declareSchedules(q);
    work(q, ({ to, text }) => console.log(`to ${to}: ${text}`));
  } else {
    console.error("usage: shop.mjs web PORT | work");
    process.exitCode = 2;
  }
}
