import assert from 'node:assert/strict';
import test from 'node:test';

import {toQuery, withQuery} from './url.js';

test('keys and values are encoded', () => assert.equal(toQuery({'q': 'salt & pepper', 'a b': 'c=d'}), 'q=salt%20%26%20pepper&a%20b=c%3Dd'));
test('null and undefined are left out', () => assert.equal(toQuery({a: null, b: 1, c: undefined}), 'b=1'));
test('other falsy values stay', () => assert.equal(toQuery({a: 0, b: false, c: ''}), 'a=0&b=false&c='));
test('withQuery still works', () => assert.deepEqual([withQuery('/s', {a: 1}), withQuery('/s', {a: null})], ['/s?a=1', '/s']));
