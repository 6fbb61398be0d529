// A SandboxSession of the OpenAI Agents SDK, on a session of tooljail's.
import { UserError } from "@openai/agents-core";
import * as sandbox from "@openai/agents-core/sandbox";
import * as provider from "@openai/agents-core/sandbox/internal";
import { warn } from "../jail.js";
import { joinLines } from "../summary.js";
import { decodeArchive, encodeArchive, snapshotSpec, snapshotStore } from "./archive.js";
import { JailEditor, explained } from "./editor.js";
import { checkManifest, materialize, refuse } from "./manifest.js";
import { JailProcess } from "./process.js";
import { Workspace } from "./workspace.js";

/** @import { ExecCommandArgs, Manifest, SandboxArchiveLimits, SandboxExecResult } from "@openai/agents-core/sandbox" */
/** @import { Jail } from "../jail.js" */
/** @import { JailSandboxOptions, JailSandboxSession, JailSandboxSessionState } from "./client.js" */

const EXEC_YIELD_MS = 10_000;
const WRITE_YIELD_MS = 250;
const ENTRY_TYPES = /** @type {const} */ ({ file: "file", directory: "dir", symlink: "other", other: "other" });

/** @param {string} [runAs] */
function checkUser(runAs) {
  if (runAs?.trim()) refuse("runAs: a jail has one user");
}

/** @implements {JailSandboxSession} */
export class Session {
  #jail;
  #workspace;
  #options;
  #release;
  /** @type {Map<number, JailProcess>} */
  #processes = new Map();
  #lastNumber = 0;
  #isUnsaved = false;

  /**
   * @param {Jail} jail @param {JailSandboxSessionState} state @param {JailSandboxOptions} options
   * @param {(keepWorkspace?: boolean) => Promise<void>} release ends the jail, and removes a workspace of its own
   */
  constructor(jail, state, options, release) {
    this.state = state;
    this.#jail = jail;
    this.#workspace = new Workspace(jail, state);
    this.#options = { ...options };
    this.#release = release;
  }

