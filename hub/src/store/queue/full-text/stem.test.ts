import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import Sqlite from '../../db/sqlite/driver.js';
import { stem } from './stem.js';

it("agrees with SQLite's own Porter stemmer on the words of the manual", () => {
  const pages = readdirSync('docs').filter((name) => name.endsWith('.md'));
  const manual = pages.map((name) => readFileSync(`docs/${name}`, 'utf8')).join(' ');
  const words = [...new Set(manual.toLowerCase().match(/\b[a-z]{4,40}\b/g))];
  const database = new Sqlite(':memory:');
  database.exec(`CREATE VIRTUAL TABLE texts USING fts5(text, tokenize = porter);
    CREATE VIRTUAL TABLE stems USING fts5vocab(texts, instance)`);
  database.prepare('INSERT INTO texts VALUES (?)').run(words.join(' '));
  const expected = database.prepare('SELECT term FROM stems ORDER BY offset').pluck().all();
  database.close();
  expect(words.length).toBeGreaterThan(1_000);
  expect(words.map(stem)).toEqual(expected);
});
