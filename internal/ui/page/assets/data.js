// The run, as the Go code packed it.

// unpack returns the text that an element holds as gzip in base64.
async function unpack(id) {
  const binary = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const source = new ReadableStream({
    start(stream) {
      stream.enqueue(bytes);
      stream.close();
    },
  });
  const reader = source.pipeThrough(new DecompressionStream('gzip')).pipeThrough(new TextDecoderStream()).getReader();
  let text = '';
  while (true) {
    const chunk = await reader.read();
    if (chunk.done) return text;
    text += chunk.value;
  }
}

// Neighbouring agents and files share a part, so the part that was unpacked last is kept.
let cached = {};

function linesOfPart(part) {
  if (cached.part !== part) cached = {part, lines: unpack(`part${part}`).then(text => text.split('\n'))};
  return cached.lines;
}

// stored returns an agent's steps or a file's hunks.
async function stored({key, parts = []}) {
  const values = [];
  const prefix = `${key} `;
  for (const part of parts) {
    for (const line of await linesOfPart(part)) {
      if (line.startsWith(prefix)) values.push(JSON.parse(line.slice(prefix.length)));
    }
  }
  return values;
}

// load sets these, before any view is drawn.
let data, result, agentsByID;

async function load() {
  data = {agents: [], files: [], marks: [], ...JSON.parse(await unpack('index'))};
  result = {...data.result, todos: data.result.todos ?? [], items: data.result.items ?? []};
  agentsByID = new Map(data.agents.map(agent => [agent.id, agent]));
  for (const agent of data.agents) agent.spans ??= [];
}

// agentLink is null for an agent whose conversation the journal lacks.
const agentLink = id => agentsByID.get(id)?.key ? `#transcripts/${encodeURIComponent(id)}` : null;
