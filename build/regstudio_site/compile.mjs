// Runs beside Pyodide's files: turns sources.zip into bytecode.zip for that very interpreter.
import { readFileSync, writeFileSync } from "node:fs";
import { loadPyodide } from "./pyodide.mjs";

if (parseInt(process.versions.node) < 26) {
  console.error(`The build requires Node.js 26 or later, not ${process.versions.node}.`);
  process.exit(1);
}

// Column numbers only serve to underline source lines, which the site does not carry.
const pyodide = await loadPyodide({ env: { PYTHONNODEBUGRANGES: "1" } });
pyodide.FS.writeFile("sources.zip", readFileSync("sources.zip"));
try {
  pyodide.runPython(`
import marshal, warnings, zipfile
from importlib.util import MAGIC_NUMBER

warnings.simplefilter("ignore", SyntaxWarning)
HEADER = MAGIC_NUMBER + bytes(12)  # No date or size, as there is no source to compare with.
with zipfile.ZipFile("sources.zip") as sources, zipfile.ZipFile("bytecode.zip", "w") as bytecode:
    for name in sources.namelist():
        code = compile(sources.read(name), name, "exec", optimize=${Number(process.argv[2])})
        bytecode.writestr(name + "c", HEADER + marshal.dumps(code))
`);
  writeFileSync("bytecode.zip", pyodide.FS.readFile("bytecode.zip"));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
