import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { LogBuffer } from './log-buffer.js';
import type { Row, Span } from './rows.js';
import { ROW_PX, Scroller } from './scroller.js';

const SPARE_ROWS = 30;
const MIN_COLUMNS = 20;
const MIN_DIGITS = 3;
const RULER = '0'.repeat(50);

function keyDistance(key: string, viewPx: number): number | undefined {
  const page = viewPx - ROW_PX;
  const far = Number.MAX_SAFE_INTEGER;
  return { ArrowDown: ROW_PX, ArrowUp: -ROW_PX, PageDown: page, PageUp: -page, End: far, Home: -far }[key];
}

function renderSpan({ text, colour, background, decorations }: Span): ComponentChildren {
  if (!colour && !background && decorations.length === 0) return text;
  const classes = [...decorations, colour && 'colour', background && 'background'].filter(Boolean);
  const style = { '--colour': colour && `rgb(${colour})`, '--background': background && `rgb(${background})` };
  return (
    <span class={classes.map((name) => `ansi-${name}`).join(' ')} style={style}>
      {text}
    </span>
  );
}

function LogRow({ row, found }: { row: Row; found: boolean }): VNode {
  return useMemo(
    () => (
      <div class={`log-row${row.system ? ' system' : ''}${found ? ' found' : ''}`} data-line={row.line ?? ''}>
        {row.spans.map(renderSpan)}
      </div>
    ),
    [row, found],
  );
}

interface TerminalProps {
  buffer: LogBuffer;
  /** No more text will come. */
  isWhole: boolean;
  /** Shown while there is no text. */
  placeholder: string;
  /** Goes in the tool bar. */
  children: ComponentChildren;
}

/** Draws only the rows that are in view. */
export function Terminal({ buffer, isWhole, placeholder, children }: TerminalProps): VNode {
  const view = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const ruler = useRef<HTMLDivElement>(null);
  const [scrolling, setScrolling] = useState<{ buffer: LogBuffer; scroller: Scroller }>();
  const scroller = scrolling?.scroller;
  const [, setFrame] = useState(0);
  const [search, setSearch] = useState<{ text: string; row?: number | null }>({ text: '' });
  const searched = useRef({ buffer, bookmark: 0 });
  const redraw = (): void => setFrame((frame) => frame + 1);

  useLayoutEffect(() => {
    const created = new Scroller(view.current as HTMLElement, content.current as HTMLElement);
    const rewrap = (): void => {
      const line = ruler.current as HTMLElement;
      const { width } = (line.firstElementChild as HTMLElement).getBoundingClientRect();
      buffer.wrapAt(Math.max(MIN_COLUMNS, Math.floor((line.clientWidth * RULER.length) / width) || 0));
      setFrame((frame) => frame + 1);
    };
    const resizes = new ResizeObserver(rewrap);
    resizes.observe(view.current as HTMLElement);
    resizes.observe(ruler.current as HTMLElement);
    rewrap();
    setScrolling({ buffer, scroller: created });
    return () => resizes.disconnect();
  }, [buffer]);

  const total = buffer.rowCount;
  scroller?.setRows(total);
  const first = Math.max(0, Math.floor((scroller?.position ?? 0) / ROW_PX) - SPARE_ROWS);
  const rows = buffer.rows(first, first + Math.ceil((scroller?.viewPx ?? 0) / ROW_PX) + 2 * SPARE_ROWS);

  const moveTo = (position: number): void => {
    scroller?.moveTo(position);
    redraw();
  };
  const moveInstead = (event: Event, pixels: number | undefined): void => {
    if (pixels === undefined) return;
    event.preventDefault();
    scroller?.moveBy(pixels);
    redraw();
  };
  const showMatch = (row: number): void => {
    setSearch({ ...search, row });
    moveTo(row * ROW_PX - (scroller?.viewPx ?? 0) / 2);
    if (scroller) scroller.following = false;
  };
  const findNext = (event: KeyboardEvent): void => {
    if (event.key !== 'Enter' || !search.text) return;
    const row = buffer.find(search.text, search.row ?? -1, event.shiftKey ? -1 : 1);
    searched.current = { buffer, bookmark: buffer.bookmark };
    if (row === null) setSearch({ ...search, row });
    else showMatch(row);
  };
  // A search that has found nothing goes on in the text that arrives.
  useLayoutEffect(() => {
    // A new buffer's scroller comes one drawing later, and would jump from the match to the end.
    if (search.row !== null || scrolling?.buffer !== buffer) return;
    const row = buffer.findSince(search.text, searched.current.buffer === buffer ? searched.current.bookmark : 0);
    searched.current = { buffer, bookmark: buffer.bookmark };
    if (row !== null) showMatch(row);
  });
  const notFound = isWhole ? 'Not found' : 'Still looking…';

  return (
    <div class="terminal">
      <div class="terminal-bar">
        <input
          type="search"
          aria-label="Find in the log"
          placeholder="Find, then Enter"
          value={search.text}
          onInput={(event) => setSearch({ text: event.currentTarget.value })}
          onKeyDown={findNext}
        />
        <output>{search.row === null ? notFound : ''}</output>
        {children}
        <button type="button" onClick={() => moveTo(0)}>
          Top
        </button>
        <button type="button" aria-pressed={scroller?.following} onClick={() => moveTo(total * ROW_PX)}>
          End
        </button>
      </div>
      <section
        ref={view}
        class="log"
        aria-label="Log"
        style={{ '--digits': Math.max(MIN_DIGITS, String(buffer.lastLine).length) }}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard
        tabIndex={0}
        onScroll={redraw}
        onKeyDown={(event) => moveInstead(event, keyDistance(event.key, scroller?.viewPx ?? 0))}
        onWheel={(event) => moveInstead(event, scroller?.scaled && !event.ctrlKey ? event.deltaY : undefined)}
      >
        <div ref={ruler} class="log-ruler" aria-hidden="true">
          <span>{RULER}</span>
        </div>
        <div ref={content} class="log-content">
          <div style={{ marginTop: `${scroller?.offsetOf(first) ?? 0}px` }}>
            {rows.map((row, index) => (
              <LogRow key={first + index} row={row} found={first + index === search.row} />
            ))}
          </div>
        </div>
        {total === 0 && <p class="log-placeholder">{placeholder}</p>}
      </section>
    </div>
  );
}
