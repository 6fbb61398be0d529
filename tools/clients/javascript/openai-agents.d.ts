// The shell of the OpenAI Agents SDK's shell tool. See tooljail-javascript(7).
import type { AdapterOptions, SessionEnd } from "./index.js";

export interface ShellAction {
  commands: string[];
  timeoutMs?: number;
  maxOutputLength?: number;
}

export type ShellOutput = {
  stdout: string;
  stderr: string;
  outcome: { type: "exit"; exitCode: number } | { type: "timeout" };
};

/** For `shellTool({ shell: new JailShell() })`. */
export class JailShell {
  constructor(options?: AdapterOptions);
  run(action: ShellAction): Promise<{ output: ShellOutput[]; maxOutputLength?: number }>;
  /** Ends the session and the private service, if there are any. */
  close(): Promise<SessionEnd | undefined>;
}
