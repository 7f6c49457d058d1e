// Requests whose effect lasts. Each has a connection of its own, which ends it by closing.
"use strict";

const { HoldLost } = require("./errors");
const { encode } = require("./fields");
const { Link } = require("./link");

/** @import * as api from "../types" */
/** @import { Settings } from "./link" */

const MAX_HELD = 256 * 1024;
const EVENT_SIZE = 256; // about what one takes without its body

/**
 * The events of one request, which is made again on each new connection. It stops reading when
 * its consumer is behind, so that the rest waits in the daemon.
 * @template T
 * @implements {api.Stream<T>}
 */
class Stream extends Link {
  missed = 0;

  #op;
  #fields;
  #make;
  #onClose;
  /** @type {T[]} */
  #items = [];
  /** @type {(() => void)[]} */
  #readers = [];
  #held = 0;
  #ended = false;
  /** @type {unknown} */
  #error;

  /**
   * @param {Settings} settings @param {string} op @param {api.Fields} fields
   * @param {(event: api.Fields, raw: string | undefined) => T} make @param {() => void} onClose
   */
  constructor(settings, op, fields, make, onClose) {
    super(settings);
    this.standing = true;
    this.#op = op;
    this.#fields = { ...fields };
    this.#make = make;
    this.#onClose = onClose;
    this.greeting(); // a bad field is the caller's to hear of
    this.ready = this.ask("");
    this.ready.catch((error) => this.onRefused(error));
  }

  /** @override */
  greeting() {
    return encode(this.#op, this.#fields);
  }

  /** @override */
  wantsEvents() {
    return this.#held < MAX_HELD;
  }

  /** @override @param {api.Fields} event @param {string | undefined} raw */
  onEvent(event, raw) {
    const kind = event.event;
    if (kind === "gap") {
      this.missed += event.missed;
      process.emitWarning(`a slow reader missed ${event.missed} messages`, "MqdWarning");
    }
    if (kind === "message" || this.#op !== "subscribe" || this.#fields.group) {
      this.#items.push(this.#make(event, raw));
      this.#held += EVENT_SIZE + (raw?.length ?? 0);
    }
    if (kind === "message" && this.#fields.count) this.#fields.count--;
    if (kind === "quit" || kind === "ungrouped" || this.#fields.count === 0) this.#ended = true;
    this.#wake();
  }

  /** @override */
  onLost() {
    if (this.#ended) this.close();
  }

  /** @override @param {unknown} error */
  onRefused(error) {
    if (!this.closed) this.#error = error;
    this.close();
  }

  /** @override */
  close() {
    super.close();
    this.#ended = true;
    this.#onClose();
    this.#wake();
  }

  #wake() {
    while (this.#readers.length) this.#readers.shift()?.();
  }

  /** @param {string} op @param {api.Fields} fields */
  async request(op, fields = {}) {
    await this.ready;
    return this.ask(encode(op, fields), { bound: true });
  }

  /** @returns {Promise<IteratorResult<T>>} */
  async next() {
    while (!this.#items.length && !this.#ended) {
      this.#held = 0;
      this.adjustReading();
      await new Promise((resolve) => this.#readers.push(() => resolve(undefined)));
    }
    if (this.#items.length) return { done: false, value: /** @type {T} */ (this.#items.shift()) };
    if (this.#error) throw this.#error;
    return this.return();
  }

  /** @returns {Promise<IteratorResult<T>>} */
  async return() {
    this.close();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator]() {
    return this;
  }
}

/** A pause or a barrier. It is not renewed, as jobs may have run in between. */
class Hold extends Link {
  #op;
  #looper;
  #line;
  #lost = new AbortController();
  #settle = () => {};
  #settled = new Promise((resolve) => (this.#settle = () => resolve(undefined)));

  /** @param {Settings} settings @param {"pause" | "barrier"} op @param {api.Fields} fields */
  constructor(settings, op, fields) {
    super(settings);
    this.#op = op;
    this.#looper = fields.looper;
    this.#line = encode(op, fields);
  }

  /** @override */
  greeting() {
    return this.#line;
  }

  /** @override @param {api.Fields} event */
  onEvent(event) {
    if (event.event === "paused" || event.event === "reached") this.#settle();
    else this.close(event.reason ?? event.event);
  }

  /** @override */
  onLost() {
    this.close("a lost connection");
  }

  /** @override */
  close(cause = "the client's closing") {
    super.close();
    this.#settle();
    const message = `the ${this.#op} of ${this.#looper} was ended early by ${cause}`;
    this.#lost.abort(new HoldLost(message));
  }

  /** @template T @param {api.Block<T>} block @returns {Promise<T>} */
  async run(block) {
    const { signal } = this.#lost;
    try {
      const { barrier } = await this.ask("");
      await this.#settled;
      signal.throwIfAborted();
      const result = await block(signal);
      // Only the daemon's reply proves that the hold has lasted until now.
      const release =
        barrier ? encode("unbarrier", { barrier }) : encode("resume", { looper: this.#looper });
      await this.ask(release, { bound: true }).catch((error) => {
        this.close(error.message);
        signal.throwIfAborted();
      });
      return result;
    } finally {
      super.close();
    }
  }
}

module.exports = { Hold, Stream };
