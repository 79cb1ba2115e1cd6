"""Direct access to the page's IndexedDB database, and small tables to fill it with."""

import base64
import json

from playwright.sync_api import expect

# In a dump, a Blob is {"base64": ..., "type": ...}.
DUMP_DATABASE = """async () => {
    const wait = (request) => new Promise((resolve, reject) => {
        Object.assign(request, {onsuccess: () => resolve(request.result), onerror: reject});
    });
    const encode = async (value) => {
        if (typeof value === "string") return value;
        if (value instanceof Blob) {
            const bytes = new Uint8Array(await value.arrayBuffer());
            return {base64: btoa(Array.from(bytes, (b) => String.fromCharCode(b)).join("")),
                    type: value.type};
        }
        const entries = Object.entries(value).map(async ([key, v]) => [key, await encode(v)]);
        return Object.fromEntries(await Promise.all(entries));
    };
    const database = await wait(indexedDB.open("regression-studio"));
    const names = [...database.objectStoreNames];
    const transaction = names.length && database.transaction(names);
    database.close();
    const stores = await Promise.all(names.map(async (name) => {
        const store = transaction.objectStore(name);
        const [keys, values] = await Promise.all([wait(store.getAllKeys()), wait(store.getAll())]);
        return [name, Object.fromEntries(keys.map((key, index) => [key, values[index]]))];
    }));
    return encode(Object.fromEntries(stores));
}"""
CREATE_VERSION_1_DATABASE = """(dump) => new Promise((resolve, reject) => {
    const decode = (value) => {
        if (typeof value === "string") return value;
        if ("base64" in value) {
            const bytes = Uint8Array.from(atob(value.base64), (c) => c.charCodeAt(0));
            return new Blob([bytes], {type: value.type});
        }
        return Object.fromEntries(Object.entries(value).map(([key, v]) => [key, decode(v)]));
    };
    const request = indexedDB.open("regression-studio", 1);
    request.onupgradeneeded = () => {
        for (const [name, values] of Object.entries(decode(dump))) {
            const store = request.result.createObjectStore(name);
            for (const [key, value] of Object.entries(values)) store.put(value, key);
        }
    };
    request.onsuccess = () => resolve(request.result.close());
    request.onerror = reject;
})"""


def make_table(slope, row_count=60):
    return "x,y\n" + "".join(f"{n},{n * slope + n % 5}\n" for n in range(row_count))


def read_projects(page):
    """Return the stored projects by name.

    Each has its stored fields plus "key", "models" (by name) and "table" (CSV text or None).
    """
    dump = page.evaluate(DUMP_DATABASE)
    projects = {
        key: json.loads(text) | {"key": key, "models": {}, "table": None}
        for key, text in dump["projects"].items()
    }
    assert dump["packages"].keys() == dump["models"].keys()
    for key, files in dump["tables"].items():
        projects[key]["table"] = base64.b64decode(files["data"]["base64"]).decode()
    for model in map(json.loads, dump["models"].values()):
        models = projects[model["project"]]["models"]
        assert model["card"]["name"] not in models
        models[model["card"]["name"]] = model
    by_name = {project["name"]: project for project in projects.values()}
    assert len(by_name) == len(projects)
    return by_name


def wait_until_saved(studio, name):
    expect(studio.page.locator(".project")).to_have_text(f"{name} · Saved")


def load_table(studio, name, content, project_name=None):
    studio.load_training_data(content, f"{name}.csv")
    wait_until_saved(studio, project_name or name)


def store_table(studio):
    studio.page.get_by_label("Keep this table on the device").check()
    expect(studio.page.locator(".project")).to_contain_text("· Saved")


def find_project_card(studio, name):
    heading = studio.page.get_by_role("heading", name=name, exact=True)
    return studio.page.locator(".card").filter(has=heading)


def press_project_button(studio, project_name, label, dialog_reply=""):
    studio.go_to_step("library")
    studio.dialog_reply = dialog_reply
    find_project_card(studio, project_name).get_by_role("button", name=label).click()


def expand_model(studio, project_name, model_name):
    """Expand the model's <details> element in the Library and return it."""
    studio.go_to_step("library")
    summary = studio.page.locator("summary", has_text=f"{model_name} for ")
    details = find_project_card(studio, project_name).locator(".entries > *").filter(has=summary)
    if details.get_attribute("open") is None:
        details.locator("summary").first.click()
    return details
