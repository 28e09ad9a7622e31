"""The page's layout, and serving it. Its behaviour is in script.js.jinja."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from ...photos.search import photo_suffixes
from ...pipeline_ttllcap import TTLLCapPipeline
from ...settings import STYLES
from ...support.errors import TTLLCapError
from ..hosting import free_port
from .answers import Answers, data_url, render
from .stores import MAX_CAPTIONS

MAX_UPLOAD_MEGABYTES = 200
MAX_FILES = 100  # Of one drop.
_UPLOAD_SECONDS = 600  # An upload is read soon, so its file need not stay.
_EXAMPLES = Path(__file__).with_name("examples")  # Drawn by a program, so that the package ships nobody's photo.
_TITLE = "<h1>TTLLCap</h1><p>Captions a photo by finding sentences that fit it, then writing its own.</p>"
_RESTORE_PASTED = '() => sessionStorage.getItem("ttllcap-pasted") ?? ""'
_SAVE_PASTED = '(pasted) => { sessionStorage.setItem("ttllcap-pasted", pasted); }'
_TELL_SCRIPT = """(style, read_text, k, mmr_lambda, pasted) => {
    window.ttllcapSettings = { style, read_text, k, mmr_lambda, pasted };  // Kept, as the script may start later.
    document.dispatchEvent(new Event("ttllcap-settings"));
}"""
_THEME = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]).set(
    body_text_color_subdued="*neutral_600",
    block_title_text_color="*body_text_color",
    block_title_text_weight="600",
    checkbox_border_color="*neutral_500",
    checkbox_border_color_dark="*neutral_400",
    input_placeholder_color="*neutral_500",
    input_placeholder_color_dark="*neutral_400",
)


@contextmanager
def serve(
    captioner: TTLLCapPipeline, host: str = "127.0.0.1", port: int = 0, options: dict[str, Any] | None = None
) -> Iterator[str]:
    """Gives the page's URL. All that visitors send is kept in one temporary folder."""
    port = free_port(host, port)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="ttllcap-demo-", ignore_cleanup_errors=True)))
        answers = Answers(captioner, options or {}, folder)
        # Gradio fetches its own page as it starts, and a proxy would not find it. All downloads are done by now.
        stack.enter_context(_environment(GRADIO_TEMP_DIR=str(answers.uploads), no_proxy="*"))
        page = _page(answers)
        stack.callback(page.close, verbose=False)
        try:
            _, url, _ = page.launch(
                server_name=f"[{host.strip('[]')}]" if ":" in host else host,
                server_port=port,
                theme=_THEME,
                css=render("style.css"),
                max_file_size=f"{MAX_UPLOAD_MEGABYTES}mb",
                footer_links=[],
                quiet=True,
                prevent_thread_lock=True,
                # Left unset, these follow the environment.
                share=False,
                ssr_mode=False,
                mcp_server=False,
                run_history=False,
                enable_monitoring=False,
            )
        except OSError as error:
            raise TTLLCapError(f"Port {port} is taken; choose another with --port.") from error
        yield url


def _page(answers: Answers) -> gr.Blocks:
    limits = {"max_megabytes": MAX_UPLOAD_MEGABYTES, "max_files": MAX_FILES, "photo_suffixes": sorted(photo_suffixes())}
    with gr.Blocks(
        title="TTLLCap", fill_width=True, analytics_enabled=False, delete_cache=(_UPLOAD_SECONDS, _UPLOAD_SECONDS)
    ) as page:
        gr.HTML(_TITLE, elem_id="title")
        with gr.Column(elem_id="columns"):
            # Gradio's own drop zones take no file while they hold one, and gr.Image opens it before we can refuse it.
            gr.HTML(
                render("page.html", examples={path.stem: data_url(path) for path in sorted(_EXAMPLES.glob("*.png"))}),
                js_on_load=render("script.js", **limits),
                server_functions=[
                    answers.replying(answers.read_photo),
                    answers.replying(answers.read_captions),
                    answers.replying(answers.caption),
                ],
                apply_default_css=False,
                elem_id="captioning",
            )
            with gr.Column(elem_id="settings"):
                controls = _controls(answers)
                gr.HTML('<p id="pasted-note" class="note" role="status"></p>')
        pasted = controls[-1]
        gr.on([control.change for control in controls], None, controls, js=_TELL_SCRIPT, api_visibility="private")
        pasted.change(None, pasted, js=_SAVE_PASTED, api_visibility="private")
        page.load(None, None, pasted, js=_RESTORE_PASTED, api_visibility="private")
    return page


def _controls(answers: Answers) -> tuple[gr.Radio, gr.Checkbox, gr.Slider, gr.Slider, gr.Textbox]:
    start, reach = answers.settings, answers.lambda_reach
    style = gr.Radio([(name.capitalize(), name) for name in STYLES], value=start.style, label="Style", elem_id="style")
    read_info = None if answers.can_read_text else "This needs the ocr extra."
    read_text = gr.Checkbox(
        start.read_text,
        label="Read the words in the picture",
        info=read_info,
        interactive=answers.can_read_text,
        elem_id="read-text",
    )
    k_info = "How many close captions the model reads first."
    k = gr.Slider(*answers.k_range, start.k, step=1, label="K: captions to read", info=k_info)
    lambda_info = "With K above 0: below 0 they are more alike; above 0, less."
    mmr_lambda = gr.Slider(-reach, reach, start.mmr_lambda, step=0.05, label="λ: their variety", info=lambda_info)
    pasted = gr.Textbox(
        label="Your own captions",
        info=f"The model borrows their wording in place of its own. Type, paste or drop up to {MAX_CAPTIONS:,}.",
        placeholder="For example: Our beagle Pixel asleep on the sofa.",
        lines=3,
        max_lines=8,
        elem_id="pasted",
    )
    return style, read_text, k, mmr_lambda, pasted


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
