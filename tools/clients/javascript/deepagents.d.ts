// A sandbox for LangGraph's deepagents. See tooljail-javascript(7).
import { BaseSandbox, type ExecuteResponse, type FileDownloadResponse, type FileUploadResponse } from "deepagents";
import type { AdapterOptions, SessionEnd } from "./index.js";

/** For `createDeepAgent({ backend })`. Without `session`, each command and each transfer runs in a fresh jail. */
export class JailSandbox extends BaseSandbox {
  /** One on a session, which has started and has these files. */
  static create(
    options?: AdapterOptions & { initialFiles?: Record<string, string | Uint8Array> },
  ): Promise<JailSandbox>;
  constructor(options?: AdapterOptions);
  /** It has started, and has not been closed. */
  readonly isRunning: boolean;
  /** Starts it now, and not at its first use. */
  initialize(): Promise<void>;
  /** Ends the session and the private service, if there are any. */
  close(): Promise<SessionEnd | undefined>;
  readonly id: string;
  execute(command: string): Promise<ExecuteResponse>;
  uploadFiles(files: [string, Uint8Array][]): Promise<FileUploadResponse[]>;
  downloadFiles(paths: string[]): Promise<FileDownloadResponse[]>;
}
