"""Control of the page's workers, so that tests do not race with them."""

INIT_SCRIPT = """
window.workers = [];
window.Worker = class extends Worker {
    queue = [];
    operations = [];
    blockedText = null;  // requests that contain this text are queued until `release`
    constructor(...args) { super(...args); workers.push(this); }
    postMessage(message) {
        const isBlocked = this.blockedText && message.request.includes(this.blockedText);
        if (isBlocked) return void this.queue.push(message);
        this.operations.push(JSON.parse(message.request).operation);
        super.postMessage(message);
    }
    release() { this.blockedText = null; this.queue.splice(0).forEach(this.postMessage, this); }
    terminate() { this.isTerminated = true; super.terminate(); }
};
window.locks = [];
Object.defineProperty(navigator, "hardwareConcurrency", { value: 2 });
Object.defineProperty(navigator, "wakeLock", { value: { async request() {
    locks.push({ released: false, release() { this.released = true; } });
    return locks.at(-1);
} } });
"""


class WorkerController:
    """A controller of workers, indexed in creation order. Create it before the page is loaded."""

    def __init__(self, page):
        self.page = page
        page.add_init_script(INIT_SCRIPT)

    def wait_until(self, condition):
        self.page.wait_for_function(f"() => {condition}")

    def block_requests(self, worker_index, text):
        """Queue the worker's requests that contain `text` until `release_requests` is called."""
        self.page.evaluate("([n, text]) => { workers[n].blockedText = text }", [worker_index, text])

    def release_requests(self, worker_index):
        self.page.evaluate("n => workers[n].release()", worker_index)

    def count_requests(self, worker_index, operation):
        return self.page.evaluate("n => workers[n].operations", worker_index).count(operation)

    def list_running_workers(self):
        return self.page.evaluate("workers.flatMap((worker, n) => worker.isTerminated ? [] : [n])")

    def count_wake_locks(self):
        return self.page.evaluate("locks.filter((lock) => !lock.released).length")
