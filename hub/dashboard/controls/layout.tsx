import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { count } from './format.js';
import { Mark, type State, toneOf } from './status.js';

interface Titled {
  title: ComponentChildren;
  children?: ComponentChildren;
}

export function PageHead({ title, children }: Titled): VNode {
  return (
    <header class="page-head">
      <h1>{title}</h1>
      <div class="actions">{children}</div>
    </header>
  );
}

export function Panel({ title, aside, children }: Titled & { aside?: ComponentChildren }): VNode {
  return (
    <section class="panel">
      <header>
        <h2>{title}</h2>
        <div class="actions">{aside}</div>
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, children }: Titled): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Notice({ state, title, children }: Titled & { state: State }): VNode {
  return (
    <div class={`notice ${toneOf(state)}`}>
      <Mark state={state} />
      <div>
        <strong>{title}</strong>
        {children}
      </div>
    </div>
  );
}

/** Stands in for data that has not come. */
export function Pending({ error }: { error: string | undefined }): VNode {
  if (error === undefined) return <div class="empty loading">Loading…</div>;
  return (
    <Empty title="This could not be loaded">
      <p>{error}</p>
    </Empty>
  );
}

/** A fact without a value is left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  const present = Object.entries(facts).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {present.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

interface ListProps<Item> {
  items: readonly Item[];
  step: number;
  noun: string;
  children(shown: Item[]): ComponentChildren;
}

/** Renders a long list a step at a time. */
export function InSteps<Item>({ items, step, noun, children }: ListProps<Item>): VNode {
  const [limit, setLimit] = useState(step);
  const left = items.length - limit;
  return (
    <>
      {children(items.slice(0, limit))}
      {left > 0 && (
        <button type="button" class="more repeatable" onClick={() => setLimit(limit + step)}>
          Show more {noun} ({count(left)} left)
        </button>
      )}
    </>
  );
}
