// Porter's stemming algorithm for English, with further rules for the regular forms that it keeps apart, such as add and
// added. The index holds its stems, so a change here needs a migration.

const rules = (text: string): [suffix: string, replacement: string][] =>
  text.split(/\s+/).map((rule) => {
    const [suffix = '', replacement = ''] = rule.split('>');
    return [suffix, replacement];
  });

// In each list, a suffix stands before those that it ends with.
const DOUBLE_SUFFIXES = rules(`ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e
  ousli>ous ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al iviti>ive biliti>ble
  logi>log`);
const DERIVED_SUFFIXES = rules('icate>ic ative alize>al iciti>ic ical>ic ful ness');
const LAST_SUFFIXES = rules('al ance ence er ic able ible ant ement ment ent sion>s tion>t ou ism ate iti ous ive ize');

/** `c` for each consonant and `v` for each vowel. A `y` after a consonant is a vowel. */
function shapeOf(word: string): string {
  let shape = '';
  for (const letter of word) shape += 'aeiou'.includes(letter) || (letter === 'y' && shape.endsWith('c')) ? 'v' : 'c';
  return shape;
}

/** Roughly, its syllables. */
const measure = (word: string): number => shapeOf(word).split('vc').length - 1;
const hasVowel = (word: string): boolean => shapeOf(word).includes('v');
/** As `hop`, which is what `hoping` leaves of `hope`. */
const isShort = (word: string): boolean => measure(word) === 1 && shapeOf(word).endsWith('cvc') && !/[wxy]$/.test(word);

function withoutPlural(word: string): string {
  return /(sses|ies)$|^(bu|ga|plu)ses$/.test(word) ? word.slice(0, -2) : word.replace(/(?<!s)s$/, '');
}

function withoutTense(word: string): string {
  if (word.endsWith('eed')) return word.slice(0, -1);
  const base = word.replace(/(ed|ing)$/, '');
  if (base === word || !hasVowel(base)) return word;
  if (/..([^aeioulsfz])\1$/.test(base)) return base.slice(0, -1);
  return /(at|bl|iz)$/.test(base) || isShort(base) ? `${base}e` : base;
}

function withoutSuffix(word: string, suffixes: ReturnType<typeof rules>, leastMeasure: number): string {
  const rule = suffixes.find(([suffix]) => word.endsWith(suffix));
  if (!rule) return word;
  const [suffix, replacement] = rule;
  const base = word.slice(0, -suffix.length);
  // The s or t before `ion` belongs to the stem.
  return measure(suffixes === LAST_SUFFIXES ? base + replacement : base) >= leastMeasure ? base + replacement : word;
}

function withPlainEnd(word: string): string {
  const base = word.slice(0, -1);
  const plain = word.endsWith('e') && measure(base) > 0 && !isShort(base) ? base : word;
  return plain.endsWith('ll') && measure(plain) > 1 ? plain.slice(0, -1) : plain;
}

/** Takes a word in lower case. One that is short, or has other letters than a to z, stays as it is. */
export function stem(word: string): string {
  if (!/^[a-z]{3,}$/.test(word)) return word;
  // Twice, since a verb may itself look like a past form: embed, succeed.
  let base = withoutTense(withoutTense(withoutPlural(word)));
  base = base.replace(/y$/, 'i').replace(/(?<=[iou])e$/, '');
  base = withoutSuffix(base, DOUBLE_SUFFIXES, 1);
  base = withoutSuffix(base, DERIVED_SUFFIXES, 1);
  base = withPlainEnd(withoutSuffix(base, LAST_SUFFIXES, 2));
  // `status` and `deploy` lost their last letter at the start, so what is left of `statuses` and `deployment` must too.
  return base.replace(/(?<=.[^s])s$/, '').replace(/y$/, 'i');
}
