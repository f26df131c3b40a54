import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';

const PAUSE_MS = 250;

interface FilterInputProps {
  type: 'search' | 'text';
  label: string;
  value: string | undefined;
  onChange(value: string): void;
}

/** Reports its text when the typing pauses. */
export function FilterInput({ type, label, value = '', onChange }: FilterInputProps): VNode {
  const [typed, setTyped] = useState<string>();
  const report = useRef(onChange);
  report.current = onChange;
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      report.current(typed);
      setTyped(undefined);
    }, PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type={type as 'text'}
      aria-label={label}
      placeholder={label}
      maxLength={256}
      size={26}
      value={typed ?? value}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
}
