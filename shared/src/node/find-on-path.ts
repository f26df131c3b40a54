import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** A relative or an empty entry is passed over, since it means another folder wherever a program is started. */
export const foldersOn = (path = ''): string[] => path.split(delimiter).filter(isAbsolute);

export function findOnPath(program: string, path: string | undefined = process.env.PATH): string | undefined {
  return foldersOn(path)
    .map((folder) => join(folder, program))
    .find(isProgram);
}
