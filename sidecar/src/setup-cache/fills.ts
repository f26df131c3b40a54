/** `unsaved`: the step succeeded, but could not be saved, and would fare no better in another attempt. */
export type FillOutcome = 'saved' | 'unsaved' | 'failed';

/** The entries that an attempt is making now, so that others wait for one and do not all make it. */
export class Fills {
  private readonly running = new Map<string, Promise<FillOutcome>>();

  /** It never rejects. */
  of(key: string): Promise<FillOutcome> | undefined {
    return this.running.get(key);
  }

  /** Runs `fill`, as the one that others wait for unless there is one already. */
  async run(key: string, fill: () => Promise<FillOutcome>): Promise<void> {
    const filling = fill();
    if (!this.running.has(key)) {
      const outcome = filling.catch((): FillOutcome => 'failed').finally(() => this.running.delete(key));
      this.running.set(key, outcome);
    }
    await filling;
  }
}
