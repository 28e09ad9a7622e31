"""The demo in Chromium."""

import re
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from ttllcap_hf.web.demo.page import MAX_UPLOAD_MEGABYTES
from ttllcap_hf.web.demo.server import serve
from ttllcap_hf.web.demo.stores import MAX_CAPTIONS

MARKUP = [
    "<b>red</b> <img src=x onerror=alert(1)>",
    "**blue** [a](b) $$x$$ &amp;",
    "${1+1} {{value}} `c` <|endoftext|>",
]
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 720}
QUESTIONS = re.compile("/component_server")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def url(captioner):
    with serve(captioner, options={"num_beams": 6}) as url:
        yield url


@pytest.fixture(scope="module")
def context():
    """One for all, as its cache spares each page the loading of Gradio. It can reach no other host."""
    chromium = shutil.which("chromium")
    assert chromium, "These tests need Debian's chromium package."
    flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser.new_context(permissions=["clipboard-read", "clipboard-write"], reduced_motion="reduce")


@pytest.fixture
def visit(context, url):
    """Opens the page as a new visitor. A request for any other address fails the test."""
    requested = []

    def open_page(photo=None, size=DESKTOP):
        page = context.new_page()
        page.set_viewport_size(size)
        page.on("request", lambda request: requested.append(request.url))
        page.goto(url)
        expect(page.get_by_label("Your own captions")).to_be_visible()
        if photo:
            choose(page, photo)
        return page

    assert url.startswith("http://127.0.0.1:")
    yield open_page
    for page in context.pages:
        page.close()
    assert [address for address in requested if not address.startswith((url, "data:"))] == []


@pytest.fixture
def shows(captioner):
    def check(page, photo, **settings):
        [best] = captioner(str(photo), return_details=True, num_beams=6, **settings)
        expect(page.locator("#retrieved .text")).to_have_text([row["caption"] for row in best["retrieved"]])
        expect(page.locator(".similarity")).to_have_text([f"{row['similarity']:.3f}" for row in best["retrieved"]])
        expect(page.locator("#caption")).to_have_text(best["generated_text"])

    return check


def choose(page, photo):
    page.locator("#upload input[type=file]").set_input_files(photo)


def hand_over(page, photo, event):
    """As a "drop" or a "paste" of the file does."""
    script = """([bytes, name, type]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        const kind = type === "drop" ? DragEvent : ClipboardEvent;
        document.body.dispatchEvent(new kind(type, { dataTransfer, clipboardData: dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [list(photo.read_bytes()), photo.name, event])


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
    expect(page.locator(".toast-body")).to_have_count(0)


def test_pasted_captions_are_one_visitors_store_and_stay_text(visit, shows, photos):
    photo = photos / "red_square.png"
    page = visit(photo)
    box = page.get_by_label("Your own captions")
    box.fill("\n\n".join(MARKUP))
    expect(page.locator("#source")).to_have_text("Closest of your 3 captions")
    page.reload()
    expect(box).to_have_value("\n\n".join(MARKUP))
    choose(page, photo)
    expect(page.locator("#source")).to_have_text("Closest of your 3 captions")
    assert sorted(page.locator("#retrieved .text").all_inner_texts()) == sorted(MARKUP)
    expect(page.locator("#retrieved .text *")).to_have_count(0)

    shows(visit(photos / "green_pillar.png"), photos / "green_pillar.png")

    page.bring_to_front()
    # By the clipboard, since `fill` lays out the page again for every line.
    page.evaluate("text => navigator.clipboard.writeText(text)", "\n".join(map(str, range(MAX_CAPTIONS + 1))))
    box.press("ControlOrMeta+v")
    expect(page.locator("#answer .fault")).to_contain_text("over the limit of 1,000")
    box.fill("")
    shows(page, photo)


def test_a_bad_file_is_named_and_a_rotated_heic_is_read(visit, shows, photos, tmp_path):
    page = visit(photos / "red_square.png")
    shows(page, photos / "red_square.png")
    choose(page, {"name": "<b>notes.jpg", "mimeType": "image/jpeg", "buffer": b"Not a photo."})
    expect(page.locator("#answer .fault")).to_have_text(
        "<b>notes.jpg can't be opened: it is damaged, or not a photo. Try a JPEG, PNG, HEIC or WebP file."
    )
    expect(page.locator("#caption, #retrieved, #preview img")).to_have_count(0)
    with open(tmp_path / "film.mov", "wb") as film:
        film.truncate(MAX_UPLOAD_MEGABYTES * 2**20 + 1)
    choose(page, tmp_path / "film.mov")
    expect(page.locator("#answer .fault")).to_contain_text("film.mov is over 200 MB")
    (tmp_path / "empty.png").touch()
    choose(page, tmp_path / "empty.png")
    expect(page.locator("#answer .fault")).to_contain_text("empty.png can't be opened")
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
        hand_over(page, second, "paste")
    expect(page.locator("#status")).to_have_text("Reading the photo…")
    expect(page.locator("#status")).to_be_visible()
    expect(page.locator("#caption, #retrieved, #preview img")).to_have_count(0)
    hand_over(page, third, "drop")
    held[0].continue_()
    shows(page, third)
    expect(page.locator("#preview img")).to_have_attribute("alt", third.name)
    expect(page.locator("#status")).to_be_empty()

    page.route(QUESTIONS, lambda route: route.abort(), times=1)
    choose(page, first)
    expect(page.locator("#answer .fault")).to_contain_text("The demo did not answer.")
    page.get_by_role("button", name="Try again").click()
    shows(page, first)


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_keyboard_does_it_all_with_the_caption_in_view(visit, shows, photos, size):
    page, photo = visit(size=size), photos / "red_square.png"
    page.on("filechooser", lambda chooser: chooser.set_files(photo))
    caption = page.locator("[aria-live=polite] #caption")
    tab_to(page, page.get_by_role("button", name="Example: balloon"))
    page.keyboard.press("Enter")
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
    page.keyboard.press("ArrowRight")
    shows(page, photo, k=5)
    tab_to(page, page.get_by_label("Your own captions"))
    page.keyboard.type("my square")
    expect(page.locator("#retrieved .text")).to_have_text(["my square"])
    expect(caption).to_be_in_viewport(ratio=1)
