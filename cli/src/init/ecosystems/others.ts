// The ecosystems that have one usual way to run their tests.
import type { TrackedFolder } from '../tracked-folder.js';
import type { Ecosystem, Recipe, Step } from './ecosystem.js';

/** A step that only fills the tool's own store, which a sandbox begins without. It has a cache if all of `key` is there. */
function download(folder: TrackedFolder, run: string, paths: string[], key: string[]): Step {
  return key.every((name) => folder.has(name)) ? { run, cache: { paths, key } } : run;
}

export const go: Ecosystem = {
  name: 'Go',
  manifest: /^go\.mod$/,
  async recipe(folder: TrackedFolder): Promise<Recipe | undefined> {
    if (!folder.hasMatch(/\.go$/)) return undefined;
    // `go test` also compiles the packages that have no tests, and runs the surest checks of `go vet`.
    return {
      tool: 'go',
      setup: folder.has('vendor/modules.txt')
        ? []
        : [download(folder, 'go mod download', ['~/go/pkg'], ['go.sum', 'go.mod'])],
      verify: ['go test ./...'],
    };
  },
};

export const rust: Ecosystem = {
  name: 'Rust',
  manifest: /^Cargo\.toml$/,
  async recipe(folder: TrackedFolder): Promise<Recipe> {
    const isWorkspace = /^\s*\[workspace[\].]/m.test(await folder.text('Cargo.toml'));
    const verify = [isWorkspace ? 'cargo test --workspace' : 'cargo test'];
    const setup = [download(folder, 'cargo fetch', ['~/.cargo/registry', '~/.cargo/git'], ['Cargo.lock'])];
    return { tool: 'cargo', setup, verify, coversSubfolders: isWorkspace, output: 'target' };
  },
};

function jvmRecipe(folder: TrackedFolder, program: string, wrapper: string, args: string): Recipe {
  const recipe = { setup: [], coversSubfolders: true };
  if (!folder.has(wrapper)) return { ...recipe, tool: program, verify: [`${program} ${args}`] };
  // A wrapper that was committed on Windows has no run bit.
  const start = folder.is('executable', wrapper) ? `./${wrapper}` : `sh ${wrapper}`;
  return { ...recipe, tool: 'java', verify: [`${start} ${args}`] };
}

export const maven: Ecosystem = {
  name: 'Maven',
  manifest: /^pom\.xml$/,
  recipe: async (folder) => ({ ...jvmRecipe(folder, 'mvn', 'mvnw', '--batch-mode test'), output: 'target' }),
};

export const gradle: Ecosystem = {
  name: 'Gradle',
  manifest: /^(?:build|settings)\.gradle(?:\.kts)?$/,
  recipe: async (folder) => ({ ...jvmRecipe(folder, 'gradle', 'gradlew', '--no-daemon test'), output: '.gradle' }),
};

function rubyTests(folder: TrackedFolder): string[] {
  if (folder.hasMatch(/^spec\/.*_spec\.rb$/)) return ['bundle exec rspec'];
  if (!folder.hasMatch(/^test\/.*\.rb$/)) return [];
  if (folder.has('bin/rails')) return ['bundle exec rails test'];
  return folder.has('Rakefile') ? ['bundle exec rake test'] : [];
}

export const ruby: Ecosystem = {
  name: 'Ruby',
  manifest: /^Gemfile$/,
  async recipe(folder: TrackedFolder): Promise<Recipe | undefined> {
    const verify = rubyTests(folder);
    // With no tests, a Gemfile is most often there for a website or a release tool.
    return verify.length > 0 ? { tool: 'bundle', setup: ['bundle install'], verify } : undefined;
  },
};

export const make: Ecosystem = {
  name: 'Make',
  manifest: /^(?:GNUm|m|M)akefile$/,
  isLastResort: true,
  async recipe(folder: TrackedFolder): Promise<Recipe | undefined> {
    const text = await folder.text(['GNUmakefile', 'makefile'].find((name) => folder.has(name)) ?? 'Makefile');
    const targets = [...text.matchAll(/^(\w[\w ./-]*)::?(?![:=])/gm)].flatMap(([, names = '']) => names.split(' '));
    const target = ['test', 'check', 'tests'].find((name) => targets.includes(name));
    return target ? { tool: 'make', setup: [], verify: [`make ${target}`], coversSubfolders: true } : undefined;
  },
};
