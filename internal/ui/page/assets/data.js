// The run, as the Go code packed it.

async function unpack(id) {
  const binary = atob(document.getElementById(id).textContent), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const source = new ReadableStream({start(stream) { stream.enqueue(bytes); stream.close(); }});
  const reader = source.pipeThrough(new DecompressionStream('gzip')).pipeThrough(new TextDecoderStream()).getReader();
  let text = '';
  for (let chunk; !(chunk = await reader.read()).done;) text += chunk.value;
  return text;
}

// Neighbours share a part, so the latest is kept.
let latest = {};

// stored returns an agent's steps or a file's hunks.
async function stored({key, parts = []}) {
  const values = [], prefix = `${key} `;
  for (const part of parts) {
    if (latest.part !== part) latest = {part, lines: unpack(`part${part}`).then(text => text.split('\n'))};
    for (const line of await latest.lines) {
      if (line.startsWith(prefix)) values.push(JSON.parse(line.slice(prefix.length)));
    }
  }
  return values;
}

let data, result, agentsByID;

async function load() {
  data = {agents: [], files: [], marks: [], ...JSON.parse(await unpack('index'))};
  result = {...data.result, todos: data.result.todos ?? [], items: data.result.items ?? []};
  agentsByID = new Map(data.agents.map(agent => [agent.id, agent]));
  for (const agent of data.agents) agent.spans ??= [];
}

// agentLink is null for an agent whose conversation the journal lacks.
const agentLink = id => agentsByID.get(id)?.key ? `#transcripts/${encodeURIComponent(id)}` : null;
