// One connection after another: requests and their replies, reconnecting, and giving up.
"use strict";

const { statSync } = require("node:fs");
const { createConnection } = require("node:net");
const { uptime } = require("node:os");
const { Closed, Full, ResultLost, Unconfirmed, Unreachable, refusal } = require("./errors");

/** @import { Socket } from "node:net" */
/** @import { Fields } from "../types" */

/**
 * @typedef {object} Settings  Shared by a client's links.
 * @property {string | undefined} path
 * @property {number} timeout
 * @property {boolean} known  Until the daemon was once there, a failure to connect is final.
 */

const SYSTEM_SOCKET = "/run/mqd.sock";
const PING = '{"op":"ping"}\n';
const TICK = 100;
const FIRST_BACKOFF = 10;
const MAX_BACKOFF = 1000;
const BATCH = 32 * 1024;
const MAX_PATH = 107;
// The daemon puts these last in an event, and within a string their quotes would be escaped.
const PAYLOAD = /,"(?:body|result)":/;

/** By the clock that the daemon measures durations on, which runs during suspend. */
const now = () => uptime() * 1000;
const closed = () => new Closed("the connection to the daemon was closed");

/** @type {(path: string, error: NodeJS.ErrnoException) => Error} */
function unreachable(path, error) {
  let advice = "check the path and $MQD_SOCKET";
  if (error.code === "EACCES" || error.code === "EPERM") {
    advice = "join the socket's group (sudo usermod -aG mqd $USER), then log in again";
  } else if (["EAGAIN", "EPIPE", "ECONNRESET"].includes(error.code ?? "")) {
    advice = "it is not accepting connections; check its log";
  } else if (error.code === "ENOENT" || error.code === "ECONNREFUSED") {
    const start = path === SYSTEM_SOCKET ? "sudo systemctl start mqd" : `mqd --socket ${path}`;
    const other = statSync(path, { throwIfNoEntry: false })?.isSocket() === false;
    advice = other ? `that is not a socket; ${advice}` : `start it with '${start}'`;
  }
  return new Unreachable(`cannot reach the daemon at ${path}: ${error.code}; ${advice}`);
}

class Request {
  /** Till then the daemon would discard a second copy. */
  resendUntil = 0;
  /** It means nothing to another connection. */
  bound = false;
  /** It waits for as long as the connection lasts. */
  patient = false;
  /** It is answered by its message's `done`, with the result as text. */
  call = false;
  /** @type {Fields | undefined} A call's, once its post is confirmed. */
  reply;
  /** An earlier connection may have carried it out. */
  doubtful = false;
  open = true;
  since = 0;

  /**
   * @param {string} line  An empty one is answered with the reply to the greeting.
   * @param {(reply: Fields) => void} resolve
   * @param {(error: Error) => void} reject
   */
  constructor(line, resolve, reject) {
    this.line = line;
    this.resolve = resolve;
    this.reject = reject;
  }

  /** @param {Fields | Error} answer */
  finish(answer) {
    if (!this.open) return;
    this.open = false;
    if (answer instanceof Error) this.reject(answer);
    else this.resolve(answer);
  }

  /** @param {string} cause */
  doubt(cause) {
    const unknown = `${cause} before the reply, so the request may or may not have taken effect`;
    this.finish(
      this.reply
        ? new ResultLost(`${cause} before the result of job ${this.reply.msg} came`)
        : new Unconfirmed(unknown),
    );
  }

  /** @param {Error} error  Why there is no connection. */
  giveUp(error) {
    if (this.doubtful) this.doubt(`the connection ended (${error.message})`);
    else this.finish(error);
  }
}

/** Connects when it has a request to send. Requests wait until its greeting is accepted. */
class Link {
  /** It reconnects even with nothing to send. */
  standing = false;
  closed = false;
  /** @type {Fields | undefined} The reply to the greeting, while there is a connection. */
  welcome;

  #settings;
  /** @type {Socket | undefined} */
  #socket;
  /** @type {Request[]} */
  #unsent = [];
  /** @type {Request[]} Those before `#answered` are done with. */
  #sent = [];
  #answered = 0;
  /** @type {Map<number, Set<Request>>} */
  #calls = new Map();
  #input = "";
  #flushing = false;
  /** @type {NodeJS.Timeout | undefined} */
  #retry;
  /** @type {NodeJS.Timeout | undefined} */
  #ticker;
  #backoff = FIRST_BACKOFF;
  #waited = 0;
  #heard = 0;
  /** @type {Error} */
  #trouble = new Unreachable("the daemon does not answer");

