// What MicroPython cannot do itself: import JavaScript libraries and catch their exceptions.
import { Idiomorph } from "./vendor/idiomorph.js";
import { firstWorker, startWorker } from "./workers.js";

/** Writes the page's modules to MicroPython's file system before PyScript runs the first. */
async function installModules() {
  const sources = fetch("ui.bundle").then(({ body }) =>
    new Response(body.pipeThrough(new DecompressionStream("gzip"))).json(),
  );
  const { hooks } = await import("./vendor/pyscript/core.js");
  hooks.main.onReady.add(async ({ interpreter: { FS } }) => {
    for (const [path, text] of Object.entries(await sources)) {
      FS.mkdirTree(path.slice(0, path.lastIndexOf("/")));
      FS.writeFile(path, text);
    }
  });
}
installModules();

const CONTROL_SELECTOR = "input, select, textarea";
// These run for every node, too often for a call into Python.
const callbacks = {
  beforeNodeMorphed(oldNode, newNode) {
    if (oldNode.localName === "x-plot") {
      oldNode.dataset.figure = newNode.dataset.figure;
      return false;
    }
    // A control's state is not in its attributes, so controls are always visited.
    const selector = `option, ${CONTROL_SELECTOR}, :has(${CONTROL_SELECTOR})`;
    return !oldNode.isEqualNode(newNode) || oldNode.matches?.(selector) === true;
  },
  beforeAttributeUpdated(name, node, mutation) {
    const isFocused = node === document.activeElement;
    if (name === "value") return !(isFocused && node.localName === "input");
    return !(mutation === "remove" && (name === "open" || (name === "tabindex" && isFocused)));
  },
};

function loadScript(src) {
  return new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
}

/** Calls a method and returns {value, error}: MicroPython cannot catch JavaScript exceptions. */
function attempt(object, method, ...args) {
  try {
    return { value: object[method](...args), error: null };
  } catch (error) {
    return { value: null, error: error.name };
  }
}

globalThis.glue = {
  attempt,
  // MicroPython truncates a JavaScript integer to 32 bits.
  asText: (object, name) => String(object[name]),
  startWorker,
  firstWorker,
  morph: (node, html) => void Idiomorph.morph(node, html, { morphStyle: "innerHTML", callbacks }),
  focus: (element) => element.focus({ preventScroll: true }),
  loadScript,
};
