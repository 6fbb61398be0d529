// Where an adapter's calls run: its service, its session if it has one, and what the model has yet to hear of.
import { resolve } from "node:path";
import { Client, Disconnected, ServiceError } from "./index.js";
import { PrivateService, defaultWorkdir, namesFile } from "./private-service.js";
import { eventSummary, untold } from "./summary.js";

/** @import { AdapterOptions, FilePlace, Notice, RunOptions, Session, SessionEnd } from "./index.js" */
/** @typedef {{ client: Client, place: FilePlace }} Target */
/** @typedef {{ removeWorkdir?: boolean, isWorkdirWanted?: boolean }} CloseOptions */

export const RESTARTED = {
  kind: "session_restarted",
  paths: [],
  message: "the session has ended, and this is a new one: its processes, home and /tmp are gone; the workdir is not",
};

const RESTARTED_STAGED = {
  ...RESTARTED,
  message: `${RESTARTED.message}, but it lacks the staged changes unless they were committed`,
};

/** @param {string} message */
export const warn = (message) => process.emitWarning(message, "TooljailWarning");

/** The model has gone by now, so the user is told. @param {SessionEnd | undefined} end @param {string} [state] */
function warnOfHeldWork(end, state) {
  const { changes, notices = [] } = end?.result ?? {};
  for (const { kind, message } of notices) if (kind === "held") warn(message);
  const where = state ? `tooljail changes --state ${state}` : "tooljail changes";
  if (changes?.files.length && changes.state !== "committed")
    warn(`the change ${changes.id} is not in the workdir (${changes.state}); see ${where}`);
}

/** @type {Set<() => Promise<unknown>>} each ends a session that is not to outlast this program */
const endings = new Set();

function endSessions() {
  for (const end of endings) end().catch((error) => warn(`a session did not end: ${error}`));
  endings.clear();
}

/** @param {unknown} error */
export const isNotFound = (error) => error instanceof ServiceError && error.code === ServiceError.NOT_FOUND;

/** The client that an adapter is to use, or none if it needs a private service. @param {AdapterOptions} options */
export const givenClient = ({ client }) => client ?? (process.env.TOOLJAIL_SOCKET ? new Client() : undefined);

export class Jail {
  #client;
  #place;
  #freshWorkdir;
  #wantsSession;
  #endsWithProgram;
  #endAtExit = () => this.#endSession({});
  /** @type {PrivateService | undefined} */
  service;
  /** @type {Pick<Session, "name" | "id" | "workdir"> | undefined} */
  session;
  /** @type {Promise<Target> | undefined} */
  #opening;
  /** @type {Promise<SessionEnd | undefined> | undefined} */
  #closing;
  #hasOpened = false;
  isStaged = false;
  /** @type {Notice[]} */
  #notices = [];
  /** @type {Map<string, Set<string>>} the calls that may have processes left, and what has been told of each */
  #watched = new Map();

  /**
   * @param {AdapterOptions & { freshWorkdir?: boolean, isResumable?: boolean }} options
   * @param {Pick<Session, "name" | "id" | "workdir">} [session] to go on with
   */
  constructor({ client, session: wanted, freshWorkdir, isResumable, ...place }, session) {
    this.#client = givenClient({ client });
    this.#place = { ...place, session: typeof wanted === "string" ? wanted : undefined };
    // Another's service may be a flow's, which has no sessions.
    this.#wantsSession = (wanted ?? !this.#client) !== false;
    this.#endsWithProgram = !this.#client || (wanted === true && !isResumable);
    this.#freshWorkdir = freshWorkdir;
    this.session = session;
    if (this.#client) return;
    // Now, in case the program changes its directory before the first call.
    this.#place.workdir = resolve(place.workdir ?? defaultWorkdir());
    if (place.policy && namesFile(place.policy)) this.#place.policy = resolve(place.policy);
  }

  get isOpen() {
    return this.#hasOpened && !this.#closing;
  }

  get #liveClient() {
    return this.service?.isRunning ? this.service.client : this.#client;
  }

  async hasLiveSession() {
    const sessions = this.isOpen ? await this.#liveClient?.sessionList() : [];
    return Boolean(sessions?.some(({ id }) => id === this.session?.id));
  }

