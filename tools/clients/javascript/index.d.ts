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
  /** Only of a call in a session. */
  session?: { name: string; id: string };
  /** Of a file that was not read, written or listed: the errno's name, as in "ENOENT". */
  file_error?: string;
  enforcement: { landlock_abi: number; limits: string | null; audit: string | null; proxy?: string };
}

export interface Findings {
  violations: Violation[];
  notices: Notice[];
}

export interface Status {
  state: "queued" | "running" | "done";
  id: string;
  result: Result | null;
  /** In a session: the call has processes left. */
  alive?: boolean;
  /** In a session: what those processes met after the result. */
  late?: Findings;
  /** In a session, until there is a result: what the call has met up to now. */
  so_far?: Findings;
}

export interface Session {
  name: string;
  id: string;
  workdir: string;
  policy: string;
  policy_sha256: string;
  mode: string;
  started: string;
  idle_ms: number;
  calls: number;
  running: number;
  processes: number;
  ports: unknown[];
}

export interface SessionEnd {
  name: string;
  id: string;
  reason: string;
  /** Its `notices`, `violations` and `changes` say what the session left. */
  result: Result;
}

/** A part of a stream. `outputBytes` gives its bytes. */
export interface Output {
  text?: string;
  base64?: string;
  next_offset: number;
  /** So many bytes before `next_offset` are no longer kept. The part is then empty. */
  skipped?: number;
  /** The stream's length so far. */
  bytes: number;
  done: boolean;
}

export interface Input {
  id: string;
  accepted?: boolean;
  /** How much the tool has read in all. */
  bytes: number;
  open: boolean;
  ended: boolean;
}

export interface FileEntry {
  name: string;
  type: "file" | "directory" | "symlink" | "other";
  size: number;
  mode: number;
  mtime_ms: number;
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

export interface FilePlace extends Place {
  session?: string;
  /** Refuse, with NOT_FOUND, unless it is still this very session. */
  sessionId?: string;
  labels?: Record<string, string>;
}

export interface SessionOptions {
  /** A name is made up if there is none. */
  session?: string;
  policy?: string;
  workdir?: string;
  /** The workdir is a new, empty directory beneath the service's root. */
  freshWorkdir?: boolean;
  env?: Record<string, string>;
  limits?: Record<string, string | number>;
  labels?: Record<string, string>;
}

export interface ReadOptions {
  stream?: "stdout" | "stderr";
  offset?: number;
  /** Wait so long for more. */
  waitMs?: number;
  signal?: AbortSignal;
}

export interface WriteOptions {
  eof?: boolean;
  offset?: number;
  sha256?: string;
  signal?: AbortSignal;
}

export interface RunOptions extends FilePlace, RequestOptions {
  cwd?: string;
  stdin?: string | Uint8Array;
  /** The input comes by `writeStdin`. */
  openStdin?: boolean;
  joinStderr?: boolean;
  /** In a session only. */
  tty?: boolean | { rows: number; columns: number };
  env?: Record<string, string>;
  limits?: Record<string, string | number>;
  /** Each is a .har file beneath the service's root. */
  record?: string;
  replay?: string;
  /** A call with a key runs at most once, and outlives this client. */
  key?: string;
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
  /** The errno's name, as in "ENOENT", if that was the cause. */
  code: string | undefined;
}

/** Each request has a connection of its own, so there is nothing to close. */
export class Client {
  /** A request that is safe to repeat is sent again until the service has been away for `reconnectMs` (30,000). */
  constructor(path?: string, options?: { reconnectMs?: number });
  /** Answers at once, with the call's id. */
  run(argv: readonly string[], options: RunOptions & { background: true }): Promise<Status>;
  run(argv: readonly string[], options?: RunOptions & { background?: false }): Promise<Result>;
  sessionOpen(options?: SessionOptions): Promise<Session & { created: boolean; notices: Notice[] }>;
  sessionClose(session: string, options?: { removeWorkdir?: boolean }): Promise<SessionEnd>;
  sessionList(): Promise<Session[]>;
  publish(session: string, port: number): Promise<{ host: string; port: number; host_port: number }>;
  /** It answers when the tool has read it all, or takes no more. */
  writeStdin(call: Call, data: string | Uint8Array, options?: WriteOptions): Promise<Input>;
  readOutput(call: Call, options?: ReadOptions): Promise<Output>;
  signal(call: Call, signal: string | number): Promise<void>;
  resize(call: Call, rows: number, columns: number): Promise<void>;
  get(call: Call): Promise<Status>;
  wait(call: Call, options?: RequestOptions): Promise<Status>;
  cancel(call: Call): Promise<Status>;
  answer(askId: string, allow: boolean): Promise<void>;
  diff(id: string): Promise<Patch>;
  commit(id: string): Promise<Changes>;
  discard(id: string): Promise<Changes>;
  undo(id: string): Promise<Changes>;
  redo(id: string): Promise<Changes>;
  /** A large file moves in parts, and the result is the first one's. */
  putFile(path: string, data: string | Uint8Array, place?: FilePlace & { offset?: number }): Promise<Result>;
  getFile(path: string, place?: FilePlace & { offset?: number; length?: number }): Promise<Uint8Array>;
  listFiles(path: string, place?: FilePlace): Promise<FileEntry[]>;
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

/** The exact bytes of a patch, or of what was kept or read of a stream. */
export function outputBytes(stream: Patch | Output): Uint8Array;

/** Where the calls of an agent framework's adapter run. The model has no say in these. */
export interface AdapterOptions {
  /** The default is one for $TOOLJAIL_SOCKET; without that, the adapter starts a private service. */
  client?: Client;
  /** A name; for a private service, a file too. */
  policy?: string;
  workdir?: string;
  /**
   * All commands share one jail: with true, one of the adapter's own; or the one of this name.
   * The default is true for a private service, and false for any other.
   */
  session?: boolean | string;
  labels?: Record<string, string>;
}
