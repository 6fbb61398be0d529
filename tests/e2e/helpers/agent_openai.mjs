// An agent on the OpenAI Agents SDK. It knows nothing of tooljail-flow.
import { Agent, run, shellTool } from "@openai/agents";
import { JailShell } from "../../../tools/clients/javascript/openai-agents.js";

const agent = new Agent({ name: "coder", model: "scripted", tools: [shellTool({ shell: new JailShell() })] });
console.log((await run(agent, process.argv[2])).finalOutput);
