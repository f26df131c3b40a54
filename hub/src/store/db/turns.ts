/** Runs jobs one after another, in the order given. */
export class Turns {
  private last: Promise<unknown> | undefined;

  take<T>(job: () => T | Promise<T>): Promise<T> {
    const result = (this.last ?? Promise.resolve()).then(job);
    const leave = (): void => {
      if (this.last === done) this.last = undefined;
    };
    const done: Promise<void> = result.then(leave, leave);
    this.last = done;
    return result;
  }
}
