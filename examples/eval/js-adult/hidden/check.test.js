import assert from 'node:assert/strict';
import test from 'node:test';

import {isAdult} from './age.js';

test('18 is adult', () => assert.deepEqual([0, 17, 17.5, 18, 19].map(isAdult), [false, false, false, true, true]));
