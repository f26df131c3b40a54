// What decides how the work is judged, and what an ordinary task has no reason to edit.
import type { TrackedFolder } from './tracked-folder.js';

const CI_SETTINGS = `
  .github/workflows .github/actions .gitlab-ci.yml .circleci .buildkite .travis.yml .drone.yml .woodpecker .woodpecker.yml
  .forgejo/workflows .gitea/workflows Jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml appveyor.yml .appveyor.yml
`
  .trim()
  .split(/\s+/);

const TEST_SETTINGS = [
  /^(?:jest|vitest|playwright|cypress|ava)\.config\.\w+$/,
  /^(?:vitest\.workspace|karma\.conf|\.mocharc)\.\w+$/,
  /^(?:\.taprc|pytest\.ini|pytest\.toml|tox\.ini|noxfile\.py|\.rspec|\.config\/nextest\.toml)$/,
];

/** Only paths that exist, since any other would give each task a warning. */
export function protectedPaths(root: TrackedFolder, projects: TrackedFolder[]): string[] {
  const ci = CI_SETTINGS.filter((path) => root.has(path) || root.folder(path).files.length > 0);
  const tests = [root, ...projects].flatMap((folder) =>
    folder.files.filter((file) => TEST_SETTINGS.some((name) => name.test(file))).map((file) => folder.pathOf(file)),
  );
  // A glob that begins with `!` is an exception.
  return [...ci, ...new Set(tests)].map((path) => path.replace(/^!/, './!'));
}
