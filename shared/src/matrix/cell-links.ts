// A link to a task with a matrix becomes links to its cells.

import { tooManyDependencies } from '../batch-plan.js';
import { LINK_FIELDS, type LinkField, linksIn } from '../chains.js';
import { LIMITS } from '../limits.js';
import type { FieldError } from '../problem.js';
import type { TaskInput } from '../task-spec.js';
import type { Cell } from './grid.js';
import { NO_VALUES, type Values } from './task-template.js';

/** The names of the cells that agree with `values` on every key that both have. */
function namesMatching(cells: readonly Cell[], values: Values): string[] {
  const shared = [...values].filter(([key]) => cells[0]?.values.has(key));
  const matching = cells.filter((cell) => shared.every(([key, value]) => cell.values.get(key) === value));
  return matching.map(({ task }) => task.name as string);
}

function whyNot(field: LinkField, link: string, names: readonly string[]): string | undefined {
  const matrix = `the matrix ${JSON.stringify(link)}`;
  if (names.length === 0) return `no cell of ${matrix} has the values of this one`;
  const most = { follow_up_of: 1, starts_from: LIMITS.startsFrom, depends_on: LIMITS.dependencies }[field];
  if (names.length <= most) return undefined;
  const advice = `give this task the same matrix, or name a cell, such as ${JSON.stringify(names[0])}`;
  return `takes ${most === 1 ? 'one task' : `${most} tasks at most`}, and ${matrix} gives it ${names.length}; ${advice}`;
}

export class CellLinks {
  private edges = 0;

  /** `matrices` are by the normalized name of their task. Null stands for a name that several tasks have. */
  constructor(private readonly matrices: ReadonlyMap<string, readonly Cell[] | null>) {}

  /** `depends_on` takes all cells. Work is taken only from those that agree with `values`. Throws a `Refusal`. */
  resolve({ task, values }: Cell): TaskInput | FieldError[] {
    const resolved = { ...task };
    for (const path of LINK_FIELDS) {
      if (task[path] === undefined) continue;
      const all: string[][] = [];
      for (const link of new Set(linksIn(task, path))) {
        const cells = this.matrices.get(link.normalize());
        if (cells === null) return [{ path, message: `several tasks are named ${JSON.stringify(link)}` }];
        const names = cells ? namesMatching(cells, path === 'depends_on' ? NO_VALUES : values) : [link];
        const message = whyNot(path, link, names);
        if (message) return [{ path, message }];
        this.edges += names.length;
        if (this.edges > LIMITS.batchDependencies) throw tooManyDependencies();
        all.push(names);
      }
      const links = all.flat();
      if (path === 'starts_from' && links.length > LIMITS.startsFrom)
        return [{ path, message: `is past the limit of ${LIMITS.startsFrom} items, with the cells that it names` }];
      if (path === 'follow_up_of') resolved[path] = links[0];
      else resolved[path] = links;
    }
    return resolved;
  }
}
