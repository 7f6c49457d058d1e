"use strict";

const { CallTimeout, Closed, JobFailed, ResultLost } = require("./errors");
const { Message, encode, toJson } = require("./fields");
const { Link, Request, now } = require("./link");
const { Hold, Stream } = require("./streams");
const { Worker } = require("./worker");

/** @import * as api from "../types" */

const MAX_TIMER = 2 ** 31 - 1;

/** @type {(error: unknown, job?: api.Job) => void} */
function printError(error, job) {
  const what = job ? `job ${job.msg} to ${JSON.stringify(job.to)}` : "a worker has stopped";
  console.error("mqd: %s:", what, error);
}

/**
 * @param {string} to @param {unknown} body @param {api.Fields | undefined} options
 * @param {(reply: api.Fields) => void} resolve @param {(error: Error) => void} reject
 */
function postRequest(to, body, options, resolve, reject) {
  const start = options ? encode("post", options).slice(0, -2) : '{"op":"post"';
  const end = body === undefined ? "" : `,"body":${toJson(body)}`;
  const request = new Request(`${start},"to":${toJson(to)}${end}}\n`, resolve, reject);
  if (options?.unique) request.resendUntil = now() + options.unique;
  return request;
}

/** @type {(event: api.Fields, raw: string | undefined) => api.Fields} */
function wholeEvent(event, raw) {
  if (raw !== undefined) event[event.event === "done" ? "result" : "body"] = JSON.parse(raw);
  return event;
}

/** @implements {api.Client} */
class Client {
  #settings;
  #onError;
  #link;
  /** @type {Set<Worker>} */
  #workers = new Set();
  /** @type {Set<Link>} Streams and holds. */
  #others = new Set();
  /** @type {"open" | "closing" | "closed"} While it is closing, jobs that run may still use it. */
  #state = "open";

  /** @param {api.ClientOptions} options */
  constructor(options = {}) {
    if (typeof options !== "object") throw new TypeError("give the socket as { path }");
    const { path, timeout = 10_000, onError = printError } = options;
    this.#settings = { path, timeout, known: false };
    this.#onError = onError;
    this.#link = new Link(this.#settings);
  }

  #checkOpen() {
    if (this.#state === "closed") throw new Closed("the client was closed");
  }

  /** @param {string} op @param {api.Fields} fields */
  async request(op, fields = {}) {
    this.#checkOpen();
    if (op === "subscribe" || op === "monitor") {
      throw new TypeError(`the events of ${op} would be lost: use subscribe() or listen()`);
    }
    return this.#link.ask(encode(op, fields));
  }

  /**
   * @param {string} to @param {unknown} [body] @param {api.PostOptions} [options]
   * @returns {Promise<api.Posted>}
   */
  post(to, body, options) {
    return new Promise((resolve, reject) => {
      this.#checkOpen();
      /** @param {api.Fields} reply */
      const posted = ({ msg, when, existed = false }) => resolve({ msg, when, existed });
      this.#link.submit(postRequest(to, body, options, posted, reject));
    });
  }

