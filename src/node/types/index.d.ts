/**
 * Clients and workers for mqd. mqd-protocol(7) says what each op and field means.
 * Fields are written in camelCase, and durations are milliseconds.
 */

/** A reply or an event, as the daemon wrote it. */
export type Fields = Record<string, any>;

export interface ClientOptions {
  /** The socket; by default $MQD_SOCKET, or else /run/mqd.sock. */
  path?: string;
  /** A request fails once the daemon has been away or silent for this long; by default 10 s. */
  timeout?: number;
  /** Gets what no promise carries, such as a handler's error. The default prints it. */
  onError?: (error: unknown, job?: Job) => void;
}

export interface PostOptions {
  delay?: number;
  at?: Date | number;
  front?: boolean;
  async?: boolean;
  what?: number;
  tag?: string;
  ttl?: number;
  volatile?: boolean;
  durable?: boolean;
  priority?: number;
  key?: string;
  ifPending?: "replace" | "keep" | "update" | "declare";
  maxDelay?: number;
  exclusive?: boolean;
  unique?: number;
  afterTag?: string;
  every?: number;
  cron?: string;
  tz?: string;
  retain?: boolean;
  onClose?: "post" | "remove";
}

export interface CallOptions extends PostOptions {
  /** Either of these ends the wait, and leaves the job as it is. */
  timeout?: number;
  signal?: AbortSignal;
}

/** One that is present and undefined is refused, so that it cannot widen a removal. */
export interface Selectors {
  msg?: number;
  what?: number;
  tag?: string;
  key?: string;
  all?: boolean;
}

export interface WorkOptions {
  /** By default the one that `mqctl work` joins. */
  group?: string;
  /** By default 1. */
  concurrency?: number;
  /** How long the event loop may be blocked before its jobs go to others; by default 30 s. */
  leaseTime?: number;
  maxAttempts?: number;
  backoff?: number;
  maxBackoff?: number;
  jitter?: number;
  maxInFlight?: number;
  maxPerTopic?: number;
  rate?: number;
  per?: number;
}

/** An accepted post. If it `existed`, this describes the message that remains. */
export interface Posted {
  msg: number;
  /** Unix milliseconds; null for a will, or a schedule that waits for the clock to be set. */
  when: number | null;
  existed: boolean;
}

export interface Message<Body = any> {
  readonly msg: number;
  readonly to: string;
  readonly when: number;
  readonly uid: number;
  readonly key: string | undefined;
  readonly tag: string | undefined;
  readonly what: number;
  readonly missed: number;
  readonly retained: boolean;
  readonly body: Body;
  /** The body's text, in which integers past 2^53 are whole. */
  readonly raw: string | undefined;
  /** The event without its body. */
  readonly fields: Fields;
}

export interface Job<Body = any> extends Message<Body> {
  /** Counts from 1. */
  readonly attempt: number;
  /** Aborted at an interrupt, a lost lease or a forced stop. */
  readonly signal: AbortSignal;
}

/** What it returns is the job's result, and what it throws fails the attempt. */
export type Handler<Body = any> = (job: Job<Body>) => unknown;

export interface Worker {
  /** Resolves once it has joined its group. A failure also goes to `onError`. */
  readonly ready: Promise<void>;
  /** Resolves once it has stopped, or its looper or group is gone. Rejects if it is refused. */
  readonly done: Promise<void>;
  /**
   * Takes no more jobs, and waits for the running ones, which `abort` signals to end.
   * So a handler may call it, or its client's close(), but must not await them.
   */
  stop(options?: { abort?: boolean }): Promise<void>;
}

/** Messages or events. Leaving its `for await` closes it. */
export interface Stream<T> extends AsyncIterableIterator<T> {
  /** The reply to the request that started it. Iterating also reports a failure. */
  readonly ready: Promise<Fields>;
  /** How many copies went to faster takers while this one was too far behind. */
  readonly missed: number;
  /** Like the client's, on this stream's connection. */
  request(op: string, fields?: Fields): Promise<Fields>;
  close(): void;
}

/** A pause's or barrier's. `signal` is aborted if the hold ends before it does. */
export type Block<T> = (signal: AbortSignal) => T | Promise<T>;

