import assert from 'node:assert/strict';
import test from 'node:test';

const cases = [
  ['even', 4, 3, 'must be even'],
  ['hex', 'fF0', 'g', 'must be hexadecimal'],
  ['lower', 'a1', 'aB', 'must be lower case'],
  ['month', 12, 13, 'must be a month'],
  ['port', 80, 0, 'must be a port'],
  ['positive', 0.5, 0, 'must be positive'],
  ['required', 0, '', 'must be given'],
  ['short', 'abc', 'abcdefghi', 'must be short'],
  ['slug', 'a-b', 'a-', 'must be a slug'],
  ['trimmed', 'a b', ' a', 'must be trimmed'],
];

for (const [name, good, bad, error] of cases) {
  test(name, async () => {
    const rule = (await import(`./rules/${name}.js`))[name];
    assert.deepEqual([rule(good), rule(bad)], [{ok: true}, {ok: false, error}]);
  });
}
