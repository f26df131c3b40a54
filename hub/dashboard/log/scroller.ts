export const ROW_PX = 18;
/** Firefox lays out nothing taller than about 17 million pixels, and Chromium twice that. */
const MAX_CONTENT_PX = 10_000_000;

/**
 * Scrolls more rows than an element can be tall for. Up to that height it is the browser's own scrolling; past it the
 * scroll bar is scaled, and `moveBy` keeps the wheel and the keys exact.
 */
export class Scroller {
  /** The distance from the first row to the top of the view, as if every row were there. */
  position = 0;
  /** It stays at the end as rows are added. */
  following = true;
  private rows = 0;
  private knownScrollTop = 0;

  constructor(
    private readonly view: HTMLElement,
    private readonly content: HTMLElement,
  ) {}

  get scaled(): boolean {
    return this.rows * ROW_PX > MAX_CONTENT_PX;
  }

  get viewPx(): number {
    return this.view.clientHeight;
  }

  setRows(rows: number): void {
    this.readScrollBar();
    this.rows = rows;
    this.content.style.height = `${Math.min(rows * ROW_PX, MAX_CONTENT_PX)}px`;
    if (this.following) this.moveTo(this.end);
    else if (this.scaled || this.position > this.end) this.moveTo(this.position);
  }

  moveTo(position: number): void {
    this.setPosition(position);
    this.view.scrollTop = this.position / this.scale;
    this.knownScrollTop = this.view.scrollTop;
  }

  moveBy(pixels: number): void {
    this.moveTo(this.position + pixels);
  }

  readScrollBar(): void {
    if (this.view.scrollTop === this.knownScrollTop) return;
    this.knownScrollTop = this.view.scrollTop;
    this.setPosition(this.knownScrollTop * this.scale);
  }

  /** Where in the content `row` must be drawn to appear at its place in the view. */
  offsetOf(row: number): number {
    return row * ROW_PX + (this.scaled ? this.knownScrollTop - this.position : 0);
  }

  private get end(): number {
    return Math.max(0, this.rows * ROW_PX - this.viewPx);
  }

  private get scale(): number {
    return this.scaled ? this.end / (MAX_CONTENT_PX - this.viewPx) : 1;
  }

  private setPosition(position: number): void {
    this.position = Math.max(0, Math.min(position, this.end));
    this.following = this.end - this.position < ROW_PX / 2;
  }
}
