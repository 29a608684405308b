// Run cells in the browser edition's kernel, with Node in the place of the page. For run_in_pyodide.py.
// Reads {runtime, data, cells} from standard input, and writes a line of JSON for each cell.

import { resolveObjectURL } from "node:buffer";
import { readFileSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";

const job = JSON.parse(readFileSync(0, "utf8"));

globalThis.XMLHttpRequest = class {
  open(_method, address) {
    this.address = address;
  }
  send() {
    const isBlob = this.address.startsWith("blob:");
    if (isBlob && !resolveObjectURL(this.address)) throw new Error("revoked");
    this.response = new Uint8Array(isBlob ? 0 : readFileSync(new URL(this.address))).buffer;
    this.status = 200;
  }
};

// A cell can press the stop button, with `js.pressStop()`.
globalThis.BroadcastChannel = class {
  postMessage({ address }) {
    globalThis.pressStop = () => URL.revokeObjectURL(address);
  }
};

// Python's clock counts processor time, so that a busy machine does not trip a check's time limit.
performance.now = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;

const { loadPyodide } = await import(`${job.runtime}/start.mjs`);
const pyodide = await loadPyodide({ stdout: console.error });
globalThis.courseData = `${job.data}/`;

const { kernel_instance: kernel, ipython_shell: shell, stdout_stream, stderr_stream } = pyodide.pyimport("pyodide_kernel");
const plain = (value) => JSON.parse(JSON.stringify(value.toJs?.() ?? value));
let outputs, messages;
const show = (data, metadata) => void outputs.push({ ...plain(data), metadata: plain(metadata ?? {}) });
const print = (name, text) => void outputs.push({ [name]: text });
stdout_stream.publish_stream_callback = stderr_stream.publish_stream_callback = print;
shell.display_pub.display_data_callback = show;
shell.displayhook.publish_execution_result = (_count, data, metadata) => show(data, metadata);
shell.send_comm = (_kind, content) => void messages.push(plain(content).data);
kernel._parent_header = pyodide.toPy({ header: { session: "node", msg_id: "node" } });

for (const source of job.cells) {
  [outputs, messages] = [[], []];
  const [start, startUsed] = [Date.now(), performance.now()];
  const { traceback = [] } = plain(await kernel.run(source));
  // The lesser of the two: the clock runs on a busy machine, and V8 compiles on other threads.
  const seconds = Math.min(Date.now() - start, performance.now() - startUsed) / 1000;
  const error = stripVTControlCharacters(traceback.join("\n"));
  const result = { source, outputs, messages, seconds, error, packages: Object.keys(pyodide.loadedPackages) };
  await new Promise((written) => process.stdout.write(`${JSON.stringify(result)}\n`, written));
}
