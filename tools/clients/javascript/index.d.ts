// A client for tooljail's socket service. See tooljail-clients(7); later releases may add fields and values.

export interface Patch {
  text: string;
  /** The exact bytes, where they are not UTF-8. */
  base64?: string;
}

export interface Stream extends Patch {
  bytes: number;
  truncated: boolean;
  head_bytes?: number;
}

export interface Violation {
  seq: number;
  time: string;
  boundary: "filesystem" | "network" | "syscall" | "resource";
  op: string;
  target: string;
  rule: string;
  pid: number | null;
  program: string | null;
  count: number;
  hint: string;
}

/** What the jail did that is no refusal. Later releases may add kinds. */
export interface Notice {
  kind: string;
  paths: string[];
  message: string;
  /** Of a held change. */
  id?: string;
}

export interface Changes {
  id: string;
  state: "committed" | "pending" | "discarded" | "conflict" | "undone";
  files: { path: string; kind: "added" | "modified" | "deleted" }[];
  files_omitted?: number;
  conflicts?: string[];
}

export type Outcome =
  | "exited"
  | "signaled"
  | "limit"
  | "violation"
  | "canceled"
  | "interrupted"
  | "needs_approval"
  | "exec_failed"
  | "setup_failed";

export interface Result {
  version: number;
  id: string;
  policy: string | null;
  policy_sha256: string | null;
  outcome: Outcome;
  exit_code: number | null;
  signal: number | null;
  limit: string | null;
  error: string | null;
  exit_status: number;
  stdout: Stream;
  stderr: Stream;
  stdin_bytes?: number;
  usage: Record<"wall_ms" | "cpu_ms" | "peak_memory_bytes" | "net_sent_bytes" | "net_received_bytes", number>;
  violations: Violation[];
  violations_quiet: number;
  violations_dropped: number;
  notices: Notice[];
  changes: Changes | null;
  enforcement: { landlock_abi: number; limits: string | null; audit: string | null; proxy?: string };
}

export interface Status {
  state: "queued" | "running" | "done";
  id: string;
  result: Result | null;
}

export type Document = Record<string, unknown>;
export type Event = { id: string; time: string; type: string } & Document;
export type Call = { key: string } | { id: string };

export interface RequestOptions {
  /** If it throws or rejects, so does the request. */
  onEvent?: (event: Event) => unknown;
  /** Stops waiting. That ends a call with no key; one with a key runs on until `cancel`. */
  signal?: AbortSignal;
}

export interface Place {
  policy?: string;
  workdir?: string;
  /** A person has said yes. */
  approved?: boolean;
}

export interface RunOptions extends Place, RequestOptions {
  cwd?: string;
  stdin?: string | Uint8Array;
  env?: Record<string, string>;
  limits?: Record<string, string | number>;
  /** Each is a .har file beneath the service's root. */
  record?: string;
  replay?: string;
  /** A call with a key runs at most once, and outlives this client. */
  key?: string;
  labels?: Record<string, string>;
}

/** The service did not take the request. A tool that fails, reaches a limit or violates is a result instead. */
export class ServiceError extends Error {
  static readonly BUSY: number;
  static readonly KEY_REUSED: number;
  static readonly NOT_FOUND: number;
  static readonly NOT_PERMITTED: number;
  static readonly STORAGE_FAILED: number;
  code: number;
  data: unknown;
}

/** The service could not be reached, or went away. The request may or may not have taken effect. */
export class Disconnected extends Error {}

/** A file was not read, or not written. It moves by a jailed call, whose result has any violation. */
export class TransferError extends Error {
  result: Result;
}

/** Each request has a connection of its own, so there is nothing to close. */
export class Client {
  /** A request that is safe to repeat is sent again until the service has been away for `reconnectMs` (30,000). */
  constructor(path?: string, options?: { reconnectMs?: number });
  run(argv: readonly string[], options?: RunOptions): Promise<Result>;
  get(call: Call): Promise<Status>;
  wait(call: Call, options?: RequestOptions): Promise<Status>;
  cancel(call: Call): Promise<Status>;
  answer(askId: string, allow: boolean): Promise<void>;
  diff(id: string): Promise<Patch>;
  commit(id: string): Promise<Changes>;
  discard(id: string): Promise<Changes>;
  undo(id: string): Promise<Changes>;
  redo(id: string): Promise<Changes>;
  putFile(path: string, data: string | Uint8Array, place?: Place): Promise<Result>;
  getFile(path: string, place?: Place & { offset?: number; length?: number }): Promise<Uint8Array>;
  describe(): Promise<Document>;
  stats(): Promise<Document>;
  /** This and the next three are methods of tooljail-flow(1) alone. */
  ask(question: string): Promise<{ approved: boolean; answer: string | null; by: string; why: string | null }>;
  /** A number is seconds. */
  sleep(duration: string | number): Promise<void>;
  step<T>(name: string, value: T): Promise<T>;
  child(argv: string[], options?: { stdin?: string }): Promise<{ run: string; exit_status: number; stdout: Patch }>;
  /** Any method of tooljail-protocol(7). */
  request(method: string, params?: Document, options?: RequestOptions): Promise<unknown>;
}

/** The exact bytes of a patch, or of what was kept of a stream. */
export function outputBytes(stream: Patch): Uint8Array;

/** Where the calls of an agent framework's adapter run. The model has no say in these. */
export interface AdapterOptions {
  /** The default is one for $TOOLJAIL_SOCKET. */
  client?: Client;
  policy?: string;
  workdir?: string;
  labels?: Record<string, string>;
}