  /** @returns {Promise<Target>} */
  open() {
    if (this.#closing) return Promise.reject(new Error("this jail has been closed"));
    if (this.service?.isRunning === false) this.service = this.#opening = undefined;
    return (this.#opening ??= this.#start().catch((error) => {
      this.#opening = undefined;
      throw error;
    }));
  }

  async #start() {
    let [client, place] = /** @type {[Client | undefined, FilePlace]} */ ([this.#client, this.#place]);
    if (!client) {
      this.service ??= await PrivateService.start(String(place.workdir), place.policy ?? "default");
      [client, place] = [this.service.client, { ...place, workdir: undefined, policy: this.service.policy }];
    }
    if (this.#wantsSession) place = await this.#openSession(client, place);
    this.#hasOpened = true;
    return { client, place };
  }

  /** @param {Client} client @param {FilePlace} place */
  async #openSession(client, place) {
    const before = this.session;
    const fresh = before ? { workdir: before.workdir } : { freshWorkdir: true };
    const options = { ...place, ...(this.#freshWorkdir && fresh), session: before?.name ?? place.session };
    const { name, id, workdir, mode, notices } = await client.sessionOpen(options);
    this.session = { name, id, workdir };
    this.isStaged = mode === "staged";
    if (this.#endsWithProgram) endings.add(this.#endAtExit);
    if (!process.listeners("beforeExit").includes(endSessions)) process.on("beforeExit", endSessions);
    const restarted = before && before.id !== id && !notices.some(({ kind }) => kind === RESTARTED.kind);
    this.tell(restarted ? [this.isStaged ? RESTARTED_STAGED : RESTARTED, ...notices] : notices);
    return { session: name, sessionId: id, labels: place.labels };
  }

  /**
   * Every request names the session by its id, so one that has ended is noticed, opened anew with the same policy
   * and workdir, and reported.
   * @template T @param {(client: Client, place: FilePlace) => Promise<T>} request
   */
  async use(request) {
    const opening = this.open();
    const { client, place } = await opening;
    try {
      return await request(client, place);
    } catch (error) {
      if (!place.sessionId || !isNotFound(error)) throw error;
      if (this.#opening === opening) this.#opening = undefined;
      const next = await this.open();
      if (next.place.sessionId === place.sessionId) throw error;
      return request(next.client, next.place);
    }
  }

  /** @param {string[]} argv @param {RunOptions} [options] */
  async run(argv, options) {
    const result = await this.use((client, place) => client.run(argv, { ...place, ...options }));
    if (result.session) this.watch(result.id);
    return result;
  }

  /** @param {string} path @param {string | Uint8Array} data */
  async putFile(path, data) {
    const result = await this.use((client, place) => client.putFile(path, data, place));
    if (result.session) this.tell(result.notices);
  }

  /** @param {string} path @param {number} [length] */
  getFile(path, length) {
    return this.use((client, place) => client.getFile(path, { ...place, length }));
  }

  /** For `news`: notices of a call whose result the model does not see. @param {Notice[]} notices */
  tell(notices) {
    this.#notices.push(...notices);
  }

  /** From now on, `news` has what the processes that this call has left run into. @param {string} id */
  watch(id) {
    this.#watched.set(id, new Set());
  }

  /** Lines for the model, each only once, about what has happened outside any command's result. */
  async news() {
    let text = eventSummary({ violations: [], notices: this.#notices.splice(0) });
    for (const [id, told] of [...this.#watched]) {
      const { alive, late } = (await this.#ask("get", id)) ?? {};
      if (!alive) this.#watched.delete(id);
      if (late) text += eventSummary(untold(late, told), "in the background, ");
    }
    return text;
  }

  /** Ends whatever the watched calls have left running. */
  async cancelLeft() {
    await Promise.all([...this.#watched.keys()].map((id) => this.#ask("cancel", id)));
  }

  /**
   * A call may have been forgotten, or be that of a service which has ended.
   * @param {"get" | "cancel"} method @param {string} id
   */
  async #ask(method, id) {
    try {
      return await this.#liveClient?.[method]({ id });
    } catch (error) {
      if (!isNotFound(error) && !(error instanceof Disconnected)) throw error;
    }
  }

  /** @param {CloseOptions} options */
  close(options = {}) {
    return (this.#closing ??= this.#end(options).catch((error) => {
      this.#closing = undefined;
      throw error;
    }));
  }

  /** @param {CloseOptions} options @returns {Promise<SessionEnd | undefined>} */
  async #endSession({ removeWorkdir, isWorkdirWanted = true }) {
    endings.delete(this.#endAtExit);
    try {
      const end = this.session && (await this.#liveClient?.sessionClose(this.session.name, { removeWorkdir }));
      if (isWorkdirWanted) warnOfHeldWork(end, this.service?.state);
      return end;
    } catch (error) {
      // The service has forgotten that it made a workdir which was kept. The session must end all the same.
      if (removeWorkdir && error instanceof ServiceError && error.code === ServiceError.NOT_PERMITTED)
        return this.#endSession({ isWorkdirWanted });
      if (!isNotFound(error) && this.service?.isRunning !== false) throw error;
    }
  }

  /** @param {CloseOptions} options */
  async #end(options) {
    await this.#opening?.catch(() => {}); // Whoever began it has the error.
    try {
      return await this.#endSession(options);
    } finally {
      await this.service?.stop();
    }
  }
}
