"""Recovery of work after a tab is discarded, and memory use in a long session."""

import pytest
from playwright.sync_api import expect

from browser.studio import PHONE_OPTIONS
from regstudio.data.examples import CONCRETE

WORKER_HEAP_SCRIPT = """
const NativeWorker = Worker;
globalThis.python = {heap: 0, workers: 0};
globalThis.Worker = class extends NativeWorker {
    constructor(...args) {
        super(...args);
        python.workers++;
        this.addEventListener("message", ({data}) => python.heap = data.heap ?? python.heap);
    }
};
"""
# The only WebAssembly on the main thread is MicroPython.
PAGE_HEAP_SCRIPT = """
const instantiate = WebAssembly.instantiateStreaming;
WebAssembly.instantiateStreaming = async (...args) => {
    const result = await instantiate(...args);
    const { memory } = result.instance.exports;
    Object.defineProperty(python, "page", {enumerable: true, get: () => memory.buffer.byteLength});
    return result;
};
"""
HIDE_MEMORY_SCRIPT = "delete Navigator.prototype.deviceMemory"
# Block all other writes: this transaction issues requests until `window.isUnlocked` is set.
LOCK_STORE_SCRIPT = """() => new Promise(resolve => {
    indexedDB.open("regression-studio").onsuccess = ({target}) => {
        const store = target.result.transaction("models", "readwrite").objectStore("models");
        const keepAlive = () => window.isUnlocked || (store.count().onsuccess = keepAlive);
        store.count().onsuccess = () => resolve(keepAlive());
    };
})"""
MICROPYTHON_GC_SCRIPT = """() => new Promise((resolve) => {
    const script = document.createElement("script");
    Object.assign(script, {type: "mpy", textContent: "import gc; gc.collect()"});
    script.addEventListener("mpy:done", () => resolve(script.remove()));
    document.head.append(script);
})"""
TRAIN_AND_REMOVE_SCRIPT = """async (count) => {
    const waitUntil = async (find) => {
        let match;
        while (!(match = find())) await new Promise((resolve) => setTimeout(resolve, 5));
        return match;
    };
    const findButton = (name) => () =>
        [...document.querySelectorAll("button")].find((b) => b.textContent.trim() === name);
    window.confirm = () => true;
    while (count--) {
        (await waitUntil(findButton("Train"))).click();
        await waitUntil(() =>
            document.querySelector("x-plot.js-plotly-plot") && findButton("Train")());
        (await waitUntil(findButton("Remove"))).click();
        await waitUntil(() => !findButton("Remove")());
    }
}"""


@pytest.mark.soak
def test_phone_job_has_bounded_heap_and_recovers_after_tab_is_discarded(open_studio):
    studio = open_studio(**PHONE_OPTIONS, scripts=[WORKER_HEAP_SCRIPT, HIDE_MEMORY_SCRIPT])
    page = studio.page
    studio.click_control(page.get_by_role("button", name=CONCRETE.title))
    studio.run_training()  # the automatic model, with every library loaded
    studio.wait_for_mark("models-ready")
    studio.press_button("Explanation")
    studio.wait_until_idle()
    assert 50e6 < page.evaluate("python.heap") < 300e6
    assert page.evaluate("python.workers") == 1

    locking_page = page.context.new_page()
    locking_page.goto(page.url.partition("#")[0] + "parts.json")
    locking_page.evaluate(LOCK_STORE_SCRIPT)
    studio.find_form_field("Model").select_option("linear")
    studio.press_button("Train")
    expect(studio.models_table.get_by_role("radio")).to_have_count(2)
    expect(page.locator(".project")).to_contain_text("Saving…")
    studio.accepts_dialogs = False
    with page.expect_event("dialog") as dialog_info:
        page.evaluate("setTimeout(() => location.reload())")
    assert dialog_info.value.type == "beforeunload"
    locking_page.evaluate("window.isUnlocked = true")
    locking_page.close()
    expect(page.locator(".project")).to_contain_text("· Saved")
    page.reload()  # everything is saved, so there is no beforeunload dialog to dismiss
    expect(studio.models_table.get_by_role("radio")).to_have_count(2)

    studio.go_to_step("data")
    studio.click_control(page.get_by_role("button", name=CONCRETE.title))
    studio.find_form_field("Model").select_option("gp")
    studio.press_button("Train")
    expect(studio.find_button("Cancel")).to_be_visible()
    # Simulate a mobile browser discarding the tab, which runs no beforeunload handler.
    page.evaluate("() => { onbeforeunload = null; location.reload() }")
    studio.expect_text("The page ended while it was training Gaussian process")
    expect(studio.find_model_row("Linear regression")).to_be_visible()


@pytest.mark.soak
def test_memory_is_stable_over_200_training_cycles(open_studio):
    studio = open_studio(scripts=[WORKER_HEAP_SCRIPT, PAGE_HEAP_SCRIPT], service_workers="block")
    page = studio.page
    studio.load_training_data(
        "x,y\n" + "".join(f"{n % 17},{n % 17 * 3 + n % 5}\n" for n in range(60))
    )
    studio.find_form_field("Model").select_option("linear")
    studio.wait_for_mark("models-ready")
    cdp_session = page.context.new_cdp_session(page)

    def measure_after_cycles(cycle_count):
        page.evaluate(TRAIN_AND_REMOVE_SCRIPT, cycle_count)
        page.wait_for_timeout(500)  # until the last plots are purged
        for _ in range(3):  # each garbage collector frees references into the other heap
            page.evaluate(MICROPYTHON_GC_SCRIPT)
            cdp_session.send("HeapProfiler.collectGarbage")
            page.wait_for_timeout(100)
        return (
            cdp_session.send("Memory.getDOMCounters")
            | cdp_session.send("Runtime.getHeapUsage")
            | page.evaluate("python")
        )

    baseline, final = measure_after_cycles(15), measure_after_cycles(185)
    assert (final["heap"], final["workers"]) == (baseline["heap"], 1)
    assert baseline["page"] > 0
    assert final["page"] == baseline["page"]
    assert final["nodes"] < baseline["nodes"] + 50
    assert final["jsEventListeners"] < baseline["jsEventListeners"] + 20
    assert final["usedSize"] < baseline["usedSize"] + 1.5e6  # compiled code, which is bounded
