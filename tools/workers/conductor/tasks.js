// How each kind of task becomes a call, and the call's result its output.
import { NonRetryableException } from "@io-orkes/conductor-javascript";
import { joinLines, streamText, summary } from "../../clients/javascript/summary.js";

/** @import { Document, Result } from "../../clients/javascript/index.js" */
/** @typedef {{ request: (input: Document) => Document, output: (result: Result) => Document }} Kind */
/** @typedef {{ policy?: string, workdir?: string }} Place */

/** Agentspan adds these to a tool's arguments. They can hold credentials. */
const INTERNAL_INPUTS = ["_agent_state", "method", "__agentspan_ctx__"];

/** Each takes its program as an argument, which leaves stdin empty for a program that reads it. */
const INTERPRETERS = [
  { languages: ["python", "python3"], argv: ["python3", "-c"] },
  { languages: ["javascript", "js", "node"], argv: ["node", "-e"] },
  { languages: ["bash", "sh"], argv: ["bash", "-c"] },
];

/** @param {Result} result */
const forModel = (result) => ({
  status: result.exit_status === 0 ? "success" : "error",
  stdout: streamText(result.stdout),
  stderr: joinLines(streamText(result.stderr), summary(result)),
});

/**
 * The workflow's author wrote this input, so it may say all that a request can.
 * @param {Place} place
 * @returns {Kind}
 */
export const runTask = (place) => ({
  request: (input) => ({ ...place, ...input }),
  output: (result) => ({ ...result }),
});

/**
 * A model wrote this input, so it is only ever the tool's stdin.
 * @param {Place} place @param {string} command
 * @returns {Kind}
 */
export const toolTask = (place, command) => ({
  request(input) {
    // Sorted, since a retry must repeat the request exactly and the server's maps keep no order.
    const names = Object.keys(input).filter((name) => !INTERNAL_INPUTS.includes(name));
    const stdin = JSON.stringify(Object.fromEntries(names.sort().map((name) => [name, input[name]])));
    return { ...place, argv: ["sh", "-c", command], stdin };
  },
  output: forModel,
});

/**
 * @param {Place} place
 * @returns {Kind}
 */
export const codeTask = (place) => ({
  request({ code, language }) {
    const wanted = String(language || "python").toLowerCase();
    const interpreter = INTERPRETERS.find(({ languages }) => languages.includes(wanted));
    if (!interpreter || typeof code !== "string")
      throw new NonRetryableException("give code as a string, and language as python, javascript or bash");
    return { ...place, argv: [...interpreter.argv, code] };
  },
  output: forModel,
});
