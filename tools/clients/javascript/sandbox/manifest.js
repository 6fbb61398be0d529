// Brings a manifest's entries into the workspace, and refuses what a jail cannot give.
import { constants } from "node:fs";
import { open, readdir, readlink } from "node:fs/promises";
import { join, resolve } from "node:path";
import { UserError } from "@openai/agents-core";
import { SandboxUnsupportedFeatureError, permissionsForSandboxEntry } from "@openai/agents-core/sandbox";

/** @import { Entry, GitRepo, Manifest } from "@openai/agents-core/sandbox" */
/** @import { Member } from "./tar.js" */
/** @import { Workspace } from "./workspace.js" */

const TYPES = ["dir", "file", "local_file", "local_dir", "git_repo"];
const NOTHING = Buffer.alloc(0);

/** Arguments: the repository, the ref, the subpath, the destination and its mode. */
const CLONE = `
clone=$(mktemp -d); trap 'rm -rf "$clone"' EXIT
if printf %s "$2" | grep -Eqx '[0-9a-fA-F]{7,40}'; then
  git clone -q --no-checkout -- "$1" "$clone"; git -C "$clone" -c advice.detachedHead=false checkout -q "$2" --
else
  git -c advice.detachedHead=false clone -q --depth 1 \${2:+"--branch=$2"} -- "$1" "$clone"
fi
mkdir -p "\${4%/*}/"; cp -RT "$clone/$3" "$4"; chmod "$5" "$4"`;

/** @param {string} what @returns {never} */
export function refuse(what) {
  throw new SandboxUnsupportedFeatureError(`tooljail does not support ${what}.`, { provider: "tooljail" });
}

/** @param {Manifest} manifest */
export function checkManifest(manifest) {
  if (manifest.root === "/") refuse("/ as the manifest's root");
  if (manifest.users.length || manifest.groups.length) refuse("users, groups or runAs: a jail has one user");
  for (const { path, hostPath } of manifest.extraPathGrants)
    if (hostPath !== undefined && hostPath !== path) refuse(`a hostPath, as of ${path}: a jail has the host's paths`);
  for (const { logicalPath, entry } of manifest.iterEntries()) {
    if (!TYPES.includes(entry.type)) refuse(`the ${entry.type} at ${logicalPath}; grant the path in the policy`);
    if (entry.group !== undefined) refuse(`a group, as of ${logicalPath}: a jail has one user`);
  }
}

/**
 * Only the policy grants, so a manifest's grant holds if the policy agrees.
 * @param {Workspace} workspace @param {Manifest} manifest
 */
async function checkGrants(workspace, { extraPathGrants }) {
  for (const { path, readOnly } of extraPathGrants) {
    const key = readOnly ? "filesystem.read" : "filesystem.write";
    if (!(await workspace.test("-r", path)) || (await workspace.test("-w", path)) === readOnly)
      refuse(`the grant of ${path} unless the policy has it in ${key}`);
  }
}

/**
 * Reads a file or a tree of the host's, with no link on the way. A jail may be able to write there, so the check
 * is of what was opened.
 * @param {string} source @param {string} path
 * @returns {Promise<Member[]>}
 */
async function readLocal(source, path) {
  const handle = await open(source, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  try {
    const [opened, status] = [`/proc/self/fd/${handle.fd}`, await handle.stat()];
    if ((await readlink(opened)) !== source)
      throw new UserError(`Local entries do not support symbolic links: ${source}`);
    const mode = status.mode & 0o777;
    if (status.isFile()) return [{ type: "file", path, mode, data: await handle.readFile() }];
    if (!status.isDirectory())
      throw new UserError(`A local entry is a file or a directory, and this is not: ${source}`);
    /** @type {Member[][]} */
    const members = [[{ type: "dir", path, mode, data: NOTHING }]];
    for (const name of await readdir(opened)) members.push(await readLocal(join(source, name), join(path, name)));
    return members.flat();
  } finally {
    await handle.close();
  }
}

/**
 * @param {string} path @param {Entry} entry @param {Manifest["extraPathGrants"]} grants
 * @returns {Promise<Member[]>} with the entry's own first
 */
async function membersOf(path, entry, grants) {
  const mode = permissionsForSandboxEntry(entry.permissions).toMode() & 0o1777;
  if (entry.type === "file") return [{ type: "file", path, mode, data: Buffer.from(entry.content) }];
  if (entry.type === "dir") return [{ type: "dir", path, mode, data: NOTHING }];
  if (entry.type !== "local_file" && entry.type !== "local_dir") return [];
  const source = resolve(entry.src);
  if (
    ![process.cwd(), ...grants.map((grant) => grant.path)].some((top) => join(source, "/").startsWith(join(top, "/")))
  )
    throw new UserError(`A ${entry.type} must be within the current directory or manifest.extraPathGrants: ${source}`);
  const [top, ...rest] = await readLocal(source, path);
  if (`local_${top.type}` !== entry.type) throw new UserError(`${source} is no ${entry.type}.`);
  return [{ ...top, mode }, ...rest];
}

/**
 * In the jail, so the policy's network must reach the host.
 * @param {Workspace} workspace @param {string} path @param {GitRepo} entry
 */
function clone(workspace, path, { repo, host = "github.com", ref = "", subpath = "", permissions }) {
  if (subpath.split("/").includes(".."))
    throw new UserError(`git_repo subpath escapes the cloned repository: ${subpath}`);
  const url = repo.includes("://") || repo.startsWith("git@") ? repo : `https://${host}/${repo}.git`;
  const mode = (permissionsForSandboxEntry(permissions).toMode() & 0o1777).toString(8);
  return workspace.sh(`clone ${repo}`, CLONE, url, ref, subpath, workspace.locate(path).real, mode);
}

/**
 * @param {Workspace} workspace @param {Manifest} manifest
 * @param {(path: string) => boolean} wanted
 */
export async function materialize(workspace, manifest, wanted = () => true) {
  await checkGrants(workspace, manifest);
  const grants = [...workspace.state.manifest.extraPathGrants, ...manifest.extraPathGrants];
  const entries = [...manifest.iterEntries()].filter(({ logicalPath }) => wanted(logicalPath));
  /** @type {Member[][]} */
  const members = [];
  for (const { logicalPath, entry } of entries) {
    if (entry.type === "git_repo") await clone(workspace, logicalPath, entry);
    else members.push(await membersOf(logicalPath, entry, grants));
  }
  // The workspace itself keeps its mode.
  const all = members.flat().filter(({ path }) => path);
  if (all.length) await workspace.write(all);
}
