// Starts Python and passes the page's requests to regstudio.interfaces.bridge, one at a time.
//
// From the page: {id, request, blobs, stop}
// To the page:   {kind: "loading", stage, loaded, total}   {kind: "ready", stage}
//                {kind: "progress", id, json}              {kind: "failed", message}
//                {kind: "reply", id, json, payload, heap}
import { ENVIRONMENT, Stages } from "./runtime.js";

const RUNTIME_URL = new URL("runtime/", import.meta.url).href;
const MOUNT_PATH = "/files";
const IDLE_MS = 250;
const BOOTSTRAP_CODE = `
from in_worker import preload_module, try_call
preload_module("regstudio.interfaces.bridge")
from regstudio.interfaces import bridge
`;

const downloads = new Map();
const requests = [];
let notifyRequest = () => {};
let index, pyodide, stages;

/** Downloads a Blob. Unlike a streamed fetch, this continues while Python blocks the thread. */
function downloadFile(file, onprogress) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { onprogress });
    request.open("GET", RUNTIME_URL + file);
    request.responseType = "blob";
    request.onloadend = () =>
      request.status === 200
        ? resolve(request.response)
        : reject(new Error(`${file} could not be downloaded`));
    request.send();
  });
}

/** Returns a promise of a Blob per file, and posts their combined progress to the page. */
function downloadFiles(stage, files) {
  const sum = (numbers) => numbers.reduce((a, b) => a + b);
  const total = sum(files.map(({ size }) => size));
  const loadedBytes = files.map(() => 0);
  return files.map(({ file }, i) => {
    function reportProgress({ loaded }) {
      loadedBytes[i] = loaded;
      postMessage({ kind: "loading", stage, loaded: sum(loadedBytes), total });
    }
    return downloadFile(file, reportProgress);
  });
}

const readBuffers = (blobs) => Promise.all(blobs.map(async (blob) => (await blob).arrayBuffer()));
const gunzip = (blob) => blob.stream().pipeThrough(new DecompressionStream("gzip"));

/** Downloads a stage's bundles once. A failed download is retried on the next call. */
function downloadStage(stage) {
  if (!downloads.has(stage)) {
    const bundles = readBuffers(downloadFiles(stage, index.stages[stage].bundles));
    bundles.catch(() => downloads.delete(stage));
    downloads.set(stage, bundles);
  }
  return downloads.get(stage);
}

async function startPython() {
  const scripts = Promise.all([import("./runtime/pyodide.js"), import("./runtime/pyodide.asm.js")]);
  index = await (await fetch(`${RUNTIME_URL}index.json`, { cache: "no-cache" })).json();
  const { "pyodide.asm.wasm": wasm, "python_stdlib.zip": stdlib } = index.interpreter;
  const files = downloadFiles("tables", [wasm, stdlib, ...index.stages.tables.bundles]);
  downloads.set("tables", readBuffers(files.slice(2)));
  const [[{ loadPyodide }, { default: createPyodideModule }], wasmBlob, stdlibBlob] =
    await Promise.all([scripts, files[0], files[1]]);

  // Pyodide can only fetch its interpreter, which the site stores compressed under another name.
  const nativeFetch = self.fetch;
  self.fetch = async (url) =>
    new Response(gunzip(String(url).endsWith(".wasm") ? wasmBlob : stdlibBlob), {
      headers: { "Content-Type": "application/wasm" },
    });
  pyodide = await loadPyodide({
    indexURL: RUNTIME_URL,
    lockFileContents: index.lock,
    packageBaseUrl: RUNTIME_URL,
    createPyodideModule,
    env: ENVIRONMENT,
  });
  self.fetch = nativeFetch;

  stages = new Stages(pyodide, index.stages, downloadStage);
  await stages.load("tables");
  // These download while pandas is being imported.
  for (const stage of ["scipy", "models"]) if (stage in index.stages) downloadStage(stage);
  await yieldToEventLoop();
  pyodide.runPython(BOOTSTRAP_CODE);
}

/** Calls a Python function. `neededStage` has to be loaded before the call can succeed. */
function callPython(name, ...args) {
  const target = pyodide.runPython(name);
  const call = pyodide.globals.get("try_call");
  const outcome = call(target, ...args);
  const [module, result] = outcome.toJs();
  for (const proxy of [target, call, outcome]) proxy.destroy();
  const neededStage = module && stages.findUnloadedStage(module);
  if (module && !neededStage) throw new Error(`The module ${module} is not part of this site`);
  return { neededStage, result };
}

/** Returns whether the page has revoked `url` to request a stop. It works while Python is busy. */
function isRevoked(url) {
  try {
    const request = new XMLHttpRequest();
    request.open("GET", url, false);
    request.send();
    return request.status !== 200;
  } catch {
    return true;
  }
}

async function handleRequest({ id, request, blobs, stop }) {
  // Mounted, not copied: Python reads only what it needs, even of a file too large for memory.
  const { FS } = pyodide;
  const files = Object.entries(blobs ?? {}).map(([name, data]) => ({ name, data }));
  FS.mkdirTree(MOUNT_PATH);
  FS.mount(FS.filesystems.WORKERFS, { blobs: files }, MOUNT_PATH);
  const emit = (json) => postMessage({ kind: "progress", id, json });
  const isStopRequested = () => Boolean(stop) && isRevoked(stop);
  const args = [request, emit, isStopRequested];
  let outcome;
  while ((outcome = callPython("bridge.handle_request", ...args)).neededStage) {
    await stages.load(outcome.neededStage);
  }
  FS.unmount(MOUNT_PATH);
  const [json, payload = null] = outcome.result;
  const heap = pyodide._module.HEAPU8.length;
  postMessage({ kind: "reply", id, json, payload, heap }, payload ? [payload.buffer] : []);
}

/** Lets queued messages be delivered. A timer would be throttled in a background tab. */
function yieldToEventLoop() {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

const waitForRequest = () => new Promise((resolve) => (notifyRequest = resolve));

async function handleQueuedRequests() {
  await yieldToEventLoop();
  while (requests.length) await handleRequest(requests.shift());
}

/** Handles requests until none comes for IDLE_MS, so that no follow-up waits behind an import. */
async function handleRequestsUntilIdle() {
  await yieldToEventLoop();
  while (requests.length) {
    await handleQueuedRequests();
    await Promise.race([waitForRequest(), new Promise((resolve) => setTimeout(resolve, IDLE_MS))]);
  }
}

/** Imports the models' dependencies. Requests take priority, also while a stage downloads. */
async function preloadModules() {
  for (const module of pyodide.runPython("' '.join(bridge.PRELOAD_MODULES)").match(/\S+/g) ?? []) {
    for (;;) {
      await handleRequestsUntilIdle();
      const { neededStage } = callPython("preload_module", module);
      if (!neededStage) break;
      const stageNames = [index.stages[neededStage].needs, neededStage];
      const download = Promise.all(stageNames.map(downloadStage));
      if (await Promise.race([download, waitForRequest()])) await stages.load(neededStage);
    }
  }
}

async function runWorker() {
  await startPython();
  postMessage({ kind: "ready", stage: "tables" });
  await preloadModules();
  postMessage({ kind: "ready", stage: "models" });
  for (;;) {
    await handleQueuedRequests();
    await waitForRequest();
  }
}

self.onmessage = ({ data }) => {
  requests.push(data);
  notifyRequest();
};

// Python's fatal errors, including out of memory, propagate through the call in progress.
runWorker().catch((error) => {
  console.error(error);
  const lastLine = String(error?.message ?? error).trim().split("\n").pop();
  postMessage({ kind: "failed", message: lastLine });
});
