// The learner's files, as JupyterLite stores them.

export const COURSE = new URL("..", import.meta.url).href;
const NATIVE_KERNEL = { display_name: "Python 3", language: "python", name: "python3" };

const encode = (text) => new TextEncoder().encode(text);
const decode = (bytes) => new TextDecoder("utf-8", { fatal: true }).decode(bytes);

export function parsed(bytes) {
  try {
    return JSON.parse(decode(bytes));
  } catch {
    return null;
  }
}

export function toBytes({ format, content }) {
  if (format === "base64") return Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0));
  if (format === "text") return encode(content);
  if (content.cells) content = { ...content, metadata: { ...content.metadata, kernelspec: NATIVE_KERNEL } };
  return encode(`${JSON.stringify(content, null, 1)}\n`);
}

/** Every tick of two progress files, if both are sound. */
export function joined(...files) {
  const records = files.map((file) => parsed(toBytes(file)));
  if (!records.every((record) => record?.version === 1 && Array.isArray(record.done))) return null;
  const done = [...new Set(records.flatMap((record) => record.done))].sort();
  return { type: "file", format: "text", content: `${JSON.stringify({ ...records[0], ...records[1], done }, null, 1)}\n` };
}

/** The file with its content, or null. */
export const look = (contents, path, format) => contents.get(path, { content: true, format }).catch(() => null);

/** What was written in a file: each cell's source by its id, or else all of its text. */
export function writing(content) {
  if (!content?.cells) return new Map([["", typeof content === "string" ? content.replace(/\r\n?/g, "\n") : JSON.stringify(content)]]);
  return new Map(content.cells.map((cell, index) => [cell.id ?? index, [cell.source].flat().join("")]));
}

/** The names for a second copy of a file: notes-kept-1.txt, notes-kept-2.txt and so on. */
export function* spareNames(path) {
  for (let n = 1; ; n++) yield path.replace(/(?<stem>[^/])(?<suffix>\.[^./]*)?$/, `$<stem>-kept-${n}$<suffix>`);
}
