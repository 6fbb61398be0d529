// A sandbox for LangGraph's deepagents. See tooljail-clients(7).
import { BaseSandbox, type ExecuteResponse, type FileDownloadResponse, type FileUploadResponse } from "deepagents";
import type { AdapterOptions } from "./index.js";

/** For `createDeepAgent({ backend: new JailSandbox() })`. Each command and each transfer runs in a fresh jail. */
export class JailSandbox extends BaseSandbox {
  constructor(options?: AdapterOptions);
  readonly id: string;
  execute(command: string): Promise<ExecuteResponse>;
  uploadFiles(files: [string, Uint8Array][]): Promise<FileUploadResponse[]>;
  downloadFiles(paths: string[]): Promise<FileDownloadResponse[]>;
}
