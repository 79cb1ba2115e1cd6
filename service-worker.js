// Caches one complete, hash-verified copy of the site for offline use.
// The builder prepends BUILD = {id, csp, waitsForUser, files: {path: {sha256, type}}}.
//
// Browsers replace a service worker without confirmation once its tabs have closed. So the active
// version is not this script's, but that of the cache that contains the entry ACTIVE_KEY.

const SCOPE = self.registration.scope;
// The scope is in the name because copies of the site on one origin share their storage.
const CACHE_PREFIX = `regstudio ${SCOPE} `;
const CACHE = CACHE_PREFIX + BUILD.id;
// Later versions read this entry: {cache, waitsForUser}.
const ACTIVE_KEY = `${SCOPE}.chosen`;
const FILES = new Map(
  Object.entries(BUILD.files).map(([path, file]) => [new URL(path, SCOPE).href, file]),
);

const normalizeUrl = (url) => url.replace(/[?#].*/, "").replace(/\/$/, "/index.html");
const listCacheNames = async () =>
  (await caches.keys()).filter((name) => name.startsWith(CACHE_PREFIX));
const getActiveVersion = async () => (await caches.match(ACTIVE_KEY))?.json();
const ignoreError = () => null;

/** Returns a response with the build's Content-Type and CSP, regardless of the server's headers. */
function createResponse(url, body) {
  const headers = { "Content-Type": FILES.get(url).type, "Content-Security-Policy": BUILD.csp };
  return new Response(body, { headers });
}

/** Returns the body of `response`, or null unless its SHA-256 matches this build's file. */
async function readVerifiedBody(url, response) {
  if (!response?.ok) return null;
  const body = await response.arrayBuffer();
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", body));
  const hexDigest = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hexDigest === FILES.get(url).sha256 ? body : null;
}

/** Adds `url` to this build's cache, from any cache that has it intact, else from the network. */
async function cacheFile(url) {
  let body = null;
  for (const cacheName of await listCacheNames()) {
    body ??= await caches
      .match(url, { cacheName })
      .then((response) => readVerifiedBody(url, response))
      .catch(ignoreError);
  }
  // The page has usually just put the file in the HTTP cache, but that copy may be stale.
  for (const cache of ["force-cache", "reload"]) {
    body ??= await readVerifiedBody(url, await fetch(url, { cache }));
  }
  if (!body) throw new Error(`${url} is missing or damaged`);
  await (await caches.open(CACHE)).put(url, createResponse(url, body));
}

/** Caches every file. Completed downloads survive a failure, so that a retry resumes. */
async function cacheAllFiles() {
  const outcomes = await Promise.allSettled(Array.from(FILES.keys(), cacheFile));
  const failure = outcomes.find(({ status }) => status === "rejected");
  if (failure) throw failure.reason;
}

async function activateCache() {
  const [previous, names] = [await getActiveVersion(), await listCacheNames()];
  const version = JSON.stringify({ cache: CACHE, waitsForUser: BUILD.waitsForUser });
  await (await caches.open(CACHE)).put(ACTIVE_KEY, new Response(version));
  // `names` is ordered oldest first. A newer one may belong to an update that is being installed.
  for (const [index, name] of names.entries()) {
    const isOutdated = index < names.indexOf(CACHE) || name === previous?.cache;
    if (isOutdated && name !== CACHE) await caches.delete(name);
  }
}

async function handleActivate() {
  const active = await getActiveVersion();
  if (active?.waitsForUser && BUILD.waitsForUser) return;
  await activateCache();
  await self.clients.claim();
}

/** Activates this build, unless another tab, which may have unsaved work, needs the old files. */
async function switchVersion(client) {
  if ((await getActiveVersion())?.cache !== CACHE) {
    const tabs = await self.clients.matchAll({ includeUncontrolled: true });
    const isStudio = (tab) => normalizeUrl(tab.url) === `${SCOPE}index.html`;
    if (tabs.some((tab) => tab.id !== client.id && isStudio(tab))) return "other-tabs";
  }
  await activateCache();
  self.skipWaiting();
  return "ready";
}

// The requests of web/offline.js. Pages of earlier versions send them too, so the names are fixed.
const REQUEST_HANDLERS = {
  async check() {
    const isCleared = !(await getActiveVersion()) && !self.registration.waiting;
    if (isCleared) await cacheAllFiles().then(activateCache);
    return (await getActiveVersion())?.cache === CACHE ? "ready" : "update";
  },
  update: switchVersion,
  // Nothing is deleted until a complete copy has been verified, so this is safe offline.
  async repair(client) {
    await cacheAllFiles();
    const outcome = await switchVersion(client);
    const staleNames = (await listCacheNames()).filter((name) => name !== CACHE);
    if (outcome === "ready") await Promise.all(staleNames.map((name) => caches.delete(name)));
    return outcome;
  },
};

async function getCachedResponse(url) {
  const active = await getActiveVersion();
  return active && caches.match(url, { cacheName: active.cache });
}

async function handleFetch(request) {
  const url = normalizeUrl(request.url);
  const cached = await getCachedResponse(url).catch(ignoreError);
  if (cached) return cached;
  const response = await fetch(request);
  return response.ok && FILES.has(url) ? createResponse(url, response.body) : response;
}

self.addEventListener("install", (event) => event.waitUntil(cacheAllFiles()));
self.addEventListener("activate", (event) => event.waitUntil(handleActivate()));

self.addEventListener("message", (event) => {
  const outcome = REQUEST_HANDLERS[event.data](event.source).catch(() => "failed");
  event.waitUntil(outcome.then((status) => event.ports[0].postMessage(status)));
});

self.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.method === "GET" && request.url.startsWith(SCOPE)) {
    event.respondWith(handleFetch(request));
  }
});
