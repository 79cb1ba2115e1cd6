// Loads the stages that build/regstudio_site/runtime.py writes. The worker and the tests share it.

// The libraries ship without docstrings, and this makes them skip their docstring processing.
export const ENVIRONMENT = { PYTHONOPTIMIZE: "2" };

export class Stages {
  #loaded = new Set();

  /** `readBundles(name)` returns the bundles of a stage in their stored form. */
  constructor(pyodide, stages, readBundles) {
    Object.assign(this, { pyodide, stages, readBundles, python: pyodide.pyimport("in_worker") });
    this.python.prepare_interpreter((path) => linkLibrary(pyodide._module, path));
  }

  /** Returns the name of the unloaded stage that provides `module`, if any. */
  findUnloadedStage(module) {
    const provides = (name) => this.stages[name].modules.includes(module.split(".")[0]);
    return Object.keys(this.stages).find((name) => provides(name) && !this.#loaded.has(name));
  }

  async load(name) {
    if (!name || this.#loaded.has(name)) return;
    const { needs, wheels } = this.stages[name];
    await this.load(needs);
    const directory = this.pyodide.runPython("import site; site.getsitepackages()[0]");
    for (const bundle of await this.readBundles(name)) {
      unpackBundle(this.pyodide.FS, directory, this.python.decompress_bundle(bundle));
    }
    this.pyodide.runPython("import importlib; importlib.invalidate_caches()");
    for (const wheel of wheels) {
      await this.pyodide.pyimport("micropip").install(`emfs:${directory}/${wheel}`);
    }
    this.#loaded.add(name);
  }
}

/** Writes a bundle's files. A shared library is linked only when Python first imports it. */
function unpackBundle(FS, directory, bytes) {
  let start = bytes.indexOf("\n".charCodeAt(0)) + 1;
  const createdDirectories = new Set();
  for (const [name, size] of JSON.parse(new TextDecoder().decode(bytes.subarray(0, start)))) {
    const path = `${directory}/${name}`;
    const parent = path.slice(0, path.lastIndexOf("/"));
    if (!createdDirectories.has(parent)) FS.mkdirTree(parent);
    createdDirectories.add(parent);
    FS.writeFile(path, bytes.subarray(start, (start += size)), { canOwn: true });
  }
}

/**
 * Links a shared library as Emscripten's own preloading does, for `dlopen` to find.
 *
 * `dlopen` would end each link by scanning every symbol of every library for undefined ones, which
 * takes a third of start-up. A library whose symbols are all defined needs no such scan.
 */
function linkLibrary({ FS, GOT, loadWebAssemblyModule, preloadedWasm }, path) {
  if (path in preloadedWasm) return;
  const library = new WebAssembly.Module(FS.readFile(path));
  const exported = new Set(WebAssembly.Module.exports(library).map(({ name }) => name));
  const allowUndefined = WebAssembly.Module.imports(library).every(
    ({ module, name }) => !module.startsWith("GOT.") || exported.has(name) || name in GOT,
  );
  // The linker throws and catches an error for each exported variable.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    preloadedWasm[path] = loadWebAssemblyModule(library, { allowUndefined, nodelete: true }, path, {});
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
  FS.truncate(path, 0); // otherwise `dlopen` would keep a copy of the file in the heap
}
