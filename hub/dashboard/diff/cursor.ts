// The cursor in a diff is the browser's focus, so that it scrolls into view and a screen reader follows it.
const FILES = '.diff summary, .diff > .more';
const LINES = '.diff summary, .diff .diff-line[tabindex], .diff .more';

function nextStop(stops: HTMLElement[], from: Element | null, step: 1 | -1): HTMLElement | undefined {
  if (!from?.closest('.diff')) return stops.find((stop) => stop.getBoundingClientRect().top >= 0) ?? stops.at(-1);
  const lies = (stop: HTMLElement, side: number): boolean => (from.compareDocumentPosition(stop) & side) !== 0;
  if (step === 1) return stops.find((stop) => lies(stop, Node.DOCUMENT_POSITION_FOLLOWING));
  return stops.findLast((stop) => lies(stop, Node.DOCUMENT_POSITION_PRECEDING) && !stop.matches('.more'));
}

/** From outside the diff it goes to the first place in view. Past the last that is rendered, it has more rendered. */
export function moveCursor(unit: 'line' | 'file', step: 1 | -1): void {
  const from = document.activeElement;
  const find = (): HTMLElement | undefined =>
    nextStop([...document.querySelectorAll<HTMLElement>(unit === 'line' ? LINES : FILES)], from, step);
  const goTo = (stop: HTMLElement | undefined): void => {
    stop?.focus({ preventScroll: true });
    stop?.scrollIntoView({ block: unit === 'line' ? 'nearest' : 'start' });
  };
  const stop = find();
  if (stop?.matches('.more')) {
    stop.click();
    requestAnimationFrame(() => goTo(find()));
  } else goTo(stop);
}
