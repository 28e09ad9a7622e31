"""The demo in Chromium."""

import re
import shutil

import pytest
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect, sync_playwright

from ttllcap_hf.web.demo.page import MAX_FILES, MAX_UPLOAD_MEGABYTES, serve
from ttllcap_hf.web.demo.stores import MAX_CAPTIONS

MARKUP = [
    "<b>red</b> <img src=x onerror=alert(1)>",
    "**blue** [a](b) $$x$$ &amp;",
    "${1+1} {{value}} `c` <|endoftext|>",
]
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 720}
QUESTIONS = re.compile("/component_server")
LOADING_MS = 120_000
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def url(captioner):
    with serve(captioner, options={"num_beams": 6, "read_text": False}) as url:
        yield url


@pytest.fixture(scope="module")
def loaded(url):
    """One page for all, as Gradio takes seconds to load. It can reach no other host, and must ask for none."""
    chromium, requested = shutil.which("chromium"), []
    assert chromium, "These tests need Debian's chromium package."
    flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"], reduced_motion="reduce")
        page.on("request", lambda request: requested.append(request.url))
        load(page, url)
        yield page
    assert url.startswith("http://127.0.0.1:")
    assert [address for address in requested if not address.startswith((url, "data:"))] == []


@pytest.fixture
def visit(loaded):
    """The page, with its settings as they began and the focus at its top."""

    def reset(photo=None, size=DESKTOP):
        loaded.set_viewport_size(size)
        loaded.get_by_label("Your own captions").fill("")
        loaded.get_by_label("number input for K").fill("4")
        loaded.get_by_label("number input for λ").fill("0")
        loaded.get_by_label("Read the words").uncheck()
        loaded.get_by_role("radio", name="Short").check()
        loaded.evaluate("scrollTo(0, 0)")
        loaded.locator("h1").click()
        if photo:
            choose(loaded, photo)
        return loaded

    return reset


@pytest.fixture
def shows(captioner):
    def check(page, photo, **settings):
        [best] = captioner(str(photo), return_details=True, num_beams=6, **settings)
        expect(page.locator("#retrieved .text")).to_have_text([row["caption"] for row in best["retrieved"]])
        expect(page.locator(".similarity")).to_have_text([f"{row['similarity']:.3f}" for row in best["retrieved"]])
        expect(page.locator("#caption")).to_have_text(best["generated_text"])
        expect(page.locator("#tags li")).to_have_text(best["tags"])
        doubtful = [claim["words"] for claim in best["claims"] if claim["probability"] < 0.5]
        expect(page.locator("#caption mark")).to_have_text(doubtful)

    return check


def load(page, url):
    page.goto(url, timeout=LOADING_MS)
    expect(page.get_by_label("Your own captions")).to_be_visible(timeout=LOADING_MS)


def choose(page, photo):
    page.locator("#upload input[type=file]").set_input_files(photo)


def paste(page, photo):
    script = """([bytes, name]) => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], name));
        document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }"""
    page.evaluate(script, [list(photo.read_bytes()), photo.name])


def drop(page, *paths, on="#title"):
    """As from a file manager, which no script in the page can imitate for a folder."""
    page.locator(on).scroll_into_view_if_needed()
    box, browser = page.locator(on).bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": data})


def tab_to(page, target):
    """Every stop on the way must show that it has the focus, and lie under nothing."""
    is_marked = """() => {
        const stop = document.activeElement.closest("#upload") ?? document.activeElement;
        const { x, y, width, height } = stop.getBoundingClientRect();
        const isOnTop = stop.contains(document.elementFromPoint(x + width / 2, y + Math.min(height / 2, 20)));
        return isOnTop && getComputedStyle(stop).outlineStyle === "solid";
    }"""
    for _ in range(8):
        page.keyboard.press("Tab")
        page.wait_for_function(is_marked)
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab does not lead to {target}.")