/** Connects at its first use, and keeps the process running until it is closed. */
export class Client {
  constructor(options?: ClientOptions);
  /** Makes any request, and returns the reply as it came. */
  request(op: string, fields?: Fields): Promise<Fields>;
  /** Resolves once the daemon has the message, and if it is durable, has it on disk. */
  post(to: string, body?: unknown, options?: PostOptions): Promise<Posted>;
  /** Posts a job and returns its result, or throws JobFailed, CallTimeout or ResultLost. */
  call<Result = any>(to: string, body?: unknown, options?: CallOptions): Promise<Result>;
  has(to: string, selectors?: Selectors): Promise<boolean>;
  /** Returns how many messages it withdrew. `interrupt` signals the running ones too. */
  remove(to: string, selectors: Selectors & { interrupt?: boolean }): Promise<number>;
  /** Returns how many messages it moved. */
  reschedule(to: string, options: Selectors & Pick<PostOptions, "delay" | "at">): Promise<number>;
  /** Queues dead jobs again, and returns how many. */
  retry(to: string, selectors?: Selectors & { group?: string }): Promise<number>;
  /** Returns the bodies of the retained values that match, by address. */
  get<Body = any>(to: string): Promise<Map<string, Body>>;
  status(looper: string): Promise<Fields>;
  /** The messages that match, each at most once, until `count` or the looper's exit. */
  subscribe<Body = any>(
    to: string, options?: { count?: number; retained?: boolean },
  ): Stream<Message<Body>>;
  /** The events of a request such as `monitor`, which it makes again after a restart. */
  listen(op: string, fields?: Fields): Stream<Fields>;
  work<Body = any>(to: string, handler: Handler<Body>): Worker;
  work<Body = any>(to: string, options: WorkOptions, handler: Handler<Body>): Worker;
  /** Runs `block` while none of the looper's jobs does. Throws HoldLost if it could not. */
  pause<T>(looper: string, block: Block<T>): Promise<T>;
  /** Runs `block` after all that is due now, and before the rest. May throw HoldLost. */
  barrier<T>(
    looper: string, block: Block<T>, options?: { label?: string; timeout?: number },
  ): Promise<T>;
  /** Stops its workers, ends its streams and holds, and waits for the replies still to come. */
  close(options?: { abort?: boolean }): Promise<void>;
}

/** Returns a Client that is connected, or throws Unreachable. */
export function connect(options?: ClientOptions): Promise<Client>;

/** JSON text, to be sent as a whole body or result without being encoded again. */
export class Raw {
  constructor(text: string);
  readonly text: string;
}

/** For a handler: fails the attempt, with `delay` in the place of the group's backoff. */
export class Retry extends Error {
  constructor(delay: number, reason?: string, options?: { cause?: unknown });
  readonly delay: number;
}

/** For a handler: fails the job for good, whatever attempts were left. */
export class GiveUp extends Error {
  constructor(reason?: string, options?: { cause?: unknown });
}

/** The base of all that can go wrong between a program and the daemon. */
export class MqdError extends Error {}
/** There is no connection, and the request was not sent. */
export class Unreachable extends MqdError {}
/** The request was sent and no reply came, so it may or may not have been carried out. */
export class Unconfirmed extends MqdError {}
/** The client or stream was closed, and the request was not sent. */
export class Closed extends MqdError {}
/** A pause or barrier ended before its block did. */
export class HoldLost extends MqdError {}
/** A call's time ran out. Its job was not withdrawn. */
export class CallTimeout extends MqdError {}
/** A call's job was accepted, and its result can no longer be had. */
export class ResultLost extends MqdError {}

/** A call's job ended with an `outcome` other than "acked", such as "dead" or "expired". */
export class JobFailed extends MqdError {
  constructor(msg: number, outcome: string, reason?: string);
  readonly msg: number;
  readonly outcome: string;
  readonly reason: string | undefined;
}

/** The daemon's error. A `code` that has no subclass yet is thrown as this class. */
export class Refused extends MqdError {
  constructor(code: string, detail: string);
  readonly code: string;
  readonly detail: string;
}
export class BadJson extends Refused {}
export class BadRequest extends Refused {}
export class UnknownOp extends Refused {}
export class BadAddress extends Refused {}
export class BadFd extends Refused {}
export class TooLarge extends Refused {}
export class NotFound extends Refused {}
export class Full extends Refused {}
export class Quitting extends Refused {}
export class Denied extends Refused {}
export class Stale extends Refused {}
export class NoStore extends Refused {}
/** Unlike the others, this leaves the change made, though not yet on disk. */
export class StoreFailed extends Refused {}
export class BadConfig extends Refused {}
export class UpgradeFailed extends Refused {}