  /** @param {string} to @param {unknown} [body] @param {api.CallOptions} options */
  async call(to, body, { timeout = Infinity, signal, ...options } = {}) {
    this.#checkOpen();
    signal?.throwIfAborted();
    const request = postRequest(to, body, { ...options, notify: true }, () => {}, () => {});
    request.call = true;
    const abort = () => this.#link.abandon(request, signal?.reason);
    const expire = () => {
      const error = new CallTimeout(`no result came from ${to} in time; its job may still run`);
      this.#link.abandon(request, error);
    };
    const timer = timeout > MAX_TIMER ? undefined : setTimeout(expire, timeout);
    signal?.addEventListener("abort", abort);
    /** @type {api.Fields} */
    const done = await new Promise((resolve, reject) => {
      this.#link.submit(Object.assign(request, { resolve, reject }));
    }).finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    });
    if (done.outcome !== "acked") throw new JobFailed(done.msg, done.outcome, done.reason);
    if (done.result !== undefined) return JSON.parse(done.result);
    if (options.unique !== undefined && request.reply?.existed) {
      throw new ResultLost(`job ${done.msg} has succeeded, and its result is no longer kept`);
    }
    return null;
  }

  /** @param {string} to @param {api.Selectors} [selectors] @returns {Promise<boolean>} */
  async has(to, selectors) {
    return (await this.request("has", { ...selectors, to })).found;
  }

  /** @param {string} to @param {api.Selectors} selectors @returns {Promise<number>} */
  async remove(to, selectors) {
    return (await this.request("remove", { ...selectors, to })).removed;
  }

  /** @param {string} to @param {api.Selectors} options @returns {Promise<number>} */
  async reschedule(to, options) {
    return (await this.request("reschedule", { ...options, to })).moved;
  }

  /** @param {string} to @param {api.Selectors} [selectors] @returns {Promise<number>} */
  async retry(to, selectors) {
    return (await this.request("retry", { ...selectors, to })).retried;
  }

  /** @param {string} to */
  async get(to) {
    const values = new Map();
    let from = null;
    do {
      const page = await this.request("get", { to, from, limit: 1000 });
      for (const value of page.values) values.set(value.to, value.body);
      from = page.next;
    } while (from !== null);
    return values;
  }

  /** @param {string} looper */
  status(looper) {
    return this.request("status", { looper });
  }

  /** @param {string} to @param {{ count?: number, retained?: boolean }} [options] */
  subscribe(to, options) {
    return this.#stream("subscribe", { ...options, to }, (event, raw) => new Message(event, raw));
  }

  /** @param {string} op @param {api.Fields} fields */
  listen(op, fields = {}) {
    return this.#stream(op, fields, wholeEvent);
  }

  /**
   * @template T @param {string} op @param {api.Fields} fields
   * @param {(event: api.Fields, raw: string | undefined) => T} make @returns {api.Stream<T>}
   */
  #stream(op, fields, make) {
    this.#checkOpen();
    /** @type {Stream<T>} */
    const stream = new Stream(this.#settings, op, fields, make, () => this.#others.delete(stream));
    this.#others.add(stream);
    return stream;
  }

  /**
   * @param {string} to @param {api.WorkOptions | api.Handler} options
   * @param {api.Handler} [handler] @returns {api.Worker}
   */
  work(to, options, handler) {
    if (typeof options === "function") {
      if (handler !== undefined) throw new TypeError("work() takes its options before the handler");
      return this.work(to, {}, options);
    }
    if (typeof handler !== "function") throw new TypeError("work() needs a handler");
    if (this.#state !== "open") throw new Closed("the client was closed");
    const worker = new Worker(this.#settings, to, options, handler, this.#onError);
    const forget = () => this.#workers.delete(worker);
    this.#workers.add(worker);
    worker.done.then(forget, forget);
    return worker;
  }

  /** @template T @param {string} looper @param {api.Block<T>} block */
  pause(looper, block) {
    return this.#hold("pause", { looper, hold: true }, block);
  }

  /** @template T @param {string} looper @param {api.Block<T>} block @param {object} [options] */
  barrier(looper, block, options) {
    return this.#hold("barrier", { ...options, looper, notify: true }, block);
  }

  /**
   * @template T @param {"pause" | "barrier"} op @param {api.Fields} fields
   * @param {api.Block<T>} block
   */
  async #hold(op, fields, block) {
    this.#checkOpen();
    const hold = new Hold(this.#settings, op, fields);
    this.#others.add(hold);
    return hold.run(block).finally(() => this.#others.delete(hold));
  }

  /** @param {{ abort?: boolean }} [options] */
  async close(options) {
    if (this.#state === "open") this.#state = "closing";
    await Promise.all([...this.#workers].map((worker) => worker.stop(options)));
    this.#state = "closed";
    await this.#link.finish();
    for (const link of this.#others) link.close();
  }

  /** For the test helper: resolves once its workers have joined their groups. */
  static async started(/** @type {Client} */ client) {
    await Promise.allSettled([...client.#workers].map((worker) => worker.ready));
  }
}

/** @param {api.ClientOptions} [options] */
async function connect(options) {
  const client = new Client(options);
  try {
    await client.request("ping");
  } catch (error) {
    await client.close();
    throw error;
  }
  return client;
}

module.exports = { Client, connect };