def test_it_shows_what_the_pipeline_gives_as_the_settings_change(visit, shows, captioner, photo_paths):
    def retrieved(photo, **settings):
        return [row["caption"] for row in captioner(photo, k=7, return_details=True, **settings)[0]["retrieved"]]

    photo, other, *_ = (path for path in photo_paths if retrieved(path, mmr_lambda=1.0) != retrieved(path))
    page = visit(photo)
    shows(page, photo)
    texts = page.locator("#caption, #alternatives li").all_inner_texts()
    assert len(set(texts)) == len(texts) > 1

    page.get_by_label("number input for K").fill("2.5")
    expect(page.locator("#answer .fault")).to_have_text("K must be a whole number from 1 to 12.")
    page.get_by_label("number input for K").fill("")
    shows(page, photo)
    page.get_by_label("number input for K").fill("7")
    shows(page, photo, k=7)
    page.get_by_label("number input for λ").fill("1")
    shows(page, photo, k=7, mmr_lambda=1.0)
    choose(page, other)
    shows(page, other, k=7, mmr_lambda=1.0)
    for style in ("Tags", "Detailed"):
        page.get_by_role("radio", name=style).check()
        shows(page, other, k=7, mmr_lambda=1.0, style=style.lower())
    expect(page.locator(".toast-body")).to_have_count(0)


def test_pasted_captions_are_the_store_outlast_a_reload_and_stay_text(visit, shows, photos, url):
    photo = photos / "red_square.png"
    page = visit(photo)
    box = page.get_by_label("Your own captions")
    box.fill("\n\n".join(MARKUP))
    expect(page.locator("#source")).to_have_text("Closest of your 3 captions")
    load(page, url)
    expect(box).to_have_value("\n\n".join(MARKUP))
    choose(page, photo)
    expect(page.locator("#source")).to_have_text("Closest of your 3 captions")
    assert sorted(page.locator("#retrieved .text").all_inner_texts()) == sorted(MARKUP)
    expect(page.locator("#retrieved .text *")).to_have_count(0)

    # By the clipboard, since `fill` lays out the page again for every line.
    page.evaluate(
        "text => navigator.clipboard.writeText(text)",
        "".join(f"a square of {n} dots\n" for n in range(MAX_CAPTIONS + 1)),
    )
    box.press("ControlOrMeta+v")
    expect(page.locator("#answer .fault")).to_contain_text("over the limit of 1,000")
    box.fill("")
    shows(page, photo)


def test_a_bad_file_is_named_and_a_rotated_heic_is_read(visit, shows, photos, tmp_path):
    page = visit(photos / "red_square.png")
    shows(page, photos / "red_square.png")
    choose(page, {"name": "<b>notes.jpg", "mimeType": "image/jpeg", "buffer": b"Not a photo."})
    expect(page.locator("#answer .fault")).to_contain_text("<b>notes.jpg is empty or not an image")
    expect(page.locator("#caption, #retrieved, #preview img")).to_have_count(0)
    with open(tmp_path / "film.mov", "wb") as film:
        film.truncate(MAX_UPLOAD_MEGABYTES * 2**20 + 1)
    choose(page, tmp_path / "film.mov")
    expect(page.locator("#answer .fault")).to_contain_text("film.mov is over 200 MB")
    (tmp_path / "empty.png").touch()
    choose(page, tmp_path / "empty.png")
    expect(page.locator("#answer .fault")).to_contain_text("empty.png is empty")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(photos / "red_stripe.png").resize((64, 32)).save(tmp_path / "phone.heic", exif=exif.tobytes())
    choose(page, tmp_path / "phone.heic")
    shows(page, tmp_path / "phone.heic")
    expect(page.locator("#preview img")).to_have_js_property("naturalHeight", 64)
    expect(page.locator(".fault")).to_have_count(0)


def test_it_shows_its_work_takes_a_photo_meanwhile_and_outlasts_a_lost_connection(visit, shows, photos):
    first, second, third = (photos / f"{name}.png" for name in ("red_square", "green_pillar", "red_stripe"))
    page, held = visit(first), []
    shows(page, first)
    page.route(QUESTIONS, lambda route: held.append(route), times=1)
    with page.expect_request(QUESTIONS):
        paste(page, second)
    expect(page.locator("#status")).to_have_text("Reading the photo…")
    expect(page.locator("#status")).to_be_visible()
    expect(page.locator("#caption, #retrieved, #preview img")).to_have_count(0)
    drop(page, third)
    held[0].continue_()
    shows(page, third)
    expect(page.locator("#preview img")).to_have_attribute("alt", third.name)
    expect(page.locator("#status")).to_be_empty()

    page.route(QUESTIONS, lambda route: route.abort(), times=1)
    choose(page, first)
    expect(page.locator("#answer .fault")).to_contain_text("The demo did not answer.")
    page.get_by_role("button", name="Try again").press("Enter")
    shows(page, first)
    expect(page.locator("#copy")).to_be_focused()
    paste(page, second)
    shows(page, second)
    expect(page.locator("#copy")).to_be_focused()


