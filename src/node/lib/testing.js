"use strict";

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { mkdtempSync, rmSync, writeFileSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { isDeepStrictEqual } = require("node:util");
const { Client, connect } = require("./client");
const { Unreachable } = require("./errors");

/** @import { ChildProcess } from "node:child_process" */
/** @import * as api from "../types/testing" */

/** @implements {api.Daemon} */
class Daemon {
  #arguments;
  /** @type {ChildProcess | undefined} While it runs. */
  #process;

  /** @param {string} folder @param {api.DaemonOptions} options */
  constructor(folder, { config = "", manualClock = true }) {
    writeFileSync(join(folder, "config"), config);
    this.path = join(folder, "socket");
    this.client = new Client({ path: this.path });
    this.#arguments = [
      `--socket=${this.path}`, `--config=${folder}/config`, `--state-dir=${folder}/state`,
      "--log-level=error", ...(manualClock ? ["--clock=manual"] : []),
    ];
  }

  get pid() {
    if (!this.#process?.pid) throw new Error("mqd is not running");
    return this.#process.pid;
  }

  async start() {
    const child = spawn("mqd", this.#arguments, { stdio: ["ignore", "ignore", "inherit"] });
    await once(child, "spawn");
    this.#process = child.on("exit", () => (this.#process = undefined));
    while (this.#process) {
      try {
        return await (await connect({ path: this.path })).close();
      } catch (error) {
        if (!(error instanceof Unreachable)) throw error;
        await sleep(2);
      }
    }
    throw new Error(`mqd did not start: it ended with status ${child.exitCode}`);
  }

  /** @param {NodeJS.Signals} signal */
  async stop(signal = "SIGTERM") {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
  }

  async settle(timeout = 10_000) {
    await Client.started(this.client);
    const deadline = performance.now() + timeout;
    let before;
    while (performance.now() < deadline) {
      await this.client.request("sync");
      /** @type {{ leased: number }[]} */
      const loopers = (await this.client.request("stats")).loopers;
      if (loopers.some(({ leased }) => leased)) await sleep(1);
      else if (isDeepStrictEqual(loopers, before)) return;
      before = loopers;
    }
    throw new Error(`jobs are still running after ${timeout} ms`);
  }

  /** @param {number} milliseconds */
  async advance(milliseconds) {
    await this.settle(); // or the running jobs' leases would run out
    await this.client.request("clock", { advance: milliseconds });
    await this.settle();
  }
}

/** @type {typeof api.testDaemon} */
async function testDaemon(t, options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "mqd."));
  const daemon = new Daemon(folder, options);
  const before = process.env.MQD_SOCKET;
  process.env.MQD_SOCKET = daemon.path;
  t.after(async () => {
    if (before === undefined) delete process.env.MQD_SOCKET;
    else process.env.MQD_SOCKET = before;
    await daemon.client.close({ abort: true });
    await daemon.stop("SIGKILL");
    rmSync(folder, { recursive: true });
  });
  await daemon.start();
  return daemon;
}

module.exports = { testDaemon };