  /** @param {Settings} settings */
  constructor(settings) {
    this.#settings = settings;
  }

  /** The first request of each connection. */
  greeting() {
    return PING;
  }

  /** @param {Fields} _event @param {string | undefined} _raw */
  onEvent(_event, _raw) {}

  /** A connection has ended, whose greeting had been accepted. */
  onLost() {}

  /** It has given up connecting. @param {Error} _error */
  onRefused(_error) {}

  wantsEvents() {
    return true;
  }

  get #busy() {
    return this.#unsent.length > 0 || this.#sent.length > this.#answered;
  }

  /** @param {Request} request */
  submit(request) {
    if (this.closed) return request.finish(closed());
    request.since = this.#waited;
    this.#unsent.push(request);
    // Counting ticks, it does not blame the daemon for time in which the event loop was blocked.
    this.#ticker ??= setInterval(() => this.#tick(), TICK);
    if (!this.#flushing) {
      this.#flushing = true;
      process.nextTick(() => this.#flush());
    }
  }

  /** @param {string} line @param {Partial<Request>} [traits] @returns {Promise<Fields>} */
  ask(line, traits) {
    return new Promise((resolve, reject) => {
      this.submit(Object.assign(new Request(line, resolve, reject), traits));
    });
  }

  /** Rejects it with `reason`. If it has not been sent, it will not be. */
  abandon(/** @type {Request} */ request, /** @type {Error} */ reason) {
    const calls = this.#calls.get(request.reply?.msg);
    if (calls?.delete(request) && calls.size === 0) this.#calls.delete(request.reply?.msg);
    request.open = false;
    request.reject(reason);
  }

  /** Closes, once the requests that are under way have been answered. */
  async finish() {
    try {
      while (this.#busy) await this.ask(PING, { bound: this.standing });
    } catch {
      // Each of those requests gets an error of its own.
    }
    this.close();
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    clearTimeout(this.#retry);
    clearInterval(this.#ticker);
    this.#disconnect();
    this.#fail(closed());
  }

  adjustReading() {
    if (this.#busy || this.wantsEvents()) this.#socket?.resume();
    else this.#socket?.pause();
  }

  #tick() {
    this.#waited += TICK;
    const { timeout } = this.#settings;
    const limit = this.#waited - timeout;
    if (this.#heard < limit) {
      const late = (/** @type {Request} */ each) => each.since < limit && !each.patient;
      for (const each of this.#sent.filter(late)) each.doubt(`the daemon was silent ${timeout} ms`);
      for (const each of this.#unsent.filter(late)) each.giveUp(this.#trouble);
      this.#unsent = this.#unsent.filter((each) => each.open);
    }
    if (!this.#busy) this.#ticker = void clearInterval(this.#ticker);
  }

  #connect() {
    this.#retry = undefined;
    if (!this.standing && !this.#busy) return;
    const path = this.#settings.path || process.env.MQD_SOCKET || SYSTEM_SOCKET;
    if (Buffer.byteLength(path) > MAX_PATH) {
      // Node.js would cut it short, and connect to whatever is there.
      return this.#lose(new Unreachable(`${path} is too long for a socket's path`));
    }
    const socket = createConnection({ path }).setEncoding("utf8");
    this.#socket = socket;
    socket.on("connect", () => {
      this.#trouble = new Unreachable(`the daemon at ${path} does not answer; check its log`);
    });
    socket.on("data", (data) => this.#receive(socket, String(data)));
    socket.on("error", (error) => {
      if (socket === this.#socket && !this.welcome) this.#trouble = unreachable(path, error);
    });
    const ended = () => socket === this.#socket && this.#lose();
    socket.on("end", ended).on("close", ended);
    socket.on("drain", () => this.#flush());

    const refused = (/** @type {Error} */ error) => socket === this.#socket && this.#lose(error);
    const greeting = new Request(this.greeting(), (reply) => this.#greeted(reply), refused);
    greeting.patient = true;
    this.#sent.push(greeting);
    socket.write(greeting.line);
  }

  /** @param {Fields} reply */
  #greeted(reply) {
    this.welcome = reply;
    this.#settings.known = true;
    this.#backoff = FIRST_BACKOFF;
    for (const request of this.#unsent) {
      if (request.doubtful && now() >= request.resendUntil) request.doubt("the connection ended");
    }
    this.#flush();
  }

  #flush() {
    this.#flushing = false;
    const socket = this.#socket;
    if (!socket) return this.#retry || this.closed ? undefined : this.#connect();
    if (!this.welcome || socket.writableNeedDrain) return;
    let lines = "";
    for (const request of this.#unsent.splice(0)) {
      if (!request.line) request.finish(this.welcome);
      if (!request.open) continue;
      this.#sent.push(request);
      lines += request.line;
      if (lines.length >= BATCH) {
        socket.write(lines);
        lines = "";
      }
    }
    if (lines) socket.write(lines);
    this.adjustReading();
  }

  /** @param {Socket} socket @param {string} data */
  #receive(socket, data) {
    const lines = data.split("\n");
    lines[0] = this.#input + lines[0];
    this.#input = lines.pop() ?? "";
    for (const line of lines) {
      if (socket !== this.#socket) return;
      if (line.startsWith('{"event":')) this.#event(line);
      else this.#reply(line);
    }
    if (2 * this.#answered >= this.#sent.length) {
      this.#sent = this.#sent.slice(this.#answered);
      this.#answered = 0;
    }
    if (this.welcome) this.#heard = this.#waited;
    this.adjustReading();
  }

  /** @param {string} line */
  #reply(line) {
    const request = this.#sent[this.#answered];
    if (!request) return;
    this.#answered++;
    if (!this.welcome && !line.startsWith('{"ok":')) {
      return request.finish(new Unreachable("that socket is not mqd's"));
    }
    const reply = JSON.parse(line);
    if (!reply.ok) {
      request.finish(refusal(reply.error, reply.detail));
    } else if (request.call && request.open) {
      request.reply = reply;
      this.#calls.set(reply.msg, (this.#calls.get(reply.msg) ?? new Set()).add(request));
    } else {
      request.finish(reply);
    }
  }

  /** @param {string} line */
  #event(line) {
    const found = PAYLOAD.exec(line);
    const event = JSON.parse(found ? `${line.slice(0, found.index)}}` : line);
    const raw = found ? line.slice(found.index + found[0].length, -1) : undefined;
    if (event.event === "done") {
      for (const call of this.#calls.get(event.msg) ?? []) call.finish({ ...event, result: raw });
      this.#calls.delete(event.msg);
    }
    this.onEvent(event, raw);
  }

  #disconnect() {
    this.#socket?.destroy();
    this.#socket = this.welcome = undefined;
    const calls = [...this.#calls.values()].flatMap((each) => [...each]);
    const unknown = calls.concat(this.#sent.splice(0));
    const unsent = this.#unsent.splice(0);
    const time = now();
    this.#calls.clear();
    this.#answered = 0;
    this.#input = "";
    for (const request of new Set(unknown)) {
      if (!request.open) continue;
      if (time < request.resendUntil) {
        request.doubtful = true;
        request.since = this.#waited;
        this.#unsent.push(request);
      } else {
        request.doubt("the connection ended");
      }
    }
    for (const request of unsent) {
      if (request.bound) request.doubt("the connection ended");
      else this.#unsent.push(request);
    }
  }

  /** @param {Error} error */
  #fail(error) {
    for (const request of this.#unsent.splice(0)) request.giveUp(error);
  }

  /** @param {Error} [refused]  Why the greeting failed. */
  #lose(refused) {
    const established = this.welcome;
    this.#trouble = refused ?? this.#trouble;
    this.#disconnect();
    if (established) this.onLost();
    if (!this.#settings.known || (refused && !(refused instanceof Full))) {
      this.#fail(this.#trouble);
      this.onRefused(this.#trouble);
    } else if (!this.closed) {
      this.#retry = setTimeout(() => this.#connect(), (this.#backoff * (1 + Math.random())) / 2);
      this.#backoff = Math.min(2 * this.#backoff, MAX_BACKOFF);
      if (this.#busy) this.#ticker ??= setInterval(() => this.#tick(), TICK);
    }
  }
}

module.exports = { Link, Request, now };
