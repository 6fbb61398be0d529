// The archives of persistWorkspace, and the snapshots that hold them. The format is that of the SDK's local client,
// with `modes` and `links` added, which that client passes over.
import { randomUUID } from "node:crypto";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import {
  SandboxArchiveError,
  SandboxUnsupportedFeatureError,
  resolveSandboxArchiveLimits,
} from "@openai/agents-core/sandbox";
import { stateDirectory } from "../private-service.js";

/** @import { RemoteSnapshotStore, SandboxArchiveLimits } from "@openai/agents-core/sandbox" */
/** @import { SnapshotSpec, WorkspaceArchiveData } from "@openai/agents-core/sandbox" */
/** @import { JailSandboxOptions } from "./client.js" */
/** @import { Member } from "./tar.js" */

/** @param {unknown} path */
function checkedPath(path) {
  if (
    typeof path === "string" &&
    !path.includes("\0") &&
    path.split("/").every((part) => !["", ".", ".."].includes(part))
  )
    return path;
  throw new SandboxArchiveError(`The archive's path ${JSON.stringify(path)} is not one within the workspace.`);
}

/** @param {Member[]} members */
export function encodeArchive(members) {
  /** @param {Member["type"]} wanted */
  const all = (wanted) => members.filter(({ type }) => type === wanted);
  /** @param {Member} member */
  const encode = ({ path, data }) => ({ path, data: Buffer.from(data).toString("base64") });
  const archive = {
    version: 1,
    directories: all("dir").map(({ path }) => path),
    files: all("file").map(encode),
    links: all("link").map(encode),
    modes: Object.fromEntries(members.map(({ path, mode }) => [checkedPath(path), mode & 0o1777])),
  };
  return new TextEncoder().encode(JSON.stringify(archive));
}

/** @param {string} what @param {number} actual @param {number | null | undefined} limit */
function checkLimit(what, actual, limit) {
  if (actual > (limit ?? Infinity))
    throw new SandboxArchiveError(`Workspace archive ${what} exceeds limit.`, { limit, actual });
}

/** @param {Buffer} bytes */
function parse(bytes) {
  let archive;
  try {
    archive = JSON.parse(String(bytes));
  } catch {
    // As below.
  }
  const { version, directories, files, links = [], modes = {} } = archive ?? {};
  if (version === 1 && [directories, files, links].every(Array.isArray)) return { directories, files, links, modes };
  throw new SandboxArchiveError("This is no archive of persistWorkspace().");
}

/**
 * @param {WorkspaceArchiveData} input @param {SandboxArchiveLimits | null} [given]
 * @returns {Member[]}
 */
export function decodeArchive(input, given) {
  const bytes = typeof input === "string" ? Buffer.from(input) : Buffer.from(new Uint8Array(input));
  const limits = resolveSandboxArchiveLimits(given);
  checkLimit("input size", bytes.length, limits?.maxInputBytes);
  const { directories, files, links, modes } = parse(bytes);
  checkLimit("member count", directories.length + files.length + links.length, limits?.maxMembers);
  /** @param {Member["type"]} type @param {number} usual @param {{ path: unknown, data: string }[]} entries */
  const decode = (type, usual, entries) =>
    entries.map((entry) => {
      const path = checkedPath(entry.path);
      const mode = Number.isInteger(modes[path]) ? modes[path] & 0o1777 : usual;
      return { type, path, mode, data: Buffer.from(entry.data, "base64") };
    });
  const empty = directories.map((/** @type {unknown} */ path) => ({ path, data: "" }));
  const members = [...decode("dir", 0o755, empty), ...decode("file", 0o644, files), ...decode("link", 0o777, links)];
  const size = members.reduce((sum, { data }) => sum + data.length, 0);
  checkLimit("extracted size", size, limits?.maxExtractedBytes);
  return members;
}

/** @param {string} directory @returns {RemoteSnapshotStore} */
function localStore(directory) {
  /** @param {string} id from serialized state */
  const file = (id) => join(directory, `tooljail-snapshot-${encodeURIComponent(id)}.json`);
  return {
    async save({ data }) {
      const id = randomUUID();
      await mkdir(directory, { recursive: true, mode: 0o700 });
      await writeFile(file(id), data, { mode: 0o600, flag: "wx" });
      return { id };
    },
    load: async ({ id }) => ({ data: await readFile(file(id)) }),
    delete: ({ id }) => rm(file(id), { force: true }),
  };
}

/**
 * A workspace that was made for a session is removed with it, so it has a snapshot, as with the SDK's local client.
 * @param {JailSandboxOptions} options
 * @returns {SnapshotSpec | undefined}
 */
export const snapshotSpec = ({ snapshot, workdir }) =>
  snapshot ?? (workdir === undefined ? { type: "local" } : undefined);

/**
 * Where snapshots of this kind are kept, if any are.
 * @param {SnapshotSpec} [spec]
 * @returns {RemoteSnapshotStore | undefined}
 */
export function snapshotStore(spec) {
  if (!spec || spec.type === "noop") return undefined;
  if (spec.type === "local") return localStore(String(spec.baseDir ?? join(stateDirectory(), "snapshots")));
  if (spec.type === "remote" && spec.store) return /** @type {RemoteSnapshotStore} */ (spec.store);
  throw new SandboxUnsupportedFeatureError(
    `tooljail does not support this snapshot of type ${JSON.stringify(spec.type)}.`,
  );
}
