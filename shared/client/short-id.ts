/** The end of an id, since ids made close together begin alike. */
export function shortId(id: string): string {
  return id.slice(-8);
}
