import type { VNode } from 'preact';

interface SegmentsProps<Choice extends string> {
  label: string;
  choices: Record<Choice, string>;
  chosen: Choice;
  onChoose(choice: NoInfer<Choice>): void;
}

/** A choice of one among a few. */
export function Segments<Choice extends string>({ label, choices, chosen, onChoose }: SegmentsProps<Choice>): VNode {
  return (
    <fieldset class="segments" aria-label={label}>
      {(Object.keys(choices) as Choice[]).map((choice) => (
        <button key={choice} type="button" aria-pressed={choice === chosen} onClick={() => onChoose(choice)}>
          {choices[choice]}
        </button>
      ))}
    </fieldset>
  );
}
