// Starts workers. The page loads this first and alone, so that Python starts before anything else.

// A worker inherits the page's Content Security Policy only if it starts from a blob. Otherwise
// the service worker has to add the policy as a header.
const scriptUrl = new URL("worker.js", import.meta.url);
const blobUrl = URL.createObjectURL(
  new Blob([`import "${scriptUrl}"`], { type: "text/javascript" }),
);

export function startWorker() {
  const url = navigator.serviceWorker?.controller ? scriptUrl : blobUrl;
  const worker = new Worker(url, { type: "module" });
  const queuedMessages = [];
  let listener = (message) => queuedMessages.push(message);
  worker.onmessage = ({ data }) => listener(data);
  worker.onerror = () => listener({ kind: "failed", message: "its script could not be loaded" });
  worker.listen = (callback) => {
    listener = callback;
    for (const message of queuedMessages.splice(0)) callback(message);
  };
  return worker;
}

export const firstWorker = startWorker();
