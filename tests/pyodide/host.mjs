// Hosts Pyodide under Node on a site's own runtime files. Started by run.py.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";

const { site, mounts, cwd, entry, argv } = JSON.parse(process.argv[2]);
const runtime = `${site}/runtime/`;
const load = (file) => import(pathToFileURL(`${site}/${file}`));
const read = ({ file }) => new Uint8Array(readFileSync(runtime + file));

const index = JSON.parse(readFileSync(`${runtime}index.json`));
for (const [name, entry] of Object.entries(index.interpreter)) {
  writeFileSync(runtime + name, gunzipSync(read(entry)));
}
const { ENVIRONMENT, Stages } = await load("runtime.js");
const pyodide = await (await load("runtime/pyodide.js")).loadPyodide({
  indexURL: runtime,
  lockFileContents: index.lock,
  packageBaseUrl: runtime,
  createPyodideModule: (await load("runtime/pyodide.asm.js")).default,
  env: ENVIRONMENT,
});
const stages = new Stages(pyodide, index.stages, (name) => index.stages[name].bundles.map(read));
for (const name of Object.keys(index.stages)) await stages.load(name);

for (const [inner, outer] of Object.entries(mounts)) pyodide.mountNodeFS(inner, outer);
pyodide.FS.chdir(cwd);
try {
  process.exitCode = pyodide.pyimport("runpy").run_path(entry).get("main")(pyodide.toPy(argv));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
