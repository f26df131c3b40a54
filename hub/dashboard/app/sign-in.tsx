import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Notice } from '../controls/layout.js';
import { Brand } from './top-bar.js';

export function SignIn({ problem, onToken }: { problem?: string; onToken(token: string): void }): VNode {
  const [token, setToken] = useState('');
  useEffect(() => {
    document.title = 'Sign in · Muster';
  }, []);
  const submit = (event: Event): void => {
    event.preventDefault();
    onToken(token.trim());
  };
  return (
    <main class="sign-in">
      <Brand />
      <form class="panel form stack" onSubmit={submit}>
        <h1>Sign in</h1>
        {problem && (
          <div role="alert">
            <Notice state="critical" title={problem} />
          </div>
        )}
        <label class="field">
          Token
          <input
            type="password"
            autocomplete="current-password"
            required
            value={token}
            onInput={(event) => setToken(event.currentTarget.value)}
          />
        </label>
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="muted">
          The first token is in the file <code>admin-token</code> in the hub's data folder. Make others with{' '}
          <code>muster token create</code>. This browser keeps yours until you sign out.
        </p>
      </form>
    </main>
  );
}
