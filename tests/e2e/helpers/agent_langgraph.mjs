// An agent on LangGraph's deepagents. It knows nothing of tooljail-flow.
import { ChatOpenAI } from "@langchain/openai";
import { createDeepAgent } from "deepagents";
import { JailSandbox } from "../../../tools/clients/javascript/deepagents.js";

const agent = createDeepAgent({ model: new ChatOpenAI({ model: "scripted" }), backend: new JailSandbox() });
const { messages } = await agent.invoke({ messages: [{ role: "user", content: process.argv[2] }] });
console.log(messages.at(-1).text);
