import assert from 'node:assert/strict';
import test from 'node:test';

import {clamp} from './clamp.js';

test('clamp', () => assert.deepEqual([-5, 1, 2, 3, 9].map(value => clamp(value, 1, 3)), [1, 1, 2, 3, 3]));
