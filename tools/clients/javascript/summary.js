// A result as text for a model. It has no id, time or usage in it, so that a repeated run sends the same prompts.

/** @import { Findings, Notice, Result, Stream } from "./index.js" */

const LISTED_VIOLATIONS = 5;
const LISTED_OF_A_KIND = 3;
const QUOTED_CHARACTERS = 200;
const NOTICE_CHARACTERS = 800;

/** @type {Partial<Record<Result["outcome"], string>>} */
const ENDINGS = {
  violation: "failed, because the policy refused something that it did",
  canceled: "canceled",
  interrupted: "interrupted; it may have had some of its effects, so check before running it again",
  needs_approval: "not run; it needs a person's approval",
  exec_failed: "could not start",
  setup_failed: "the jail failed",
};

/**
 * A jail chose this text. It gets no room for an essay, and no line of its own.
 * @param {string} text
 */
export const quote = (text, most = QUOTED_CHARACTERS) => JSON.stringify(text.slice(0, most));

/** @param {Result} result */
function ending({ outcome, limit, signal, error }) {
  if (outcome === "exited") return [];
  if (outcome === "signaled") return [`ended by signal ${signal}`];
  if (outcome === "limit") return [`stopped at the limit on ${limit}`];
  const said = ENDINGS[outcome] ?? outcome;
  return [error && outcome !== "interrupted" ? `${said}: ${quote(error)}` : said];
}

/**
 * With the rule and without the hint, which names flags that a model has no way to pass.
 * @param {Pick<Result, "violations"> & Partial<Result>} result
 */
function refusals({ violations, violations_dropped = 0, limit }) {
  const others = violations.filter(({ boundary, op }) => boundary !== "resource" || op !== limit);
  const lines = others
    .slice(0, LISTED_VIOLATIONS)
    .map(({ op, target, rule }) => `the policy refused ${op} ${quote(target)} (rule ${rule})`);
  const more = others.length - lines.length + violations_dropped;
  return more ? [...lines, `the policy refused ${more} more`] : lines;
}

/**
 * A ledger of 0.1.0 replays results that have no notices.
 * @param {{ notices?: Notice[] }} result
 */
function notes({ notices = [] }) {
  /** @param {string} message */
  const steady = (message) =>
    message.replace(/\/left\/\d{4}-\d\d-\d\d\//g, "/left/DAY/").replace(/\b[0-7][0-9A-Z]{25}\b/g, "ID");
  const lines = notices
    .filter(({ kind }, at) => notices.slice(0, at).filter((other) => other.kind === kind).length < LISTED_OF_A_KIND)
    .map(({ kind, message }) => `note (${kind}): ${quote(steady(message), NOTICE_CHARACTERS)}`);
  const more = notices.length - lines.length;
  return more ? [...lines, `notes that are left out: ${more}`] : lines;
}

/** @param {string[]} lines */
export const marked = (lines) => lines.map((line) => `[tooljail] ${line}\n`).join("");

/**
 * What the output and the exit status do not say, a line each. It is empty for an ordinary call.
 * @param {Result} result
 */
export function summary(result) {
  const { changes } = result;
  const lines = [...ending(result), ...refusals(result), ...notes(result)];
  if (changes?.files.length && changes.state !== "committed")
    lines.push(`its changes to files are not in the workdir (${changes.state})`);
  return marked(lines);
}

/**
 * The same for what is in no result: a session's notices, or what a command that still runs has met.
 * @param {Findings} events
 */
export function eventSummary(events, prefix = "") {
  return marked([...refusals(events), ...notes(events)].map((line) => prefix + line));
}

/**
 * The findings that are not in TOLD, which then has them too.
 * @param {Findings} findings @param {Set<string>} told
 * @returns {Findings}
 */
export function untold({ violations, notices }, told) {
  /** @param {string} key */
  const isNew = (key) => !told.has(key) && told.add(key);
  return {
    violations: violations.filter(({ op, target, rule }) => isNew(JSON.stringify([op, target, rule]))),
    notices: notices.filter(({ message }) => isNew(message)),
  };
}

/**
 * The stream's text, with a mark where something was left out.
 * @param {Stream} stream
 * @param {number} [most] characters to keep, from the two ends
 */
export function streamText({ text, base64, bytes, truncated, head_bytes }, most = Infinity) {
  const gap = `\n[the middle is left out; there were ${bytes} bytes in all]\n`;
  let [head, tail] = [text, text];
  if (truncated) {
    const kept = Buffer.from(base64 ?? text, base64 === undefined ? "utf8" : "base64");
    [head, tail] = [kept.subarray(0, head_bytes).toString(), kept.subarray(head_bytes).toString()];
  }
  if (text.length <= most) return truncated ? head + gap + tail : text;
  const end = tail.slice(Math.max(0, tail.length - (most >> 1)));
  // A cut through a surrogate pair would leave text that JSON parsers refuse. Encoding mends it.
  return Buffer.from(head.slice(0, Math.ceil(most / 2)) + gap + end).toString();
}

/**
 * Joins texts so that each starts on a line of its own.
 * @param {string[]} texts
 */
export function joinLines(...texts) {
  return texts.reduce((all, text) => (all && text && !all.endsWith("\n") ? `${all}\n${text}` : all + text), "");
}