def test_a_folder_several_photos_and_files_of_captions_can_be_dropped(visit, shows, photos, tmp_path):
    (tmp_path / "trip" / "day 2").mkdir(parents=True)
    (tmp_path / "none").mkdir()
    first = shutil.copy(photos / "red_square.png", tmp_path / "trip" / "A.PNG")
    second = shutil.copy(photos / "green_pillar.png", tmp_path / "trip" / "day 2" / "b.png")
    (sidecar := tmp_path / "trip" / "A.txt").write_text("a carré rouge\r\n", encoding="utf-8-sig")
    page = visit()
    drop(page, tmp_path / "none")
    expect(page.locator("#answer .fault")).to_have_text("The folder none holds no photos.")
    drop(page, tmp_path / "trip")
    expect(page.locator("#which")).to_have_text("1 of 2: A.PNG")
    shows(page, first)
    page.get_by_role("button", name="Next photo").click()
    shows(page, second)
    for number in range(MAX_FILES):
        shutil.copy(second, tmp_path / "none" / f"c{number}.png")
    drop(page, tmp_path / "none", sidecar, first)
    expect(page.locator("#which")).to_have_text(f"1 of the first {MAX_FILES}: A.PNG")
    shows(page, first)

    box = page.get_by_label("Your own captions")
    box.fill("a typed square")
    drop(page, sidecar, on="#pasted")
    expect(box).to_have_value("a typed square\na carré rouge")
    expect(page.locator("#source")).to_have_text("Closest of your 2 captions")
    (tmp_path / "empty.txt").touch()
    drop(page, tmp_path / "empty.txt")
    expect(page.locator("#pasted-note")).to_contain_text(re.compile("^empty.txt "))
    expect(page.locator("#preview img")).to_have_attribute("alt", "A.PNG")

    for text in ("1. A red square.\n2. A green pillar.", "a.png\tA red square.\nb.png\tA green pillar."):
        box.fill("one square")
        expect(page.locator("#source")).to_have_text("Closest of your 1 caption")
        box.fill(text)
        expect(page.locator("#retrieved .text")).to_have_text(["A red square.", "A green pillar."])


def test_the_words_in_a_picture_are_shown_as_text(visit, tmp_path):
    sign = Image.new("RGB", (480, 160), "white")
    ImageDraw.Draw(sign).text((240, 80), "<b>OPEN</b>", "black", ImageFont.load_default(64), "mm")
    sign.save(tmp_path / "sign.png")
    page = visit(tmp_path / "sign.png")
    page.get_by_label("Read the words").check()
    expect(page.locator("#words li")).to_have_text(["<b>OPEN</b>"], timeout=LOADING_MS)
    expect(page.locator("#caption")).to_contain_text('reads "<b>OPEN</b>"')


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_keyboard_does_it_all_with_the_caption_in_view(visit, shows, photos, size):
    page, photo = visit(size=size), photos / "red_square.png"
    page.once("filechooser", lambda chooser: chooser.set_files(photo))
    caption = page.locator("[aria-live=polite] #caption")
    tab_to(page, page.get_by_role("button", name="Example: apple"))
    page.keyboard.press("Enter")
    expect(page.locator("#preview img")).to_have_attribute("alt", "Example: apple")
    expect(caption).to_be_in_viewport(ratio=1)
    expect(page.locator("#confidence")).to_be_in_viewport(ratio=1)
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, size["width"]]

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Space")
    shows(page, photo)
    tab_to(page, page.get_by_role("button", name="Copy the caption"))
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == caption.inner_text()

    tab_to(page, page.get_by_role("slider").first)
    place = page.get_by_role("slider").first.bounding_box()
    page.keyboard.press("End")
    shows(page, photo, k=12)
    assert page.get_by_role("slider").first.bounding_box() == pytest.approx(place, abs=1)
    if size == PHONE:
        controls = page.locator("#columns :is(button, input[type=range], input[type=number], label:has(input))")
        boxes = [control.bounding_box() for control in controls.filter(visible=True).all()]
        assert len(boxes) > 10 and min(min(box["width"], box["height"]) for box in boxes) >= 44
    tab_to(page, page.get_by_label("Your own captions"))
    page.keyboard.type("my square")
    expect(page.locator("#retrieved .text")).to_have_text(["my square"])
    expect(caption).to_be_in_viewport(ratio=1)
