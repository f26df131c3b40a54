import { expect, it, onTestFinished, vi } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { openSqlite } from '../store/db/sqlite/database.js';
import { TokenRecords } from '../store/token-records.js';
import { Tokens } from './tokens.js';

it('drops a token that another hub made in the middle of a load and then revoked', async () => {
  const database = openSqlite(':memory:', systemClock);
  onTestFinished(() => database.close());
  const records = Object.assign(new TokenRecords(database), { shared: true });
  const here = new Tokens(records, { admin: 'admin' }, systemClock);
  const other = new Tokens(new TokenRecords(database), { admin: 'admin' }, systemClock);
  await other.create({ name: 'lasting', role: 'read' });

  let brief = { id: '', token: '' };
  vi.spyOn(records, 'all').mockImplementationOnce(async () => {
    brief = await other.create({ name: 'brief', role: 'admin' });
    return new TokenRecords(database).all();
  });
  await here.catchUp();
  expect(here.identify(brief.token)).toMatchObject({ name: 'brief' });
  await other.revoke(brief.id);
  await here.catchUp();
  expect(here.identify(brief.token)).toBeUndefined();
});
