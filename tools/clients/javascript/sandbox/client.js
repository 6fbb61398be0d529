// A SandboxClient for the OpenAI Agents SDK: it makes, saves and resumes sessions. client.d.ts describes it.
import { execFile } from "node:child_process";
import { lstatSync, mkdtempSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { SandboxLifecycleError, normalizeSandboxClientCreateArgs } from "@openai/agents-core/sandbox";
import * as provider from "@openai/agents-core/sandbox/internal";
import { Jail, RESTARTED, givenClient, isNotFound } from "../jail.js";
import { snapshotSpec, snapshotStore } from "./archive.js";
import { checkManifest, refuse } from "./manifest.js";
import { Session } from "./session.js";

/** @import { Manifest, SandboxClientCreateArgs, SandboxClientResumeOptions } from "@openai/agents-core/sandbox" */
/** @import { JailSandboxClient as Declared, JailSandboxOptions } from "./client.js" */
/** @import { JailSandboxSessionState as State } from "./client.js" */

const OPTIONS = "client policy workdir labels defaultShell exposedPorts snapshot archiveLimits concurrencyLimits".split(
  " ",
);

/**
 * This process's sessions, by name. A private service can be reached only through the one that started it.
 * @type {Map<string, { session: Session, jail: Jail, options: JailSandboxOptions }>}
 */
const live = new Map();

/** As the service names them. */
const FRESH_WORKDIR = /\/session-[0-9A-Z]{26}$/;
const workspacePrefix = () => join(realpathSync(tmpdir()), "tooljail-workspace-");

/** Saved state may have been tampered with, and must not choose just any directory. @param {string} path */
function isOwnWorkspace(path) {
  const prefix = workspacePrefix();
  const status =
    path.startsWith(prefix) && /^\w+$/.test(path.slice(prefix.length)) && lstatSync(path, { throwIfNoEntry: false });
  return Boolean(status && status.isDirectory() && status.uid === process.geteuid?.());
}

/**
 * A jail that has not been opened yet, and how to end it; nothing if the saved workspace is none of ours.
 * @param {JailSandboxOptions} options @param {State} [saved]
 */
function prepare({ policy = "default", workdir, labels, ...options }, saved) {
  const client = givenClient(options);
  const isFresh = workdir === undefined;
  const temporary = isFresh && !client ? (saved?.workspaceRootPath ?? mkdtempSync(workspacePrefix())) : undefined;
  if (temporary !== undefined && !isOwnWorkspace(temporary)) return undefined;
  const freshWorkdir = isFresh && client ? true : undefined;
  if (freshWorkdir && saved && !FRESH_WORKDIR.test(saved.workspaceRootPath)) return undefined;
  const jail = new Jail(
    { client, policy, labels, session: true, workdir: workdir ?? temporary, freshWorkdir, isResumable: true },
    saved && { name: saved.sessionName, id: saved.sessionId, workdir: saved.workspaceRootPath },
  );
  /** @param {boolean} [keepWorkspace] */
  const end = async (keepWorkspace) => {
    await jail.close({ removeWorkdir: freshWorkdir && !keepWorkspace, isWorkdirWanted: !isFresh || keepWorkspace });
    live.delete(jail.session?.name ?? "");
    if (!temporary || keepWorkspace) return;
    await promisify(execFile)("chmod", ["-R", "u+rwX", temporary]); // Go's module cache, for one, is read-only.
    await rm(temporary, { recursive: true });
  };
  /** @type {Promise<void> | undefined} */
  let ending;
  return { jail, release: (keepWorkspace = false) => (ending ??= end(keepWorkspace)) };
}

/**
 * @param {NonNullable<ReturnType<typeof prepare>>} prepared
 * @param {Pick<State, "manifest" | "environment" | "snapshot">} rest
 * @param {JailSandboxOptions} options
 */
async function open({ jail, release }, rest, options) {
  await jail.open();
  const { name, id, workdir } = /** @type {NonNullable<Jail["session"]>} */ (jail.session);
  const session = new Session(
    jail,
    { ...rest, sessionName: name, sessionId: id, workspaceRootPath: workdir },
    options,
    release,
  );
  live.set(name, { session, jail, options });
  return session;
}

/**
 * A session in a new workspace. If FILL fails, nothing is left of it.
 * @param {Parameters<typeof open>[1]} state @param {JailSandboxOptions} options
 * @param {(session: Session) => Promise<void>} fill
 */
async function start(state, options, fill) {
  const prepared = /** @type {NonNullable<ReturnType<typeof prepare>>} */ (prepare(options));
  try {
    const session = await open(prepared, state, options);
    await fill(session);
    return session;
  } catch (error) {
    await prepared.release();
    throw error;
  }
}

/** @implements {Declared} */
export class JailSandboxClient {
  backendId = "tooljail";
  #defaults;

  /** @param {JailSandboxOptions} options */
  constructor(options = {}) {
    this.#defaults = options;
  }

  /** @param {(JailSandboxOptions | undefined)[]} layers @returns {JailSandboxOptions} */
  #options(...layers) {
    const given = [this.#defaults, ...layers].flatMap((layer) => Object.entries(layer ?? {}));
    for (const [name] of given) if (!OPTIONS.includes(name)) refuse(`the option ${name}`);
    return Object.fromEntries(given.filter(([, value]) => value !== undefined));
  }

  /** @param {SandboxClientCreateArgs<JailSandboxOptions> | Manifest} [args] @param {JailSandboxOptions} [given] */
  async create(args, given) {
    const { manifest, snapshot, archiveLimits, ...rest } = normalizeSandboxClientCreateArgs(args, given);
    const options = this.#options(rest.options, { snapshot, archiveLimits });
    checkManifest(manifest);
    snapshotStore(options.snapshot);
    return start({ manifest, environment: await manifest.resolveEnvironment() }, options, (session) => session.fill());
  }

  /** @param {State} state @param {SandboxClientResumeOptions<JailSandboxOptions>} given */
  async resume(state, { clientOptions, archiveLimits } = {}) {
    const options = this.#options(clientOptions, { archiveLimits });
    const { manifest, environment, snapshot } = state;
    checkManifest(manifest);
    const known = live.get(state.sessionName);
    if (known) {
      if (known.options.policy !== options.policy || known.options.workdir !== options.workdir)
        throw new SandboxLifecycleError("The session is running, with another policy or workdir than this client's.");
      Object.assign(known.session.state, { manifest, environment });
      return known.session;
    }
    const prepared = prepare(options, state);
    if (!prepared) return this.#restore(state, options);
    let session;
    try {
      session = await open(prepared, { manifest, environment, snapshot }, options);
    } catch (error) {
      await prepared.jail.service?.stop();
      if (!isNotFound(error) || options.workdir !== undefined) throw error;
      return this.#restore(state, options);
    }
    const hasRestarted = session.state.sessionId !== state.sessionId;
    if (hasRestarted && prepared.jail.isStaged && snapshot && options.workdir === undefined) {
      // What the last session staged may never have reached the workspace. The snapshot has it.
      const restored = await this.#restore(state, options);
      await session.close();
      return restored;
    }
    if (session.state.workspaceRootPath === state.workspaceRootPath) return session;
    await session.close();
    throw new SandboxLifecycleError(
      `The session's workspace was ${state.workspaceRootPath}, not this client's workdir.`,
    );
  }

  /** @param {State} state @param {JailSandboxOptions} given */
  async #restore({ manifest, environment, snapshot }, given) {
    const isElsewhere = snapshot?.type === "local" && snapshot.baseDir && !given.snapshot;
    const options = isElsewhere ? { ...given, snapshot } : given;
    const spec = snapshotSpec(options);
    const store = snapshot && spec?.type === snapshot.type && snapshotStore(spec);
    if (!store)
      throw new SandboxLifecycleError("The session has ended, its workspace is gone, and it has no snapshot.");
    const { data } = await store.load({ id: snapshot.id });
    return start({ manifest, environment, snapshot }, options, async (session) => {
      await session.hydrateWorkspace(data);
      const ephemeral = [...manifest.ephemeralEntryPaths()];
      await session.fill((path) => ephemeral.some((top) => !top || `${path}/`.startsWith(`${top}/`)));
      live.get(session.state.sessionName)?.jail.tell([RESTARTED]);
    });
  }

  /** @param {State} state */
  async delete(state) {
    await (live.get(state.sessionName)?.session.close() ?? prepare(this.#options(), state)?.release());
  }

  /** @param {State} state */
  async serializeSessionState(state) {
    const known = live.get(state.sessionName);
    if (known) {
      state.snapshot = await known.session.saveSnapshot();
      state.sessionId = known.jail.session?.id ?? state.sessionId;
    }
    const { sessionName, sessionId, workspaceRootPath, snapshot } = state;
    const manifest = provider.serializeManifestRecord(state.manifest);
    return {
      sessionName,
      sessionId,
      workspaceRootPath,
      snapshot,
      manifest,
      environment: provider.sanitizeEnvironmentForPersistence(state),
    };
  }

  /** @param {Record<string, unknown>} saved */
  async deserializeSessionState(saved) {
    const { sessionName, sessionId, workspaceRootPath } = saved;
    if (typeof sessionName !== "string" || typeof sessionId !== "string" || typeof workspaceRootPath !== "string")
      throw new SandboxLifecycleError("This is not the state of a session of tooljail's.");
    const manifest = provider.deserializeManifest(provider.readOptionalRecord(saved.manifest));
    const variables = provider.readOptionalStringRecord(saved.environment);
    const environment = await provider.rehydratePersistedEnvironmentForRuntime(manifest, variables);
    const snapshot = /** @type {State["snapshot"]} */ (saved.snapshot);
    return { sessionName, sessionId, workspaceRootPath, manifest, environment, snapshot };
  }
}
