// Download all of the learner's work as a zip, and restore one. classroom/carrying_over.py does the same on a computer.

import { say } from "./bar.js";
import { COURSE, joined, look, parsed, spareNames, toBytes, writing } from "./files.js";

const MOST_BYTES = 500e6;
const MOST_FILES = 20_000;
const RECORD = ".micrograd-lesson.json";
const CLUTTER = /(^|\/)(__MACOSX|__pycache__|\.[^/]*)(\/|$)/;

const zipping = () => import(new URL("fflate.js", import.meta.url).href);
const same = (a, b) => a.length === b.length && a.every((byte, index) => byte === b[index]);

/** Only what the learner has saved is in here. The rest comes from the site. */
const storage = (app) => app.serviceManager.contents._defaultDrive.storage;

function toFile(path, bytes) {
  const notebook = path.endsWith(".ipynb") && parsed(bytes);
  if (notebook?.cells) return { type: "notebook", format: "json", content: notebook };
  return { type: "file", format: "base64", content: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}

export async function download(app, documents) {
  await documents.flush().catch(() => {}); // with the storage full, a download matters all the more
  const files = {};
  await (await storage(app)).iterate((file, path) => {
    if (file.type !== "directory" && !CLUTTER.test(path)) files[path] = [toBytes(file), { mtime: file.last_modified }];
  });
  if (!Object.keys(files).length) throw new Error("You have not changed or run anything yet.");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([(await zipping()).zipSync(files)], { type: "application/zip" }));
  link.download = `micrograd-work-${new Date().toLocaleDateString("sv")}.zip`; // Sweden writes 2026-12-31
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** The zip's files by their place in the course, less those that a local course's record shows to be untouched. */
async function workIn(zip) {
  const { unzipSync } = await zipping();
  const tooLarge = new Error(`The limit is ${MOST_BYTES / 1e6} MB and ${MOST_FILES} files. Zip only the notebooks folder.`);
  if (zip.size > MOST_BYTES) throw tooLarge;
  let [size, count] = [0, 0];
  function filter(entry) {
    if ((size += entry.originalSize) > MOST_BYTES || ++count > MOST_FILES) throw tooLarge;
    return !/[/\\]$/.test(entry.name);
  }
  let files;
  try {
    files = Object.entries(unzipSync(new Uint8Array(await zip.arrayBuffer()), { filter }));
  } catch (error) {
    throw error === tooLarge ? error : new Error(`${zip.name} is not a zip, or is damaged. Choose the file that “Download my work” gave you.`);
  }
  files = files.map(([name, bytes]) => [name.replaceAll("\\", "/"), bytes]);
  const tops = files.flatMap(([name]) => (CLUTTER.test(name) ? [] : (name.match(/^((?:[^/]+\/)*?)notebooks\//)?.[1] ?? [])));
  const top = tops.sort((a, b) => a.length - b.length)[0] ?? "";
  const course = new Map(files.filter(([name]) => name.startsWith(top)).map(([name, bytes]) => [name.slice(top.length), bytes]));
  const record = parsed(course.get(RECORD))?.files ?? {};
  const work = [];
  for (const [path, bytes] of course) {
    if (CLUTTER.test(path) || path.split("/").includes("")) continue;
    const digest = [...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))].map((byte) => byte.toString(16).padStart(2, "0"));
    if (digest.join("") !== record[path]) work.push([path, bytes]);
  }
  if (!tops.length && !work.some(([path]) => path.endsWith(".ipynb"))) throw new Error(`${zip.name} holds no notebooks folder, and no notebook.`);
  return work;
}

const sameWriting = (a, b) => JSON.stringify([...writing(a).values()]) === JSON.stringify([...writing(b).values()]);
const alike = (file, other) => (file.content?.cells ? sameWriting(file.content, other.content) : same(toBytes(file), toBytes(other)));

/** A lesson that has only been run has no work in it. */
async function isAsPublished(path, file) {
  const published = file.content?.cells && (await fetch(`${COURSE}files/${path}`).catch(() => null));
  return published?.ok && sameWriting(file.content, await published.json().catch(() => null));
}

/** Returns where the file now is. */
async function put(app, path, file) {
  const { contents } = app.serviceManager;
  const parts = path.split("/");
  for (let depth = 1; depth < parts.length; depth++) {
    const folder = parts.slice(0, depth).join("/");
    await contents.get(folder).catch(() => contents.save(folder, { type: "directory", format: "json" }));
  }
  const present = (await (await storage(app)).getItem(path)) && (await look(contents, path));
  if (present && !(await isAsPublished(path, present))) {
    const both = path.endsWith("/progress.json") && joined(file, present);
    if (both) file = both;
    else if (alike(file, present) || (await isAsPublished(path, file))) return path;
    else {
      for (path of spareNames(path)) {
        const spare = await look(contents, path);
        if (!spare) break;
        if (alike(file, spare)) return path;
      }
    }
  }
  await contents.save(path, file);
  return path;
}

export async function restore(app, documents, zip) {
  const work = await workIn(zip);
  await documents.flush();
  const [beside, refused] = [[], []];
  for (const [path, bytes] of work) {
    try {
      const place = await navigator.locks.request(COURSE + path, () => put(app, path, toFile(path, bytes)));
      if (place === path) await documents.reload(path);
      else beside.push(place);
    } catch (error) {
      refused.push(`${path} could not be restored: ${error.message}`);
    }
  }
  const lines = [`Files restored: ${work.length - refused.length}.`, ...refused];
  if (beside.length) lines.push("You had other work under the same name, so these were put beside it:", ...beside);
  say(lines.join("\n"));
  await app.commands.execute("filebrowser:refresh");
}
