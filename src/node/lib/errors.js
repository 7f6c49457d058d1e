"use strict";

class MqdError extends Error {
  /** @override */
  name = this.constructor.name;
}

class Unreachable extends MqdError {}
class Unconfirmed extends MqdError {}
class Closed extends MqdError {}
class HoldLost extends MqdError {}
class CallTimeout extends MqdError {}
class ResultLost extends MqdError {}

class JobFailed extends MqdError {
  /** @param {number} msg @param {string} outcome @param {string} [reason] */
  constructor(msg, outcome, reason) {
    super(`job ${msg} ended as ${outcome}${reason ? `: ${reason}` : ""}`);
    this.msg = msg;
    this.outcome = outcome;
    this.reason = reason;
  }
}

class Refused extends MqdError {
  /** @param {string} code @param {string} detail */
  constructor(code, detail) {
    super(detail);
    this.code = code;
    this.detail = detail;
  }
}

const refusals = {
  BadJson: class extends Refused {},
  BadRequest: class extends Refused {},
  UnknownOp: class extends Refused {},
  BadAddress: class extends Refused {},
  BadFd: class extends Refused {},
  TooLarge: class extends Refused {},
  NotFound: class extends Refused {},
  Full: class extends Refused {},
  Quitting: class extends Refused {},
  Denied: class extends Refused {},
  Stale: class extends Refused {},
  NoStore: class extends Refused {},
  StoreFailed: class extends Refused {},
  BadConfig: class extends Refused {},
  UpgradeFailed: class extends Refused {},
};

/** @param {string} code @param {string} detail */
function refusal(code, detail) {
  const name = code.replaceAll("_", "");
  const kind = Object.values(refusals).find((known) => known.name.toLowerCase() === name);
  return new (kind ?? Refused)(code, detail);
}

class Retry extends Error {
  /** @override */
  name = "Retry";

  /** @param {number} delay @param {string} reason @param {ErrorOptions} [options] */
  constructor(delay, reason = "Retry", options) {
    super(reason, options);
    if (!Number.isFinite(delay)) throw new TypeError("Retry needs a delay in milliseconds");
    this.delay = delay;
  }
}

class GiveUp extends Error {
  /** @override */
  name = "GiveUp";

  /** @param {string} reason @param {ErrorOptions} [options] */
  constructor(reason = "GiveUp", options) {
    super(reason, options);
  }
}

module.exports = {
  CallTimeout, Closed, GiveUp, HoldLost, JobFailed, MqdError, Refused, ResultLost, Retry,
  Unconfirmed, Unreachable, refusal, ...refusals,
};
