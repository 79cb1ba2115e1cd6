// The client of service-worker.js. It is JavaScript so that Repair works when Python does not.
// Each request resolves to "ready", "update", "other-tabs", "failed" or "refused".
{
  let registration;

  async function waitWhileInState(worker, ...states) {
    while (states.includes(worker?.state)) {
      await new Promise((resolve) =>
        worker.addEventListener("statechange", resolve, { once: true }),
      );
    }
  }

  /** Resolves once installation of the server's version has succeeded or failed. */
  async function installLatest() {
    registration = await navigator.serviceWorker.register("service-worker.js");
    if (registration.active) {
      await registration.update().catch(() => {}); // if offline, use the installed version
      await waitWhileInState(registration.installing, "installing");
    } else {
      const firstWorker = registration.installing ?? registration.waiting;
      await waitWhileInState(firstWorker, "installing", "installed", "activating");
    }
  }

  async function sendToNewestWorker(request) {
    const { waiting, active } = registration;
    const { port1, port2 } = new MessageChannel();
    (waiting ?? active).postMessage(request, [port2]);
    return new Promise((resolve) => (port1.onmessage = ({ data }) => resolve(data)));
  }

  const getErrorStatus = (error) => (error.name === "SecurityError" ? "refused" : "failed");

  globalThis.offlineCopy = {
    check: () => installLatest().then(() => sendToNewestWorker("check")).catch(getErrorStatus),
    repair: () => installLatest().then(() => sendToNewestWorker("repair")).catch(getErrorStatus),
    update: () => sendToNewestWorker("update").catch(getErrorStatus),
  };
}
