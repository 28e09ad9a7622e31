"""The page's layout. Its behaviour is in script.js.jinja."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any

import gradio as gr

from .answers import Answers
from .examples import examples
from .stores import MAX_CAPTIONS
from .views import data_url, render

MAX_UPLOAD_MEGABYTES = 200
_UPLOAD_SECONDS = 600  # An upload is read at once, so its file need not stay.
_TITLE = "<h1>TTLLCap</h1><p>Captions a photo by finding sentences that fit it, then writing its own.</p>"
_RESTORE_PASTED = '() => sessionStorage.getItem("ttllcap-pasted") ?? ""'
_SAVE_PASTED = '(pasted) => { sessionStorage.setItem("ttllcap-pasted", pasted); }'
_TELL_SCRIPT = """(k, mmr_lambda, pasted) => {
    window.ttllcapSettings = { k, mmr_lambda, pasted };  // Kept, since the script may not have started yet.
    document.dispatchEvent(new Event("ttllcap-settings"));
}"""

THEME = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]).set(
    body_text_color_subdued="*neutral_600",
    block_title_text_color="*body_text_color",
    block_title_text_weight="600",
    input_placeholder_color="*neutral_500",
    input_placeholder_color_dark="*neutral_400",
)
CSS = render("style.css")


def build_page(answers: Answers) -> gr.Blocks:
    with gr.Blocks(
        title="TTLLCap", fill_width=True, analytics_enabled=False, delete_cache=(_UPLOAD_SECONDS, _UPLOAD_SECONDS)
    ) as page:
        gr.HTML(_TITLE, elem_id="title")
        with gr.Column(elem_id="columns"):
            # Gradio's own drop zones take no file while they hold one, and gr.Image opens it before we can refuse it.
            gr.HTML(
                render("page.html", examples={name: data_url(image) for name, image in examples().items()}),
                js_on_load=render("script.js", max_megabytes=MAX_UPLOAD_MEGABYTES),
                server_functions=[_as_function(answers.read_photo), _as_function(answers.caption)],
                apply_default_css=False,
                elem_id="captioning",
            )
            with gr.Column(elem_id="settings"):
                controls = _controls(answers)
        pasted = controls[-1]
        gr.on([control.change for control in controls], None, controls, js=_TELL_SCRIPT, api_visibility="private")
        pasted.change(None, pasted, js=_SAVE_PASTED, api_visibility="private")
        page.load(None, None, pasted, js=_RESTORE_PASTED, api_visibility="private")
    return page


def _controls(answers: Answers) -> tuple[gr.Slider, gr.Slider, gr.Textbox]:
    start, reach = answers.settings, answers.lambda_reach
    k = gr.Slider(
        *answers.k_range,
        start.k,
        step=1,
        label="K: captions to read",
        info="How many close captions the model reads first.",
    )
    mmr_lambda = gr.Slider(
        -reach,
        reach,
        start.mmr_lambda,
        step=0.05,
        label="λ: their variety",
        info="Below 0 they are more alike; above 0, less.",
    )
    pasted = gr.Textbox(
        label="Your own captions",
        info=f"The model borrows their wording in place of its own. One a line, up to {MAX_CAPTIONS:,}.",
        placeholder="For example: Our beagle Pixel asleep on the sofa.",
        lines=3,
        max_lines=8,
    )
    return k, mmr_lambda, pasted


def _as_function(method: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Gradio marks a server function with an attribute, which a method can't take."""
    return update_wrapper(lambda request: method(request), method)
