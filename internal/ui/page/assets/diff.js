// The diff, by file.

const lineCounts = (added, removed) => [h('span.toned.good', `+${number(added)}`), ' ', h('span.toned.bad', `−${number(removed)}`)];

// numberLines gives each line of hunks its kind, and its numbers before and after the change.
function numberLines(hunks) {
  let before, after;
  return hunks.replace(/\n$/, '').split('\n').map(text => {
    const header = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (header) {
      before = Number(header[1]);
      after = Number(header[2]);
    }
    if (header || text[0] === '\\') return {kind: 'hunk', text};
    if (text[0] === '+') return {kind: 'added', after: after++, text};
    if (text[0] === '-') return {kind: 'removed', before: before++, text};
    return {kind: 'same', before: before++, after: after++, text};
  });
}

function diffTable(lines) {
  const row = line => h(`tr.${line.kind}`, h('td.number', line.before), h('td.number', line.after), h('td', line.text));
  return h('div.hunks.scroll', h('table', h('tbody', lines.map(row))));
}

function whyNoHunks(file) {
  if (!file.round) return 'Its lines were not recorded.';
  return file.uncounted ? 'A binary file.' : 'No lines changed.';
}

async function fileBody(file) {
  const [hunks] = await stored(file);
  return [
    file.mode && h('p.muted', `Its mode is now ${file.mode}.`),
    hunks ? paged(1000, diffTable).show(numberLines(hunks)) : h('p.muted', whyNoHunks(file)),
    file.omitted && h('p.muted', `${number(file.omitted)} more bytes are in `, h('code', `muster diff ${result.run}`)),
  ];
}

function fileRow(file, open) {
  const summary = [
    badge(file.kind),
    h('span.mono.clip.grow', {title: file.path}, file.path),
    data.rounds > 1 && h('span.legend', `round ${file.round}`),
    h('span.mono', file.uncounted ? 'not counted' : lineCounts(file.added, file.removed)),
  ];
  return fold(summary, () => fileBody(file), open);
}

function undoneCard() {
  const list = paged(50, page => h('div.stack', page.map(path => h('p.mono', path))));
  return card('Undone', null, h('p.muted', 'The change to these files was taken back. To see it: ', h('code', `muster diff --undone ${result.run}`)),
    list.show(data.undone));
}

function changesView(path) {
  return [changesCard(path), data.undone && undoneCard()];
}

function changesCard(path) {
  const {files} = data;
  if (!files.length) return card('Changes', null, h('p.muted', data.undone ? 'All of the change was undone.' : 'No change is recorded.'));
  const wanted = files.findIndex(file => file.path === path);
  function startsOpen(file, i) {
    if (wanted >= 0) return file.path === path;
    // Small changes start open, as far as one would scroll through them.
    return file.key && i < 12 && file.added + file.removed <= 300;
  }
  const list = paged(50, page => page.map((file, i) => fileRow(file, startsOpen(file, i))));
  const filter = files.length > 8 && search('Search files', matches => list.show(files.filter(file => matches(file.path))));
  const delivery = result.delivery && h('span.legend', `delivered to the ${result.delivery}`);
  return card('Changes', [delivery, filter], list.show(files, Math.max(0, wanted)));
}
