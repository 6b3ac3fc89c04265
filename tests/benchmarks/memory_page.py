"""How long a person waits on the Memory page: python -m tests.benchmarks.memory_page

Each step is timed inside Chromium, from the click or key to the moment that its result is in the document. The records
are those of search_speed.py, with more subjects, and some citations, pins and intentions.
"""

import random
import tempfile
from itertools import islice
from pathlib import Path
from statistics import median

import click
from playwright.sync_api import expect

from tests.benchmarks.search_speed import invented
from tests.browser import chromium
from tests.harness import Appliance, ok
from tests.web.memory_page import unlock

ROUNDS = 7
SUBJECTS = 500

# Presses something, or types into it, and waits for an element that was not there before.
TIMED = """([target, result, typed]) => new Promise((resolve) => {
  const before = document.querySelector(result);
  const start = performance.now();
  new MutationObserver((_, observer) => {
    const now = document.querySelector(result);
    if (!now || now === before) return;
    observer.disconnect();
    resolve(performance.now() - start);
  }).observe(document.body, { childList: true, subtree: true });
  const control = document.querySelector(target);
  if (!typed) return control.click();
  control.value = typed;
  control.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
})"""

LIST = "#results .row"
STEPS = {
    "pinned records": ("#views [name=pinned]", LIST),
    "open intentions": ("#views [name=intentions]", LIST),
    "the brief": ("#views [name=brief]", LIST),
    "the timeline": ("#views [name=timeline]", LIST),
    "its next page": ("#results .more > button", "#results li:nth-child(100)"),
    "one month": ("#months input", LIST),
    "a record": (LIST, ".history"),
    "subjects": ("#views [name=subjects]", LIST),
    "one subject": (LIST, LIST),
    "the preview of forgetting it": (".list-head button:last-child", "#forgetting .row"),
}


def fill(muse, size, dice, notes):
    earlier = []
    for start in range(0, size, 100):
        records = list(islice(notes, min(100, size - start)))
        for record in records:
            record["subject"] = f"person{dice.randrange(SUBJECTS)}"
            record["kind"], record["pinned"] = "intention" if dice.random() < 0.02 else "episode", dice.random() < 0.01
            if earlier and dice.random() < 0.1:
                record["sources"] = [{"id": dice.choice(earlier)["id"], "revision": 1}]
        batch = [{"key": f"key{start + number}", "record": record} for number, record in enumerate(records)]
        earlier = ok(muse.post("/v1/me/memory/batch", {"items": batch}))["items"]


def one_round(tab, query):
    def timed(target, result, typed=""):
        elapsed = tab.evaluate(TIMED, [target, result, typed])
        expect(tab.locator("[aria-busy=true]")).to_have_count(0, timeout=60_000)
        return elapsed

    times = {name: timed(*step) for name, step in STEPS.items()}
    tab.keyboard.press("Escape")
    tab.click("#close-record")
    timed("#views [name=timeline]", LIST)
    return times | {"a search": timed("#finder [name=query]", "#results h2", query)}


@click.command(help=__doc__)
@click.option("--records", type=click.IntRange(1_000), default=50_000, show_default=True)
def main(records):
    dice = random.Random(records)
    notes, queries = invented(dice)
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as folder:
        appliance = Appliance(Path(folder), "--hosted-memory").start()
        try:
            muse = appliance.join()
            fill(muse, records, dice, notes)
            with chromium() as browser:
                tab = browser.new_page()
                tab.goto(f"{appliance.url}/memory")
                unlock(appliance, tab, muse)
                rounds = [one_round(tab, query) for query in queries[:ROUNDS]]
        finally:
            appliance.stop()
    for name in rounds[0]:
        times = [each[name] for each in rounds]
        print(f"{name:<30} median {median(times):5.0f} ms   slowest {max(times):5.0f} ms")


if __name__ == "__main__":
    main()
