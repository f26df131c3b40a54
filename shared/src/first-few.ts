/** Such as `a, b, c and 2 more`. Give `total` where `names` holds only the first of them. */
export function firstFew(names: readonly string[], most: number, separator = ', ', total = names.length): string {
  return names.slice(0, most).join(separator) + (total > most ? ` and ${total - most} more` : '');
}
