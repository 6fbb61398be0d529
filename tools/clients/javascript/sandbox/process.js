// A command of exec_command: a background call, whose output is read a piece at a time.
import { StringDecoder } from "node:string_decoder";
import { outputBytes } from "../index.js";
import { isNotFound } from "../jail.js";
import { eventSummary, streamText, summary, untold } from "../summary.js";

/** @import { Client, Findings, Notice, Result, Status } from "../index.js" */

/** As the SDK's local client keeps of what nobody has read. */
const UNREAD_BYTES = 1 << 20;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The SDK's shells are login shells, so every command that fails would have this one. @param {Notice} notice */
const isOfLogin = ({ kind, paths }) => kind === "quieted" && paths[0] === "/etc/profile";

export class JailProcess {
  #client;
  #call;
  #isTerminal;
  #streams = {
    stdout: { offset: 0, decoder: new StringDecoder() },
    stderr: { offset: 0, decoder: new StringDecoder() },
  };
  /** @type {Promise<unknown>} */
  #writing = Promise.resolve();
  /** @type {Promise<unknown>} */
  #reading = Promise.resolve();
  /** @type {unknown} */
  #writeError;
  /** @type {Set<string>} */
  #told = new Set();
  #ended = new AbortController();

  /** @param {Client} client @param {string} id @param {string} command @param {boolean} isTerminal */
  constructor(client, id, command, isTerminal) {
    this.id = id;
    this.command = command;
    this.#client = client;
    this.#call = { id };
    this.#isTerminal = isTerminal;
  }

  /**
   * Does not wait for the command to read it. With no terminal Ctrl-C is a signal, as with the SDK's local client.
   * @param {string} text
   */
  async write(text) {
    if (!this.#isTerminal && text.includes("\x03")) {
      await this.#interrupt();
      text = text.replaceAll("\x03", "");
    }
    const send = () => this.#client.writeStdin(this.#call, text, { signal: this.#ended.signal });
    if (text) this.#writing = this.#writing.then(send).catch((error) => (this.#writeError ??= error));
  }

  async #interrupt() {
    try {
      if ((await this.#client.get(this.#call)).state !== "done") await this.#client.signal(this.#call, "SIGINT");
    } catch (error) {
      if (!isNotFound(error)) throw error; // It has ended meanwhile.
    }
  }

  /**
   * Waits until it has ended or the time is up, and returns what is new.
   * @param {number} timeMs
   */
  async collect(timeMs) {
    const { result, so_far } = await this.#wait(timeMs);
    if (result) this.#ended.abort();
    else if (this.#writeError) throw this.#takeWriteError();
    const reading = this.#reading.then(async () => ({
      stdout: await this.#read("stdout", result),
      stderr: await this.#read("stderr", result),
    }));
    this.#reading = reading.catch(() => {});
    return { ...(await reading), result, report: this.#report(result, so_far) };
  }

  /** A server may never end, so the model hears of each refusal as it comes. @param {Result | null} result */
  #report(result, soFar = /** @type {Findings} */ ({ violations: [], notices: [] })) {
    const fresh = untold(result ?? soFar, this.#told);
    fresh.notices = fresh.notices.filter((notice) => !isOfLogin(notice));
    return result ? summary({ ...result, ...fresh }) : eventSummary(fresh);
  }

  #takeWriteError() {
    const error = this.#writeError;
    this.#writeError = undefined;
    return error;
  }

  /** @param {number} timeMs @returns {Promise<Status>} */
  async #wait(timeMs) {
    const signal = AbortSignal.timeout(Math.min(Math.ceil(timeMs), LONGEST_TIMER_MS));
    try {
      return await this.#client.wait(this.#call, { signal });
    } catch (error) {
      if (error !== signal.reason) throw error;
      return this.#client.get(this.#call);
    }
  }

  /** @param {"stdout" | "stderr"} stream @param {Result | null} result */
  async #read(stream, result) {
    try {
      return await this.#readKept(stream, result);
    } catch (error) {
      // The service has given up on so long a stream. The result has its two ends.
      if (!isNotFound(error)) throw error;
      return result ? streamText(result[stream]) : `[${stream} is too long to follow; its end comes with the exit]\n`;
    }
  }

  /** @param {"stdout" | "stderr"} stream @param {Result | null} result */
  async #readKept(stream, result) {
    const place = this.#streams[stream];
    let part = await this.#client.readOutput(this.#call, { stream, offset: place.offset });
    const [end, skipped] = [part.bytes, part.bytes - place.offset - UNREAD_BYTES];
    let text = "";
    if (skipped > 0) {
      text = `[...${skipped} characters truncated from process output...]\n`;
      part = await this.#client.readOutput(this.#call, { stream, offset: (place.offset += skipped) });
    }
    while (part.next_offset > place.offset) {
      if (part.skipped) text += `[...${part.skipped} characters truncated from process output...]\n`;
      text += place.decoder.write(Buffer.from(outputBytes(part)));
      place.offset = part.next_offset;
      if (place.offset < end) part = await this.#client.readOutput(this.#call, { stream, offset: place.offset });
    }
    return result ? text + place.decoder.end() : text;
  }
}
