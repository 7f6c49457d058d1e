import type { Client } from "./index";

/** A private mqd, with a state directory. */
export interface Daemon {
  /** Its socket. */
  readonly path: string;
  readonly pid: number;
  /** It is closed with the test, and its workers with it. */
  readonly client: Client;
  /** Waits until workers have done all that is due, and all that this led to. */
  settle(timeout?: number): Promise<void>;
  /** Moves the clock in one jump, and settles before and after. */
  advance(milliseconds: number): Promise<void>;
  stop(signal?: "SIGTERM" | "SIGKILL"): Promise<void>;
  /** Starts it again after stop(), on the same socket and state. */
  start(): Promise<void>;
}

export interface DaemonOptions {
  /** The text of its mqd.conf. */
  config?: string;
  /** By default its clock moves only by advance(). */
  manualClock?: boolean;
}

/** Runs the `mqd` in $PATH for as long as the test `t`, and names it in $MQD_SOCKET meanwhile. */
export function testDaemon(
  t: { after(cleanup: () => Promise<void>): void }, options?: DaemonOptions,
): Promise<Daemon>;
