// What a tool is, and what it stands on. A tool reaches a hub only through the REST client, so every rule is the hub's.
import type { z } from 'zod';
import type { Client, TaskInput } from '../client/index.js';

/** A folder of the caller's. A hub has none. */
export interface Workplace {
  /** Holds the place of `workspace.repo` until `complete`. */
  thisRepo: string;
  /** Fills in what the task takes from the repository there. The notes say what it leaves out or lacks. */
  complete(client: Client, task: TaskInput, withLocalChanges: boolean): Promise<{ task: TaskInput; notes: string[] }>;
}

export interface Backend {
  /** Runs `work` with a client that has the caller's token, and whose calls end with `signal`. */
  withClient<T>(signal: AbortSignal, work: (client: Client) => Promise<T>): Promise<T>;
  /** Ends the tools that only read, with its reason. Those that write are left to finish. */
  closing?: AbortSignal;
  workplace?: Workplace;
}

/** `text` is a task's or an agent's own. It comes last and in a block of its own, so it cannot pass for a fact. */
export interface Answer {
  facts: object;
  text?: string;
}

export interface Tool<Input = unknown> {
  name: string;
  description: string;
  effect: 'reads' | 'adds' | 'destroys';
  input: z.ZodType<Input>;
  run(input: Input, client: Client): Promise<Answer>;
}

/** Gives `run` the type of its input. */
export function tool<Input>(definition: Tool<Input>): Tool {
  return definition;
}

/** A call that the caller can make next, such as `get_log {"id":"…"}`. */
export function callText(name: string, input: object): string {
  return `${name} ${JSON.stringify(input)}`;
}
