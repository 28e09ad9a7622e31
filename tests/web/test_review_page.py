"""The review page in Chromium."""

import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
import world
from outputs import accepted_captions
from playwright.sync_api import expect, sync_playwright

from ttllcap_hf.web.hosting import listen
from ttllcap_hf.web.review.app import serve
from ttllcap_hf.web.review.rating import Rater
from ttllcap_hf.web.review.session import open_review

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 720}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"}
MARKUP = "<img src=x onerror=alert(1)> &amp; </textarea><?xml?> =1+1\n<b>two</b>"
# By rising confidence, the order is c, b, d, a.
PHOTOS = {
    "a": ("A dog on a sofa.", 0.9, "dog", ("red", "square")),
    "b": ("A dog in a park.", 0.4, "dog", ("red", "square")),
    "c": ("A cat on a wall.", 0.2, "cat", ("blue", "pillar")),
    "d": (MARKUP, 0.6, "<i>tag</i>", ("green", "stripe")),
}
# The page must open without torch, so here it can't be imported.
COMMAND = "import sys, ttllcap_command; sys.modules['torch'] = None; sys.exit(ttllcap_command.main())"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need Debian's chromium package."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def folder(tmp_path):
    rng, rows = random.Random(0), []
    for name, (caption, confidence, tag, thing) in PHOTOS.items():
        world.draw(*thing, rng).save(tmp_path / f"{name}.png")
        (tmp_path / f"{name}.txt").write_text(f"{caption}\n")
        others = [{"caption": f"Another {name}."}, {"caption": f"<u>{name}</u>"}]
        row = {"file_name": f"{name}.png", "caption": caption, "confidence": confidence}
        rows.append(row | {"tags": [tag], "alternatives": others})
    (tmp_path / "details.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path


@pytest.fixture
def visit(browser):
    """Opens a page. An error in it, or a request for any other address, fails the test."""
    faults, contexts = [], []

    def open_page(url, device=DESKTOP):
        contexts.append(browser.new_context(**device))
        page, origin = contexts[-1].new_page(), url.rsplit("/", 2)[0]
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        page.goto(url)
        expect(page.locator("#list")).to_be_focused()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def start():
    with ExitStack() as stack:

        def run(folder, **flags):
            review = stack.enter_context(open_review(folder, **flags))
            return review, stack.enter_context(serve(review, stack.enter_context(listen("127.0.0.1", 0))))

        yield run


def sidecar(folder, name):
    return (folder / f"{name}.txt").read_text().removesuffix("\n")


def shows(page, name, accepted=None):
    expect(page.locator("#name")).to_have_text(f"{name}.png")
    expect(page.locator("#caption")).to_be_visible()
    if accepted is not None:
        expect(page.locator("#accepted")).to_have_text(f"{accepted} of 4 accepted")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_a_whole_review_by_keyboard_alone(start, visit, folder):
    page = visit(start(folder, details=folder / "details.jsonl")[1])
    shows(page, "c", accepted=0)
    expect(page.locator("#badge")).to_have_text("Unsure · 20%")
    press(page, "a")
    shows(page, "b", accepted=1)
    press(page, "e", "ControlOrMeta+a")
    page.keyboard.type("a usual dog")
    press(page, "Shift+Enter", "!", "Enter")
    shows(page, "d", accepted=2)
    assert accepted_captions(folder) == {"c.png": "A cat on a wall.", "b.png": "a usual dog\n!"}

    expect(page.locator("#caption")).to_have_value(MARKUP)
    assert page.locator("[aria-selected=true] .text").text_content() == MARKUP
    expect(page.locator("#tags button")).to_have_text(["<i>tag</i>"])
    press(page, "Enter", "x", "Escape", "2")
    shows(page, "a", accepted=3)
    assert sidecar(folder, "d") == "<u>d</u>" and page.locator("main b, main i, main u, img[src=x]").count() == 0
    press(page, "u")
    shows(page, "d", accepted=2)
    assert sidecar(folder, "d") == MARKUP

    press(page, "/")
    page.keyboard.type("DOG")
    press(page, "Enter")
    expect(page.locator("#count")).to_contain_text("of 2 photos")
    expect(page.locator("#list")).to_be_focused()
    press(page, "r", *"dog", "Tab", *"pug")
    expect(page.locator("#replace-count")).to_have_text("This changes 1 caption. It leaves 1 accepted caption alone.")
    press(page, "Enter")
    expect(page.locator("#caption")).to_have_value("A pug on a sofa.")
    press(page, "ControlOrMeta+z")
    expect(page.locator("#caption")).to_have_value("A dog on a sofa.")

    press(page, "/", "Backspace", "Tab", "c")
    expect(page.locator("#count")).to_contain_text("of 1 photo,")
    shows(page, "c")
    stops = []
    for _ in range(10):
        press(page, "Tab")
        stops.append(page.evaluate("document.activeElement.id || document.activeElement.className"))
        ringed = "[aria-selected=true]" if stops[-1] == "list" else ":focus"
        expect(page.locator(ringed)).to_have_css("outline-style", "solid")
    assert stops == [
        "show",
        "open-replace",
        "undo",
        "list",
        "reopen",
        "caption",
        "accept",
        "previous",
        "next",
        "choice",
    ]


def test_on_a_phone_the_photo_its_caption_and_the_buttons_are_on_screen(start, visit, folder):
    (folder / "c.txt").write_text("A cat on a wall" + ", and a garden" * 4)
    page = visit(start(folder, details=folder / "details.jsonl")[1], PHONE)
    for name in ("photo", "caption", "accept", "undo", "words"):
        expect(page.locator(f"#{name}")).to_be_in_viewport(ratio=1)
    assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [390, 390]
    page.locator("#caption").tap()
    page.locator("#caption").fill("Mine.")
    page.get_by_role("button", name="Save").tap()
    shows(page, "b", accepted=1)
    page.get_by_role("button", name="Another b.").tap()
    shows(page, "d", accepted=2)
    page.locator("#caption").fill("Left without a word.")
    page.get_by_role("option", name="a.png").tap()
    shows(page, "a", accepted=3)
    expect(page.locator("#photo")).to_be_in_viewport(ratio=1)
    assert [sidecar(folder, name) for name in "cbd"] == ["Mine.", "Another b.", "Left without a word."]
    page.locator("#tags").get_by_role("button", name="dog").tap()
    expect(page.locator("#count")).to_contain_text("of 2 photos")
    page.locator("#words").fill("zebra")
    expect(page.locator("#empty")).to_be_visible()


def test_a_change_by_another_program_is_shown_and_replaced_only_on_request(start, visit, folder):
    page = visit(start(folder)[1])
    shows(page, "a")
    press(page, "e", "!")
    (folder / "a.txt").write_text("Theirs.")
    press(page, "Enter")
    expect(page.locator("#notice")).to_contain_text("Another program has changed this caption. It now reads:\nTheirs.")
    expect(page.locator("#caption")).to_have_value("A dog on a sofa.!")
    press(page, "ArrowDown", "a")
    shows(page, "c", accepted=1)
    assert sidecar(folder, "a") == "Theirs."
    press(page, "Home", "Enter")
    shows(page, "b", accepted=2)
    assert sidecar(folder, "a") == "A dog on a sofa.!"


def test_a_correction_is_suggested_for_a_similar_photo(start, visit, folder, captioner):
    review, url = start(folder, model="tiny")
    page = visit(url)
    shows(page, "a")
    press(page, "e", "ControlOrMeta+a", *"Scarlet", "Enter")
    shows(page, "b", accepted=1)
    rater = Rater(review, lambda: captioner.captioner)
    while rater.step():
        pass
    expect(page.locator(".suggested")).to_contain_text("ScarletSuggested by your correction of a.png")
    press(page, "s")
    shows(page, "c", accepted=2)
    expect(page.locator(".suggested")).to_have_count(0)
    assert sidecar(folder, "b") == "Scarlet"


@contextmanager
def command(root, folder, port):
    arguments = [sys.executable, "-c", COMMAND, "review", folder, "--no_model", "--port", str(port)]
    with subprocess.Popen(arguments, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_a_kill_in_the_middle_of_editing_loses_nothing(root, visit, folder):
    with command(root, folder, 0) as (process, url):
        page = visit(url)
        shows(page, "a")
        press(page, "e", "!", "Enter")
        shows(page, "b", accepted=1)
        press(page, "e", *" Half")
        process.kill()
        process.wait()
        press(page, *" done", "Enter")
        expect(page.locator("#alert")).to_contain_text("The review has stopped")
        expect(page.locator("#notice")).to_contain_text("Not saved")
    assert [sidecar(folder, name) for name in "ab"] == ["A dog on a sofa.!", "A dog in a park."]

    with command(root, folder, url.split(":")[2].partition("/")[0]) as (process, url):
        page.goto(url)
        shows(page, "b", accepted=1)
        expect(page.locator("#caption")).to_have_value("A dog in a park. Half done")
        press(page, "Enter")
        expect(page.locator("#accepted")).to_have_text("2 of 4 accepted")
        assert sidecar(folder, "b") == "A dog in a park. Half done"
        press(page, "u", "u")
        expect(page.locator("#undo")).to_be_disabled()
        process.terminate()
        assert process.wait() == 0
    assert [sidecar(folder, name) for name in "ab"] == ["A dog on a sofa.", "A dog in a park."]


def test_of_20000_photos_the_page_holds_and_fetches_a_screenful(start, visit, folder):
    names = [f"{number:05}.png" for number in range(20_000)]
    for name in names:
        os.link(folder / "a.png", folder / name)
    (folder / "all.txt").write_text("".join(f"{name}\tPhoto {name[:5]}.\n" for name in names))
    page = visit(start(folder, captions=folder / "all.txt", exclude=["?.png"])[1])
    press(page, "End")
    shows(page, "19999")
    press(page, "e", "!", "Enter")
    expect(page.locator("#accepted")).to_have_text("1 of 20,000 accepted")
    page.locator("#list").evaluate("list => list.scrollTo(0, list.scrollHeight / 2)")
    expect(page.get_by_role("option", name="Photo 10003.")).to_be_in_viewport()
    assert page.locator(".item").count() < 40
    assert page.evaluate("performance.getEntriesByType('resource').filter(e => e.name.includes('photos/')).length") < 90
    assert (folder / "all.txt").read_text().endswith("19998.\n19999.png\tPhoto 19999.!\n")
