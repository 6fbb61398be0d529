// The example's model call, in OpenAI's chat API.
import { ApplicationFailure } from "@temporalio/activity";

/** @typedef {{ role: string, content: string | null, tool_call_id?: string, tool_calls?: ToolCall[] }} Message */
/** @typedef {{ id: string, function: { name: string, arguments: string } }} ToolCall */

const parameters = { type: "object", properties: { command: { type: "string" } }, required: ["command"] };
const tools = [
  { name: "inspect", description: "Run a bash command that only reads the project." },
  { name: "change", description: "Run a bash command that changes the project, once a person has approved it." },
].map((tool) => ({ type: "function", function: { ...tool, parameters } }));

/** @param {Message[]} messages */
export async function think(messages) {
  const { OPENAI_BASE_URL, OPENAI_API_KEY, OPENAI_MODEL } = process.env;
  const response = await fetch(`${OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${OPENAI_API_KEY}`, "content-type": "application/json" },
    body: JSON.stringify({ model: OPENAI_MODEL, messages, tools }),
  });
  if (!response.ok) {
    const nonRetryable = response.status < 500 && response.status !== 429;
    throw ApplicationFailure.create({ message: `the model's server answered ${response.status}`, nonRetryable });
  }
  const { message } = /** @type {{ choices: { message: Message }[] }} */ (await response.json()).choices[0];
  const calls = (message.tool_calls ?? []).map(({ id, function: called }) => ({
    id,
    tool: called.name,
    command: String(JSON.parse(called.arguments).command),
  }));
  return { message, calls };
}
