// A SandboxClient for the OpenAI Agents SDK. See tooljail-javascript(7).
import type {
  Manifest,
  SandboxArchiveLimits,
  SandboxClient,
  SandboxClientCreateArgs,
  SandboxClientResumeOptions,
  SandboxSession,
  SandboxSessionState,
  SnapshotSpec,
} from "@openai/agents-core/sandbox";
import type { AdapterOptions } from "../index.js";

/** The constructor's are the defaults of those in a run's `sandbox.options`. */
export type JailSandboxOptions = {
  client?: AdapterOptions["client"];
  policy?: string;
  /** The workspace. Without it, each session gets an empty one, of which a snapshot is kept at its end. */
  workdir?: string;
  labels?: Record<string, string>;
  /** The default is bash. */
  defaultShell?: string;
  /** If there are any, no other port can be exposed. */
  exposedPorts?: number[];
  /** Of the type noop, local or remote. The default is local, or none with a `workdir`. */
  snapshot?: SnapshotSpec;
  archiveLimits?: SandboxArchiveLimits | null;
};

export interface JailSandboxSessionState extends SandboxSessionState {
  sessionName: string;
  sessionId: string;
  /** Where the manifest's root really is, on the host and in the jail. */
  workspaceRootPath: string;
}

type Absent = "start" | "registerPreStopHook" | "runPreStopHooks" | "preStop";
export type JailSandboxSession = Required<Omit<SandboxSession<JailSandboxSessionState>, Absent>>;

/** For `run(agent, input, { sandbox: { client: new JailSandboxClient() } })`. */
export class JailSandboxClient implements SandboxClient<JailSandboxOptions, JailSandboxSessionState> {
  constructor(options?: JailSandboxOptions);
  readonly backendId: string;
  create(
    args?: SandboxClientCreateArgs<JailSandboxOptions> | Manifest,
    options?: JailSandboxOptions,
  ): Promise<JailSandboxSession>;
  resume(
    state: JailSandboxSessionState,
    options?: SandboxClientResumeOptions<JailSandboxOptions>,
  ): Promise<JailSandboxSession>;
  delete(state: JailSandboxSessionState): Promise<void>;
  serializeSessionState(state: JailSandboxSessionState): Promise<Record<string, unknown>>;
  deserializeSessionState(state: Record<string, unknown>): Promise<JailSandboxSessionState>;
}
