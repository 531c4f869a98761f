// The diff, by file.

const lineCounts = (added, removed) => [h('span.toned.good', `+${number(added)}`), ' ', h('span.toned.bad', `−${number(removed)}`)];

function numbered(hunks) {
  let before, after;
  return hunks.replace(/\n$/, '').split('\n').map(line => {
    const start = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (start) [before, after] = [+start[1], +start[2]];
    if (start || line[0] === '\\') return ['hunk', '', '', line];
    if (line[0] === '+') return ['added', '', after++, line];
    return line[0] === '-' ? ['removed', before++, '', line] : ['same', before++, after++, line];
  });
}

async function fileBody(file) {
  const [hunks] = await stored(file);
  const table = lines => h('div.hunks.scroll', h('table', h('tbody', lines.map(([kind, before, after, line]) =>
    h(`tr.${kind}`, h('td.number', before), h('td.number', after), h('td', line))))));
  return [
    file.mode && h('p.muted', `Its mode is now ${file.mode}.`),
    hunks ? paged(1000, table).show(numbered(hunks))
      : h('p.muted', !file.round ? 'Its lines were not recorded.' : file.uncounted ? 'A binary file.' : 'No lines changed.'),
    file.omitted && h('p.muted', `${number(file.omitted)} more bytes are in `, h('code', `muster diff ${result.run}`)),
  ];
}

function changesView(path) {
  const {files} = data, wanted = files.findIndex(file => file.path === path);
  if (!files.length) return card('Changes', null, h('p.muted', 'No change is recorded.'));
  // Small changes start open, as far as one would scroll through them.
  const opens = (file, i) => wanted >= 0 ? file.path === path : file.key && i < 12 && file.added + file.removed <= 300;
  const list = paged(50, page => page.map((file, i) => fold([
    badge(file.kind), h('span.mono.clip.grow', {title: file.path}, file.path), data.rounds > 1 && h('span.legend', `round ${file.round}`),
    h('span.mono', file.uncounted ? 'not counted' : lineCounts(file.added, file.removed)),
  ], () => fileBody(file), opens(file, i))));
  const filter = files.length > 8 && search('Search files', matches => list.show(files.filter(file => matches(file.path))));
  return card('Changes', [result.delivery && h('span.legend', `delivered to the ${result.delivery}`), filter], list.show(files, Math.max(0, wanted)));
}
