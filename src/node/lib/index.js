"use strict";

const { Client, connect } = require("./client");
const {
  BadAddress, BadConfig, BadFd, BadJson, BadRequest, CallTimeout, Closed, Denied, Full, GiveUp,
  HoldLost, JobFailed, MqdError, NoStore, NotFound, Quitting, Refused, ResultLost, Retry, Stale,
  StoreFailed, TooLarge, Unconfirmed, UnknownOp, Unreachable, UpgradeFailed,
} = require("./errors");
const { Raw } = require("./fields");

// Node.js finds the names for `import` by reading this, so it must stay a plain list.
module.exports = {
  Client, connect, Raw,
  BadAddress, BadConfig, BadFd, BadJson, BadRequest, CallTimeout, Closed, Denied, Full, GiveUp,
  HoldLost, JobFailed, MqdError, NoStore, NotFound, Quitting, Refused, ResultLost, Retry, Stale,
  StoreFailed, TooLarge, Unconfirmed, UnknownOp, Unreachable, UpgradeFailed,
};
