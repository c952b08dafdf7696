/// <reference types="node" />
import type { Client } from "pg";

/** An integer that a number cannot hold exactly is a bigint. */
export type Properties = Record<string, string | number | bigint | boolean>;

/** The fields of dbq.message. The 64-bit numbers are strings, as pg gives them. */
export interface Message {
  body: Buffer;
  id: string;
  queue: string;
  seq: string;
  key: string | null;
  dedup: string | null;
  correlationId: string | null;
  replyTo: string | null;
  sender: string;
  putAt: Date;
  attempt: number;
  job: string | null;
  record: string | null;
  topic: string | null;
  properties: Properties;
}

export type Body = string | Uint8Array;
export type Result = Body | { body: Body; properties?: Properties } | null | undefined | void;
/** The client is inside the transaction that removes the message. The result is the reply. */
export type Handler = (client: Client, message: Message) => Result | Promise<Result>;

export interface PutOptions {
  toGroup?: boolean;
  key?: string;
  dedup?: string;
  delayMs?: number;
  due?: Date;
  expiryMs?: number;
  replyTo?: string;
  correlationId?: string;
  properties?: Properties;
}

/** Rolls back, makes a dead letter of the message and sends an error reply. */
export class Reject extends Error {
  constructor(why?: string);
}
/** Rolls back. It is not counted, and the message runs again after this long. */
export class Retry extends Error {
  constructor(afterMs?: number, why?: string);
  afterMs: number;
}
/** Rolls back, and holds the message's key until an operator releases it. */
export class Hold extends Error {
  constructor(why?: string);
}

/** Calls dbq.put or dbq.put_group in the client's transaction, and returns what that returns. */
export function put(client: Client, queue: string, body: Body, options?: PutOptions): Promise<string | null>;
/** Calls dbq.cancel in the client's transaction: whether a delayed message had that id, and now never runs. */
export function cancel(client: Client, queueOrGroup: string, dedup: string): Promise<boolean>;
/** Serves messages until the monitor has no more use for this process. `connect` gives a connected client. */
export function serve(handler: Handler, options?: { connect?: () => Promise<Client> }): void;
