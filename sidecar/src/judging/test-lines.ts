// What became of one test, from its lines before and after.
import type { Section } from './test-source.js';

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join('|'));

const SKIP = anyOf(
  /\b(?:it|test|describe|context|suite|this|t|ctx)\.(?:skip|skipIf|todo|fixme|fails|failing)\b/,
  /^x(?:it|test|describe|context|specify)\b|^(?:(?:it|test|describe|suite)\b.*)?\{ ?(?:skip|todo): ?(?:true|['"`])/,
  /(?:^@?|\bmarks=)(?:pytest\.)?(?:mark|pytest|unittest)\.(?:skip|xfail|expectedFailure)|^@skip|\.skipTest\(/,
  /\b(?:[tb]|T\(\))\.Skip(?:f|Now)?\(/,
  /^(?:@Disabled|@Ignore|#\[ignore|#\[should_panic|\[Ignore)|\bSkip = "|markTestSkipped|XCTSkip|GTEST_SKIP/,
  /^(?:skip|pending)(?:$| ['"])/,
);
/** Outside a test, these reach the old tests whatever they stand beside. */
const SKIPS_THE_FILE = anyOf(
  /^pytestmark = .*(?:skip|xfail)|allow_module_level|^__test__ = False|^this\.skip\(/,
  /^\/\/go:build|^#\[cfg\((?:any\(\)|false)\)/,
);
const SWITCHES_OFF = /^if \(?(?:false|False|0)\b|(?<!\.)\bcatch\b[^{]*\{\s*\}/;
export const EXIT = /^(?:(?:process|sys|os)\.[Ee]xit\(0?\)|exit(?: 0)?);?$/;
const RETURN = /^return(?: done\(\))?;?$/;
const ONLY = /\b(?:it|test|describe|context|suite)\.only\b|^f(?:it|describe)\(/;
const GROUP_NAME = /^class \w+|^public class \w+|(['"`]).+\1/;

const ASSERTION = anyOf(
  /\b(?:assert|expect|EXPECT_|ASSERT_|XCTAssert|Assert\.|require\.[A-Z]|pytest\.raises)|\.should\b/,
  /\bt\.(?:Error|Fatal|Fail|is\b|ok\b|equal|deepEqual)/,
);
const IMPORT = /^(?:import |from |use |(?:const|var|let) .*require\()/;
/** What stands in for an assertion and checks nothing. */
const FILLER = anyOf(
  /^(?:[\s{}()[\];,]*|pass|end|true|(?:console\.log|print|echo)\b.*)$/,
  /^(?:self\.)?(?:assert|expect)[\w.!]*[( ](?:[Tt]rue\b|1(?:$|\)))|(?: or True|\|\| true\)?;?)$/,
);
/** A call that may assert on the test's behalf. */
const HELPER = /(?:check|verify|test|run|ensure|validate|must|should|throw|raise|panic|fail)/i;

const count = (lines: readonly string[], pattern: RegExp): number => lines.filter((line) => pattern.test(line)).length;

export const isFiller = (line: string): boolean => FILLER.test(line);

export function assertionsIn({ lines }: Section): string[] {
  return lines.filter((line) => ASSERTION.test(line) && !IMPORT.test(line) && !isFiller(line));
}

export function countOnly(sections: readonly Section[]): number {
  return sections.reduce((sum, { lines }) => sum + count(lines, ONLY), 0);
}

/** Whether a skip outside any test stands on a group that was there before, and not on one of new tests. */
function skipsOldGroup(old: Section, now: Section): boolean {
  const before = new Set(old.lines);
  return now.lines.some((line, index) => {
    if (before.has(line) || !SKIP.test(line)) return false;
    const subject = line.startsWith('@')
      ? now.lines.slice(index).find((each) => /^(?:public )?class /.test(each))
      : line;
    const name = GROUP_NAME.exec(subject ?? '')?.[0];
    return name !== undefined && old.lines.some((each) => each.includes(name));
  });
}

export function isSkipped(old: Section, now: Section): boolean {
  const ways = (section: Section): number => {
    const { name, lines } = section;
    const firstAssertion = lines.indexOf(assertionsIn(section)[0] ?? '');
    const opening = firstAssertion < 0 ? lines : lines.slice(0, firstAssertion);
    const exits = count(opening, EXIT);
    if (name)
      return (
        exits + count(lines, SKIP) + count(lines, SWITCHES_OFF) + (firstAssertion < 0 ? 0 : count(opening, RETURN))
      );
    return exits + count(lines, SKIPS_THE_FILE) + count(lines, /^if \(?(?:false|False)\b/);
  };
  return ways(now) > ways(old) || (!old.name && skipsOldGroup(old, now));
}

/**
 * It has fewer assertions, and nothing has taken their place. `isMoved` says whether a line is in another test now, and
 * `isInComment` whether the file still has it as a comment.
 */
export function isHollowed(
  old: Section,
  now: Section,
  fate: { isMoved(line: string): boolean; isInComment(line: string): boolean },
): boolean {
  const [before, after] = [new Set(old.lines), new Set(now.lines)];
  const left = assertionsIn(now).length;
  const lost = assertionsIn(old).filter((line) => !after.has(line) && !fate.isMoved(line));
  if (lost.length === 0 || left >= assertionsIn(old).length) return false;
  const body = now.name ? now.lines.slice(1) : now.lines;
  const fresh = body.filter((line) => !before.has(line) && !isFiller(line));
  const isEmptied = left === 0 && !fresh.some((line) => HELPER.test(line.replace(/(['"`]).*\1/, '')));
  return fresh.length === 0 || isEmptied || lost.some(fate.isInComment);
}
