// Drives muster mcp with the official TypeScript SDK's client, and prints what it saw as JSON.
// Usage: node mcp_client.mjs NODE_MODULES MUSTER
import { createRequire } from "node:module";
import { resolve } from "node:path";

const [modules, command] = process.argv.slice(2);
const load = createRequire(resolve(modules, "..", "index.js"));
const { Client } = load("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = load("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "test", version: "1" });
const errors = [];
client.onerror = (error) => errors.push(String(error));
await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: process.env }));
const call = async (name, args, options) => (await client.callTool({ name, arguments: args }, undefined, options)).structuredContent;

const tools = (await client.listTools()).tools.map((tool) => tool.name).sort();
const run = await call("run", { task: "WRITE", agent: "code" });
const batch = await call("batch", { prompt: "LOOK at {item}", items: ["x", "y"], agent: "explore" });
const faults = [...errors];

// The model never answers this task, so the first notification is the time to cancel.
const abort = new AbortController();
let progress;
const onprogress = ({ message }) => {
  progress ??= message;
  abort.abort();
};
await call("run", { task: "HANG" }, { signal: abort.signal, onprogress }).catch(() => {});
const cancelled = await call("status", { run: progress.match(/^run (\S+):/)[1] });
await client.close();

console.log(JSON.stringify({ tools, faults, run: run.status, files: run.files, counts: batch.counts, cancelled: cancelled.status }));
