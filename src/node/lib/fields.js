// From JavaScript's values to a request's line, and from an event to a message.
"use strict";

/** @import * as api from "../types" */

const SELECTING = new Set(
  ["dead", "dump", "has", "history", "purge", "remove", "reschedule", "retry", "scan"],
);
const TIMES = new Set(["at", "set", "since", "until"]);

class Raw {
  /** @param {string} text */
  constructor(text) {
    JSON.parse(text);
    this.text = text.replaceAll("\n", " ");
  }

  toJSON() {
    throw new TypeError("a Raw must be a whole body or result, not a part of one");
  }
}

/** @type {(name: string, value: unknown) => unknown} */
function refuseNonFinite(name, value) {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new RangeError(`${name || "the value"} is ${value}, which JSON cannot hold`);
  }
  return value;
}

/** @param {unknown} value @returns {string} */
function toJson(value) {
  if (value instanceof Raw) return value.text;
  const text = JSON.stringify(value ?? null);
  if (text === undefined) throw new TypeError(`JSON cannot hold a ${typeof value}`);
  // NaN has turned into null. Looking for it is slow, so that is done only where it may be.
  return value != null && text.includes("null") ? JSON.stringify(value, refuseNonFinite) : text;
}

/** @type {(op: string, fields: api.Fields) => string} */
function encode(op, fields) {
  if (fields.quiet) throw new TypeError("quiet cannot be used: every request waits for its reply");
  let line = `{"op":${JSON.stringify(op)}`;
  for (const [name, value] of Object.entries(fields)) {
    // The daemon refuses a selector that is null, and takes any other null as absent.
    if (value === undefined && !SELECTING.has(op)) continue;
    const plain = refuseNonFinite(name, value instanceof Date && TIMES.has(name) ? +value : value);
    const field = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    line += `,${JSON.stringify(field)}:${toJson(plain)}`;
  }
  return `${line}}\n`;
}

/** @implements {api.Message} */
class Message {
  /** @param {api.Fields} fields @param {string | undefined} raw */
  constructor(fields, raw) {
    /** @type {number} */
    this.msg = fields.msg;
    /** @type {string} */
    this.to = fields.to;
    /** @type {number} */
    this.when = fields.when;
    /** @type {number} */
    this.uid = fields.uid;
    /** @type {string | undefined} */
    this.key = fields.key;
    /** @type {string | undefined} */
    this.tag = fields.tag;
    /** @type {number} */
    this.what = fields.what ?? 0;
    /** @type {number} */
    this.missed = fields.missed ?? 0;
    /** @type {boolean} */
    this.retained = fields.retained ?? false;
    this.body = raw === undefined ? undefined : JSON.parse(raw);
    this.raw = raw;
    this.fields = fields;
  }
}

module.exports = { Message, Raw, encode, toJson };
