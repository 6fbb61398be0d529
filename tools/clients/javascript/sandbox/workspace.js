// A session's workspace. All that touches it runs in the jail, so it can do no more than the model's commands.
import { randomUUID } from "node:crypto";
import { UserError } from "@openai/agents-core";
import { SandboxExecNonZeroError, WorkspacePathPolicy } from "@openai/agents-core/sandbox";
import { joinLines, marked, streamText, summary } from "../summary.js";
import { mapPathWords } from "./shell-paths.js";
import { pack, unpack } from "./tar.js";

/** @import { Jail } from "../jail.js" */
/** @import { JailSandboxSessionState } from "./client.js" */
/** @import { Member } from "./tar.js" */

/** Within a word: at its start, in an option or an assignment, or in a list such as PYTHONPATH. */
const PATH_START = String.raw`(?=/)(?<=^(?:-[A-Za-z]|[\w.-]+=|\w*PATH=\S*:)?["']?)`;
const PATH_END = String.raw`(?=["']?(?:$|[/:]))`;

/** @param {string} text */
const literal = (text) => text.replace(/[^\w/]/g, "\\$&");

export class Workspace {
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();
  #hasExplainedRoot = false;

  /** @param {Jail} jail @param {JailSandboxSessionState} state */
  constructor(jail, state) {
    this.jail = jail;
    this.state = state;
  }

  /**
   * The SDK runs a turn's tool calls at once, and two edits of one file must not lose either.
   * @template T @param {() => Promise<T>} work
   */
  inTurn(work) {
    const done = this.#last.then(work);
    this.#last = done.catch(() => {});
    return done;
  }

  /**
   * The SDK's rules decide which paths its file tools may name; the jail then has its own.
   * @param {string} [path]
   */
  locate(path, { forWrite = false } = {}) {
    const { root, extraPathGrants } = this.state.manifest;
    const real = this.state.workspaceRootPath;
    // The model may have seen the real path in a command's output.
    const named = path !== undefined && `${path}/`.startsWith(`${real}/`) ? root + path.slice(real.length) : path;
    const found = new WorkspacePathPolicy({ root, extraPathGrants }).resolve(named, { forWrite });
    const relative = found.workspaceRelativePath;
    if (relative === undefined) return { real: found.path, shown: found.path };
    return { real: real + (relative && `/${relative}`), shown: relative };
  }

  /**
   * A jail has its workdir at the host's path, which takes the place of the manifest's root where that starts a path.
   * Text is left alone: a file would be written with another path in it than the model gave.
   * @param {string} command
   */
  toJail(command) {
    const { manifest, workspaceRootPath: real } = this.state;
    if (manifest.root === real) return command;
    const root = new RegExp(`${PATH_START}(?!${literal(real)}${PATH_END})${literal(manifest.root)}${PATH_END}`, "g");
    return mapPathWords(command, (word) =>
      word.replace(root, () => {
        if (/^[\p{L}\p{N}_./+@-]+$/u.test(real)) return real;
        throw new UserError(`Write paths in commands relative to the workspace, without ${manifest.root}.`);
      }),
    );
  }

  /**
   * A line for the model, the first time that the root is in TEXT, where no program can find it.
   * @param {string} text
   */
  explainRoot(text) {
    const { manifest, workspaceRootPath: real } = this.state;
    const root = new RegExp(String.raw`(?<![\w./-])${literal(manifest.root)}(?![\w.-])`);
    if (this.#hasExplainedRoot || !root.test(text.replaceAll(real, ""))) return "";
    this.#hasExplainedRoot = true;
    return marked([
      `the workspace is really ${JSON.stringify(real)}; ${manifest.root} stands for it only in a command's own ` +
        "arguments, so in scripts and files use relative paths",
    ]);
  }

  /**
   * Runs a script of ours, which gets all other text as arguments.
   * @param {string} purpose @param {string} script @param {string[]} words
   */
  async sh(purpose, script, ...words) {
    this.jail.tell((await this.#run(purpose, script, words)).notices);
  }

  /** @param {string} flag of test(1) @param {string} real */
  async test(flag, real) {
    // It succeeds either way, since a staged session commits only if every call has.
    const { stdout } = await this.#run(`examine ${real}`, 'if test "$1" "$2"; then printf yes; fi', [flag, real]);
    return stdout.text === "yes";
  }

  /** Whether the policy protects or hides anything in it. Each such path is a mount. */
  async hasMounts() {
    const { stdout } = await this.#run("list mounts", "cut -d ' ' -f 5 /proc/self/mountinfo", []);
    const points = stdout.text.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8)));
    return stdout.truncated || points.includes(`\n${this.state.workspaceRootPath}/`);
  }

  /** @param {string} purpose @param {string} script @param {string[]} words */
  async #run(purpose, script, words) {
    const result = await this.jail.run(["sh", "-ec", script, "sh", ...words]);
    if (result.exit_status === 0) return result;
    const said = joinLines(streamText(result.stderr, 2000), summary(result));
    throw new SandboxExecNonZeroError(`Cannot ${purpose}: ${said}`, { result });
  }

  /** @param {Member[]} members */
  async write(members, { replace = false } = {}) {
    const tar = `/tmp/tooljail-${randomUUID()}.tar`;
    await this.jail.putFile(tar, pack(members));
    const clear = replace
      ? "find . -mindepth 1 -type d ! -perm -700 -exec chmod u+rwx {} ';'; find . -mindepth 1 -delete"
      : ":";
    await this.sh(
      "write the workspace",
      `trap 'rm "$1"' EXIT; ${clear}; tar -xpf "$1" --no-same-owner --delay-directory-restore`,
      tar,
    );
  }

  /** @param {string[]} excluded paths, each with all that is beneath it */
  async read(excluded) {
    if (excluded.includes("")) return [];
    const tar = `/tmp/tooljail-${randomUUID()}.tar`;
    // Status 1 says only that a file changed meanwhile, as a server's log does.
    const script = 'tar -c --format=gnu --hard-dereference --anchored --no-wildcards -f "$@" . || test $? = 1';
    try {
      await this.sh("read the workspace", script, tar, ...excluded.map((path) => `--exclude=./${path}`));
      const bytes = await this.jail.getFile(tar);
      return unpack(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
    } finally {
      await this.sh("remove a temporary file", 'rm -f "$1"', tar);
    }
  }
}
