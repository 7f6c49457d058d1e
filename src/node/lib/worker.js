// A member of a group: it takes leases, keeps them alive, and reports how each attempt went.
"use strict";

const { inspect } = require("node:util");
const { GiveUp, MqdError, NotFound, Refused, Retry } = require("./errors");
const { Message, encode, toJson } = require("./fields");
const { Link, Request } = require("./link");

/** @import * as api from "../types" */
/** @import { Settings } from "./link" */

const MAX_TEXT = 4096; // the daemon keeps no more of a reason or a detail
const MAX_TIMER = 2 ** 31 - 1;
const ignore = () => {};

/** @implements {api.Job} */
class Job extends Message {
  /** @type {AbortController | undefined} Few jobs need one, and it costs more than all the rest. */
  #controller;

  /** @returns {number} */
  get attempt() {
    return this.fields.attempt;
  }

  get signal() {
    return (this.#controller ??= new AbortController()).signal;
  }

  /** @param {Job} job */
  static isAborted(job) {
    return job.#controller?.signal.aborted;
  }

  /** @param {Job} job @param {string} cause */
  static abort(job, cause) {
    (job.#controller ??= new AbortController()).abort(new DOMException(cause, "AbortError"));
  }
}

/** @type {(error: unknown) => api.Fields} */
function describeFailure(error) {
  // The daemon would keep the end, and a stack says most at its start.
  const detail = Buffer.from(inspect(error)).subarray(0, MAX_TEXT - 3).toString();
  if (error instanceof Retry || error instanceof GiveUp) {
    const choice = error instanceof Retry ? { delay: error.delay } : { dead: true };
    return { reason: error.message.slice(0, MAX_TEXT), ...choice, detail };
  }
  if (!(error instanceof Error)) return { reason: typeof error, detail };
  return { reason: error.name === "Error" ? error.constructor.name : String(error.name), detail };
}

/** @implements {api.Worker} */
class Worker extends Link {
  #line;
  #concurrency;
  #handler;
  #onError;
  #toucher;
  /** @type {Map<number, Job>} By lease, on this connection. */
  #held = new Map();
  /** @type {Job[]} While handlers that have lost their leases still take the places. */
  #waiting = [];
  /** @type {Set<Job>} */
  #running = new Set();
  #leaving = false;
  /** A failure is the worker's doing, and spends no attempt. */
  #aborted = false;
  #onIdle = ignore;
  /** @type {(error?: unknown) => void} */
  #end = ignore;

  /**
   * @param {Settings} settings @param {string} to @param {api.WorkOptions} options
   * @param {api.Handler} handler @param {(error: unknown, job?: api.Job) => void} onError
   */
  constructor(settings, to, options, handler, onError) {
    super(settings);
    const { concurrency = 1, leaseTime = 30_000, group, ...rest } = options;
    const name = group ?? (to.includes("/") ? to : `${to}/**`);
    this.standing = true;
    this.#line = encode("subscribe", { ...rest, to, group: name, window: concurrency, leaseTime });
    this.#concurrency = concurrency;
    this.#handler = handler;
    this.#onError = onError;
    this.#toucher = setInterval(() => this.#touch(), Math.min(leaseTime / 3, MAX_TIMER));
    this.ready = this.ask("").then(ignore);
    this.ready.catch((error) => this.onRefused(error));
    this.done = this.#live();
    this.done.catch((error) => onError(error));
  }

  async #live() {
    const error = await new Promise((resolve) => (this.#end = resolve));
    while (this.#running.size) await new Promise((resolve) => (this.#onIdle = () => resolve(null)));
    clearInterval(this.#toucher);
    await this.finish();
    if (error) throw error;
  }

  /** @param {{ abort?: boolean }} options */
  async stop({ abort = false } = {}) {
    if (!this.#leaving) {
      this.#leaving = true;
      if (this.welcome) this.#send(encode("unsubscribe", { sub: this.welcome.sub }), ignore);
      else this.close();
      this.#startWaiting();
      this.#end();
    }
    this.#aborted ||= abort;
    for (const job of abort ? this.#running : []) Job.abort(job, "the worker is stopping");
    await this.done.catch(ignore);
  }

  /** @override */
  greeting() {
    return this.#line;
  }

  /** @override @param {api.Fields} event @param {string | undefined} raw */
  onEvent(event, raw) {
    if (event.event === "message") {
      const job = new Job(event, raw);
      this.#held.set(event.lease, job);
      this.#waiting.push(job);
      this.#startWaiting();
    } else if (event.event === "interrupt") {
      const job = this.#held.get(event.lease);
      if (job) Job.abort(job, "the job was removed");
    } else if (event.event === "quit" || event.event === "ungrouped") {
      this.#loseLeases();
      this.close();
      this.#end();
    }
  }

  /** @override */
  onLost() {
    this.#loseLeases();
    if (this.#leaving) this.close();
  }

  /** @override @param {unknown} error */
  onRefused(error) {
    this.close();
    this.#end(error);
  }

  /** @param {string} line @param {(error: Error) => void} onError */
  #send(line, onError) {
    const request = new Request(line, ignore, onError);
    request.bound = request.patient = true;
    this.submit(request);
  }

  #touch() {
    for (const [lease, job] of this.#held) {
      this.#send(encode("touch", { lease }), (error) => {
        if (error instanceof NotFound) this.#loseLease(job);
      });
    }
  }

  /** Returns whether it still had its lease, whose number a new daemon may have reused. */
  #letGo(/** @type {Job} */ job) {
    return this.#held.get(job.fields.lease) === job && this.#held.delete(job.fields.lease);
  }

  /** @param {Job} job */
  #loseLease(job) {
    if (!this.#letGo(job)) return;
    Job.abort(job, "the lease was lost");
    this.#complain(new MqdError("the lease was lost, so the job may run again"), job);
  }

  #loseLeases() {
    for (const job of [...this.#held.values()]) this.#loseLease(job);
  }

  /** Later, so that an `onError` that throws cannot leave a job half reported. */
  #complain(/** @type {unknown} */ error, /** @type {Job} */ job) {
    queueMicrotask(() => this.#onError(error, job));
  }

  #startWaiting() {
    while (this.#leaving || this.#running.size < this.#concurrency) {
      const job = this.#waiting.shift();
      if (!job) break;
      if (this.#leaving || Job.isAborted(job)) this.#fail(job, { release: true });
      else void this.#run(job);
    }
  }

  /** @param {Job} job */
  async #run(job) {
    this.#running.add(job);
    await null; // a handler must not run in the middle of reading
    try {
      // Even null is sent, so that a caller can tell it from a result that is no longer kept.
      const result = toJson(await this.#handler(job));
      this.#report(job, `{"op":"ack","lease":${job.fields.lease},"result":${result}}\n`);
    } catch (error) {
      const chosen = error instanceof Retry || error instanceof GiveUp;
      if (!chosen && !job.signal.aborted) this.#complain(error, job);
      this.#fail(job, this.#aborted ? { release: true } : describeFailure(error));
    }
    this.#running.delete(job);
    this.#startWaiting();
    if (!this.#running.size) this.#onIdle();
  }

  /** @param {Job} job @param {api.Fields} failure */
  #fail(job, failure) {
    this.#report(job, encode("nack", { lease: job.fields.lease, ...failure }), failure);
  }

  /** @param {Job} job @param {string} line @param {api.Fields} [failure] */
  #report(job, line, failure) {
    if (!this.#letGo(job)) return;
    this.#send(line, (error) => {
      if (!(error instanceof Refused)) return;
      this.#complain(error, job);
      if (error instanceof NotFound || failure?.reason === error.name) return;
      // The lease is still out, so end it with less: without the detail, or else as a failure.
      this.#held.set(job.fields.lease, job);
      this.#fail(job, failure?.detail ? { ...failure, detail: undefined } : { reason: error.name });
    });
  }
}

module.exports = { Worker };
