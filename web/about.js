// The Repair button of about.html.
const STATUS_MESSAGES = {
  ready: "Repaired: every file of the studio is intact. Open the studio again.",
  downloaded: "Repaired: every file was downloaded again. Open the studio again.",
  "other-tabs": "A new version is ready. Close the studio's other tabs, then press Repair again.",
  failed:
    "Some files could not be downloaded or stored, and nothing was removed. " +
    "Check the connection and the free space on this device, then press Repair again.",
};

/** Refreshes the HTTP cache: without a service worker, only it can contain a corrupt file. */
async function reloadFiles() {
  async function fetchUncached(path) {
    const response = await fetch(path, { cache: "reload" });
    if (!response.ok) throw new Error(`${path} is missing`);
    return response.blob();
  }
  const { files } = JSON.parse(await (await fetchUncached("parts.json")).text());
  await Promise.all(["./", ...Object.keys(files)].map(fetchUncached));
  return "downloaded";
}

const [button, statusElement] = ["repair", "outcome"].map((id) => document.getElementById(id));

button.onclick = async () => {
  button.disabled = true;
  statusElement.textContent = "Checking every file…";
  let status = navigator.serviceWorker ? await offlineCopy.repair() : "refused";
  if (status === "refused") status = await reloadFiles().catch(() => "failed");
  statusElement.textContent = STATUS_MESSAGES[status];
  button.disabled = false;
};
