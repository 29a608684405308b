// The learner's files, as JupyterLite stores them.

export const COURSE = new URL("..", import.meta.url).href;

/** The file with its content, or null. */
export const look = (contents, path) => contents.get(path, { content: true }).catch(() => null);

/** What was written in a file: each cell's source by its id, or else all of its text. */
export function writing(content) {
  if (!content?.cells) return new Map([["", typeof content === "string" ? content : JSON.stringify(content)]]);
  return new Map(content.cells.map((cell, index) => [cell.id ?? index, [cell.source].flat().join("")]));
}

/** The names for a second copy of a file: notes-kept-1.txt, notes-kept-2.txt and so on. */
export function* spareNames(path) {
  for (let n = 1; ; n++) yield path.replace(/(?<stem>[^/])(?<suffix>\.[^./]*)?$/, `$<stem>-kept-${n}$<suffix>`);
}
