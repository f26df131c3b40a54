import { commandText } from './shell.js';
import type { Command, SetupStep, StepCache } from './task-spec.js';

export interface FullStep {
  run: Command;
  cache?: StepCache;
}

export function isPlainStep(step: SetupStep): step is Command {
  return typeof step === 'string' || Array.isArray(step);
}

export function fullStep(step: SetupStep): FullStep {
  return isPlainStep(step) ? { run: step } : step;
}

/** A step as a person would read it. */
export function stepText(step: SetupStep): string {
  const { run, cache } = fullStep(step);
  return commandText(run) + (cache ? ` (caches ${cache.paths.join(', ')})` : '');
}

/** Whether text that was typed for a step is `{run, cache}`, and not a command that begins with the shell's brace. */
export function spellsStep(text: string): boolean {
  return /^\s*\{\s*(["']?)(?:run|cache)\1\s*:/.test(text);
}