  /** Brings in the manifest's entries, or some. @param {(path: string) => boolean} [wanted] */
  fill(wanted) {
    return materialize(this.#workspace, this.state.manifest, wanted);
  }

  /** In place of the last one. Until that has worked, the workspace is the only copy, and closing keeps it. */
  async saveSnapshot() {
    const [spec, previous] = [snapshotSpec(this.#options), this.state.snapshot];
    const store = snapshotStore(spec);
    if (!spec || !store) return previous;
    const { type, baseDir, id, metadata } = /** @type {Partial<sandbox.RemoteSnapshotSpec>} */ (spec);
    let saved;
    try {
      this.#isUnsaved = true;
      saved = await store.save({ id, metadata, data: await this.persistWorkspace() });
      this.#isUnsaved = false;
    } catch (error) {
      warn(`there is no snapshot, so ${this.state.workspaceRootPath} is kept: ${error}`);
      if (this.#options.snapshot) throw error;
      return previous;
    }
    if (previous && previous.type === type && previous.id !== saved.id) await store.delete?.({ id: previous.id });
    return { ...saved, type: spec.type, baseDir };
  }

  supportsPty() {
    return true;
  }

  running() {
    return this.#jail.hasLiveSession();
  }

  /** @param {ExecCommandArgs} args */
  exec(args) {
    return this.#start(args, false);
  }

  /** The model reads one stream, and joined in the jail it keeps its order. @param {ExecCommandArgs} args */
  async execCommand(args) {
    return provider.formatExecResponse(await this.#start(args, true));
  }

  /** @param {ExecCommandArgs} args @param {boolean} joinStderr */
  async #start({ cmd, workdir, shell, login = true, tty = false, yieldTimeMs, maxOutputTokens, runAs }, joinStderr) {
    checkUser(runAs);
    const began = Date.now();
    const command = this.#workspace.toJail(cmd);
    const argv = [shell?.trim() || this.#options.defaultShell || "bash", login ? "-lc" : "-c", command];
    const streams = tty ? { tty } : { joinStderr };
    const options = {
      ...streams,
      openStdin: true,
      cwd: this.#workspace.locate(workdir).real,
      env: this.state.environment,
    };
    const process = await this.#jail.use(async (client, place) => {
      const { id } = await client.run(argv, { ...place, ...options, background: true });
      return new JailProcess(client, id, command, tty);
    });
    const number = ++this.#lastNumber;
    this.#processes.set(number, process);
    return this.#collect(number, process, began, yieldTimeMs ?? EXEC_YIELD_MS, maxOutputTokens);
  }

  /** @param {sandbox.WriteStdinArgs} args */
  async writeStdin({ sessionId, chars = "", yieldTimeMs = WRITE_YIELD_MS, maxOutputTokens }) {
    const [began, process] = [Date.now(), this.#processes.get(sessionId)];
    if (!process) {
      const output = `write_stdin failed: session not found: ${sessionId}`;
      return provider.formatExecResponse({ output, wallTimeSeconds: 0, exitCode: 1 });
    }
    await process.write(chars);
    return provider.formatExecResponse(await this.#collect(sessionId, process, began, yieldTimeMs, maxOutputTokens));
  }

  /**
   * The jail's lines come after the cut, so that no amount of output can push them out.
   * @param {number} number @param {JailProcess} process
   * @param {number} began @param {number} timeMs @param {number} [maxTokens]
   * @returns {Promise<SandboxExecResult>}
   */
  async #collect(number, process, began, timeMs, maxTokens) {
    const { result, stdout, stderr, report } = await process.collect(timeMs);
    if (result && this.#processes.delete(number)) this.#jail.watch(process.id);
    const ofRoot = this.#workspace.explainRoot([process.command, stdout, stderr].join("\n"));
    const said = report + (await this.#jail.news()) + ofRoot;
    const { text, originalTokenCount } = provider.truncateOutput(stdout + stderr, maxTokens);
    return {
      output: joinLines(text, said),
      stdout,
      stderr: joinLines(stderr, said),
      wallTimeSeconds: provider.elapsedSeconds(began),
      originalTokenCount,
      ...(result ? { exitCode: result.exit_status } : { sessionId: number }),
    };
  }

  /** @param {string} [runAs] */
  createEditor(runAs) {
    checkUser(runAs);
    return new JailEditor(this.#workspace);
  }

  /** @param {sandbox.ReadFileArgs} args */
  async readFile({ path, runAs, maxBytes }) {
    checkUser(runAs);
    return explained(this.#jail.getFile(this.#workspace.locate(path).real, maxBytes));
  }

  /** @param {sandbox.ViewImageArgs} args */
  async viewImage(args) {
    const bytes = await this.readFile({ ...args, maxBytes: provider.MAX_VIEW_IMAGE_BYTES + 1 }).catch((error) => {
      throw error.code === "ENOENT" ? new UserError(`Image file not found: ${args.path}`) : error;
    });
    return provider.imageOutputFromBytes(args.path, bytes);
  }

  /** @param {sandbox.ListDirectoryArgs} args */
  async listDir({ path, runAs }) {
    checkUser(runAs);
    const { real, shown } = this.#workspace.locate(path);
    const files = await explained(this.#jail.use((client, place) => client.listFiles(real, place)));
    return files.map(({ name, type }) => ({ name, path: shown ? `${shown}/${name}` : name, type: ENTRY_TYPES[type] }));
  }

  /** @param {string} path @param {string} [runAs] */
  async pathExists(path, runAs) {
    checkUser(runAs);
    return this.#workspace.test("-e", this.#workspace.locate(path).real);
  }

  /** @param {string} path @param {string} [runAs] */
  async directoryExists(path, runAs) {
    checkUser(runAs);
    return this.#workspace.test("-d", `${this.#workspace.locate(path).real}/.`);
  }

  /** @param {sandbox.MaterializeEntryArgs} args */
  async materializeEntry({ path, entry, runAs }) {
    checkUser(runAs);
    const { shown } = this.#workspace.locate(path);
    const added = new sandbox.Manifest({ entries: { [shown]: entry } });
    checkManifest(added);
    await this.#workspace.inTurn(async () => {
      await materialize(this.#workspace, added);
      this.state.manifest = provider.mergeManifestEntryDelta(this.state.manifest, shown, entry);
    });
  }

  /** @param {Manifest} manifest @param {string} [runAs] */
  async applyManifest(manifest, runAs) {
    checkUser(runAs);
    checkManifest(manifest);
    await this.#workspace.inTurn(async () => {
      await materialize(this.#workspace, manifest);
      this.state.environment = { ...this.state.environment, ...(await manifest.resolveEnvironment()) };
      this.state.manifest = provider.mergeManifestDelta(this.state.manifest, manifest);
    });
  }

  async persistWorkspace() {
    const excluded = [...this.state.manifest.ephemeralPersistencePaths()];
    return encodeArchive(await this.#workspace.inTurn(() => this.#workspace.read(excluded)));
  }

  /** @param {sandbox.WorkspaceArchiveData} data @param {sandbox.WorkspaceArchiveOptions} options */
  async hydrateWorkspace(data, { archiveLimits = this.#options.archiveLimits } = {}) {
    const members = decodeArchive(data, archiveLimits);
    // Otherwise it would stop at the first protected file, with half of a project deleted.
    if (await this.#workspace.hasMounts())
      refuse("hydrating a workspace that has protected files, as a repository does; hydrate a new session");
    if (this.#options.workdir !== undefined && (await this.listDir({ path: "" })).length)
      refuse("hydrating a workdir of yours that is not empty");
    await this.#workspace.inTurn(() => this.#workspace.write(members, { replace: true }));
  }

  /** @param {SandboxArchiveLimits | null} [limits] */
  setArchiveLimits(limits) {
    sandbox.validateSandboxArchiveLimits(limits);
    this.#options.archiveLimits = limits;
  }

  /** @param {number} port */
  async resolveExposedPort(port) {
    const { exposedPorts = [] } = this.#options;
    if (exposedPorts.length && !exposedPorts.includes(sandbox.normalizeExposedPort(port)))
      throw new sandbox.SandboxConfigurationError(`Port ${port} is not among the client's exposedPorts.`, { port });
    const { host, host_port } = await this.#jail.use((client, { session = "" }) =>
      client.publish(session, sandbox.normalizeExposedPort(port)),
    );
    return sandbox.recordExposedPortEndpoint(this.state, { host, port: host_port }, port);
  }

  /** Ends the processes. The session can still be used. */
  async stop() {
    for (const { id } of this.#processes.values()) this.#jail.watch(id);
    this.#processes.clear();
    if (this.#jail.isOpen) await this.#jail.cancelLeft();
  }

  shutdown() {
    return this.close();
  }

  delete() {
    return this.close();
  }

  close() {
    this.#processes.clear();
    return this.#release(this.#isUnsaved);
  }
}
