import { spawnSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { stoppingAtFailure } from './stop-at-failure.js';

describe.each(['sh', 'bash'])('in %s', (shell) => {
  const run = (text) => {
    const { status, stdout } = spawnSync(shell, ['-c', text], { encoding: 'utf8' });
    return { status, stdout };
  };

  it.each([
    'false\necho on',
    'false && true\necho on',
    'true && false && true # a comment\n\necho on',
    'false &&\n  true\necho on',
    'false \\\n && true\necho on',
    '! true\necho on',
    '! grep -q . /etc/passwd && echo clean\necho on',
    'false && echo passed for app\necho on',
    'false && echo logged in\necho on',
    'false && echo nothing to do\necho on',
    'test -d / && false && echo ok\necho on',
    'test -f /none && test -d /\necho on',
    'for n in 1; do\n  false && true\ndone\necho on',
    'echo "it\'s" >/dev/null\nfalse && true\necho on',
  ])('stops %j', (text) => {
    expect(run(text).status).toBe(0);
    expect(run(stoppingAtFailure(text))).toEqual({ status: 1, stdout: '' });
  });

  it.each([
    'false; echo one line\n',
    'set +e\nfalse && true\necho $?',
    'false || true\necho on',
    'ls /none && exit 1\necho on',
    'ls /none && { echo bad; exit 1; }\necho on',
    'false && true || echo other\necho on',
    '[ -d /none ] && echo there\necho on',
    'if false && true\nthen echo yes\nelse echo no\nfi',
    'while false && true\ndo :\ndone\necho on',
    'case a in\na) true && echo a;;\nb) true && echo b\n;;\nesac',
    'cat <<END\na && b\nc\nEND',
    "echo 'a &&\nb && c\nd'",
    'true && {\n echo in\n}',
    'true && echo a |\n cat',
    'true && for n in 1 2\ndo echo $n\ndone',
    'true && case a in\na) echo a;;\nesac',
    'true && f()\n{ echo f; }\nf',
    'echo $((1 &&\n1))\necho on',
    'true && echo last\n# the end',
    '#!/bin/sh\ntrue && echo last\n',
  ])('leaves %j as it is', (text) => {
    expect(run(stoppingAtFailure(text))).toEqual(run(text));
  });
});
