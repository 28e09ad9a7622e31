"""The review page in Chromium."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
import world
from outputs import accepted_captions
from PIL import ExifTags, Image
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
def many(tmp_path):
    """More photos than the page fetches at once: 00.png to 59.png."""
    for number in range(60):
        Image.new("RGB", (16, 16), (4 * number, 90, 160)).save(tmp_path / f"{number:02}.png")
        (tmp_path / f"{number:02}.txt").write_text(f"A dog, number {number}.\n")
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
        expect(page.locator("#name")).not_to_be_empty()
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
    expect(page.locator("#name")).to_be_visible()
    if accepted is not None:
        expect(page.locator("#accepted")).to_have_text(re.compile(f"^{accepted} of "))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@contextmanager
def delayed(page, action):
    """The page's requests of that kind reach the server only after the block."""
    script = """action => {
        const [send, { promise, resolve }] = [fetch, Promise.withResolvers()];
        fetch = async (url, request) => (url.endsWith(action) && await promise, send(url, request));
        return { resolve };
    }"""
    gate = page.evaluate_handle(script, action)
    yield
    gate.evaluate("gate => gate.resolve()")


def press_at(page, key, code):
    """As on another layout, where the key at the place `code` gives `key`."""
    event = {"key": key, "code": code, "bubbles": True, "cancelable": True}
    page.locator(":focus").evaluate(
        "(focused, event) => focused.dispatchEvent(new KeyboardEvent('keydown', event))", event
    )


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

    press(page, "/", "Backspace", "Tab")
    page.locator("#tag").select_option("cat")
    expect(page.locator("#count")).to_contain_text("of 1 photo,")
    shows(page, "c")
    stops = []
    for _ in range(11):
        press(page, "Tab")
        stops.append(page.evaluate("document.activeElement.id || document.activeElement.className"))
        ringed = "[aria-selected=true]" if stops[-1] == "list" else ":focus"
        expect(page.locator(ringed)).to_have_css("outline-style", "solid")
    assert stops == [
        "show",
        "open-replace",
        "undo",
        "redo",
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
    expect(page.locator("#photo")).to_be_in_viewport(ratio=1)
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
    press(page, "a", "ArrowDown", "a")  # The first is a slip, which must not cost the other program its caption.
    shows(page, "c", accepted=1)
    assert sidecar(folder, "a") == "Theirs."
    press(page, "Home", "Enter")
    shows(page, "b", accepted=2)
    assert sidecar(folder, "a") == "A dog on a sofa.!"


@pytest.mark.parametrize(("keys", "name"), [(["End"], "59"), (["PageDown"] * 3, "31")])
def test_typing_waits_for_the_row_that_it_was_meant_for(start, visit, many, keys, name):
    page = visit(start(many)[1])
    press(page, "e", "!", "Enter")
    shows(page, "01", accepted=1)
    with delayed(page, "rows"):
        press(page, *keys, "e", "Backspace", *" ", *"juu", "ArrowLeft", "Backspace", "End", *"st as I saw a caf")
        page.keyboard.insert_text("é")  # As an accent or an input method does.
        press(page, *" 1/2 oops", "Control+Backspace", "Backspace", "Enter")
    expect(page.locator("#accepted")).to_have_text("2 of 60 accepted")
    edited = f"A dog, number {name} just as I saw a café 1/2"
    assert accepted_captions(many) == {"00.png": "A dog, number 0.!", f"{name}.png": edited}


def test_keys_wait_for_a_filter_an_undo_and_a_replacement(start, visit, many):
    page = visit(start(many)[1])
    with delayed(page, "order"):
        press(page, "/", *"42", "Enter", "e", "ControlOrMeta+a", *"Our dusk", "Enter", "/", "Backspace", "Enter")
    expect(page.locator("#count")).to_contain_text("of 60 photos")
    shows(page, "00", accepted=1)
    with delayed(page, "undo"):
        press(page, "u", "e", *" Usual", "Enter")
    expect(page.locator("#list")).to_contain_text("42. Usual")
    expect(page.locator("#accepted")).to_have_text("1 of 60 accepted")
    assert accepted_captions(many) == {"42.png": "A dog, number 42. Usual"}

    with delayed(page, "rows"):
        press(
            page,
            "Home",
            "PageDown",
            "PageDown",
            "PageDown",
            "r",
            *"dog",
            "Tab",
            *"pug",
            "Enter",
            "e",
            *" Ours",
            "Enter",
        )
    expect(page.locator("#accepted")).to_have_text("2 of 60 accepted")
    assert [sidecar(many, name) for name in ("30", "31")] == ["A pug, number 30. Ours", "A pug, number 31."]


def test_a_click_neither_overtakes_waiting_keys_nor_is_undone_by_a_late_answer(start, visit, many):
    page = visit(start(many)[1])
    with delayed(page, "rows"):
        press(page, "End")
        page.locator("#caption").click()
        press(page, *" Sure")
        page.locator("#photo-57").click()
    shows(page, "57", accepted=1)
    with delayed(page, "order"):
        page.locator("#words").fill("33")
        page.locator("#caption").click()
        press(page, *" Us")
    expect(page.locator("#count")).to_contain_text("of 2 photos")
    press(page, *"ual", "Enter")
    shows(page, "33", accepted=2)
    assert accepted_captions(many) == {"59.png": "A dog, number 59. Sure", "57.png": "A dog, number 57. Usual"}


def test_undo_is_busy_takes_one_step_and_names_it_and_redo_brings_it_back(start, visit, folder):
    page = visit(start(folder)[1])
    press(page, "a", "e", "!", "Enter")
    shows(page, "c", accepted=2)
    with delayed(page, "undo"):
        press(page, "u", "u")
        expect(page.locator("#undo[aria-busy=true]")).to_contain_text("Undoing…")
        page.locator("#undo").click()
    expect(page.locator("#said")).to_have_text("Undid the edit of b.png.")
    shows(page, "b", accepted=1)
    assert sidecar(folder, "b") == "A dog in a park."
    press(page, "ControlOrMeta+Shift+Z")
    expect(page.locator("#said")).to_have_text("Redid the edit of b.png.")
    expect(page.locator("#redo")).to_be_disabled()
    assert accepted_captions(folder) == {"a.png": "A dog on a sofa.", "b.png": "A dog in a park.!"}


def test_the_preview_marks_every_change_also_in_a_long_caption(start, visit, folder):
    for number in range(210):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(folder / f"x{number:03}.png")
        (folder / f"x{number:03}.txt").write_text("A cat.")
    (folder / "a.txt").write_text("😀 " + "The sofa is green. " * 60 + "A cat <b>sleeps</b>. " + "It rains. " * 60)
    page = visit(start(folder)[1])
    press(page, "r", *"cat", "Tab", *"lynx")
    first = page.locator("#replace-changes li").first
    expect(first.locator("del, ins, b")).to_have_text(["cat", "lynx"])
    expect(first.locator("ins")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Show more (12 left)").click()
    expect(page.locator("#replace-changes ins")).to_have_text(["lynx"] * 212)
    expect(page.locator("#more-changes")).to_be_hidden()


@pytest.mark.parametrize("is_too_late", [False, True])
def test_cancel_during_a_replacement_cancels(start, visit, folder, is_too_late):
    before = {path: path.read_bytes() for path in folder.glob("*.txt")}
    page = visit(start(folder)[1])
    press(page, "r", *"dog", "Tab", *"pug")
    expect(page.locator("#replace-changes ins")).to_have_text(["pug", "pug"])
    if is_too_late:
        with delayed(page, "cancel"):
            with delayed(page, "replace"):
                press(page, "Enter", "Escape", "Escape")
            expect(page.locator("#replace")).to_be_hidden()
    else:
        with delayed(page, "replace"), page.expect_response("**/cancel"):
            press(page, "Enter", "a")
            page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#said")).to_have_text("The replacement is cancelled.")
    shows(page, "a", accepted=0)
    assert {path: path.read_bytes() for path in before} == before


def test_doubtful_words_are_marked_until_the_caption_is_a_persons(start, visit, folder):
    caption = "😀 A red cat on a <b>wall</b>."
    claims = [{"words": words, "probability": value} for words, value in (("red", 0.2), ("cat", 0.9), ("wall", 0.4))]
    row = {
        "file_name": "c.png",
        "caption": caption,
        "confidence": 0.2,
        "claims": claims,
        "tags": [],
        "alternatives": [],
    }
    (folder / "details.jsonl").write_text(json.dumps(row) + "\n")
    (folder / "c.txt").write_text(caption)
    page = visit(start(folder, details=folder / "details.jsonl")[1])
    expect(page.locator("#marks mark, [aria-selected=true] mark")).to_have_text(["red", "wall"] * 2)
    expect(page.locator("#marks mark").first).to_have_css("text-decoration-style", "wavy")
    expect(page.locator("#caption")).to_have_accessible_description("The model doubts “red”, “wall”.")
    press(page, "e", "!")
    expect(page.locator("#marks mark")).to_have_count(0)


def test_a_photo_with_only_an_embedded_description_shows_it(start, visit, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "Our beagle Pixel."
    Image.new("RGB", (16, 16), "red").save(tmp_path / "a.jpg", exif=exif)
    expect(visit(start(tmp_path, format="xmp")[1]).locator("#caption")).to_have_value("Our beagle Pixel.")


def test_a_double_tap_accepts_one_photo_and_the_next_comes_into_view(start, visit, folder):
    (folder / "c.txt").write_text("A grey cat sits on a wall, and looks at a garden far below it. " * 8)
    page = visit(start(folder, details=folder / "details.jsonl")[1], PHONE)
    expect(page.locator("#accept")).to_be_in_viewport(ratio=1)
    assert page.locator("#caption").evaluate("box => box.scrollHeight <= box.clientHeight")
    page.locator("#tags").evaluate("tags => tags.scrollIntoView()")
    expect(page.locator("#photo")).not_to_be_in_viewport()
    page.locator("#accept").dblclick()
    shows(page, "b", accepted=1)
    expect(page.locator("#photo")).to_be_in_viewport(ratio=1)
    page.locator("#accept").dblclick(position={"x": 5, "y": 5})
    expect(page.locator("#said")).to_contain_text("Accepted")
    shows(page, "d", accepted=2)


def test_a_reload_keeps_the_photo_and_the_filters_and_a_accepts_after_a_menu(start, visit, many):
    deep = many / ("a long journey/" * 12) / "the last day.png"
    deep.parent.mkdir(parents=True)
    Image.new("RGB", (16, 16)).save(deep)
    page = visit(start(many)[1])
    for name in (page.locator("#name .file"), page.locator("[aria-selected=true] .file")):
        expect(name).to_have_text("/the last day.png")
        expect(name).to_be_in_viewport(ratio=1)
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    page.locator("#show").focus()
    press(page, "ArrowDown", "j", "a")
    shows(page, "01", accepted=1)
    press(page, "Escape", "PageDown", "PageDown")
    shows(page, "21")
    page.reload()
    shows(page, "21")
    expect(page.locator("#show")).to_have_value("unchecked")


def test_shortcuts_work_on_other_layouts_and_an_emptied_caption_is_not_accepted(start, visit, folder):
    page = visit(start(folder, details=folder / "details.jsonl")[1])
    press_at(page, "ф", "KeyA")  # Russian
    shows(page, "b", accepted=1)
    press_at(page, "q", "KeyA")  # AZERTY's Q, and Dvorak's full stop, are no shortcuts.
    press_at(page, ".", "KeyE")
    press_at(page, "a", "KeyQ")
    shows(page, "d", accepted=2)
    press_at(page, "&", "Digit1")
    shows(page, "a", accepted=3)
    press_at(page, "e", "KeyD")  # Dvorak
    press(page, "ControlOrMeta+a", "Delete", "Enter")
    expect(page.locator("#said")).to_have_text("The caption is removed.")
    expect(page.locator("#badge")).to_have_text("No caption")
    shows(page, "a", accepted=3)
    assert sidecar(folder, "d") == "Another d."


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
        press(page, "u")
        shows(page, "b", accepted=1)
        expect(page.locator("#said")).to_contain_text("Undid")
        press(page, "u")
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
