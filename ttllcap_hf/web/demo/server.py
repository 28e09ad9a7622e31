"""Serving the page, with all that visitors send kept in one temporary folder."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...pipeline_ttllcap import TTLLCapPipeline
from ...support.errors import TTLLCapError
from ..hosting import free_port
from .answers import Answers
from .page import CSS, MAX_UPLOAD_MEGABYTES, THEME, build_page


@contextmanager
def serve(
    captioner: TTLLCapPipeline, host: str = "127.0.0.1", port: int = 0, options: dict[str, Any] | None = None
) -> Iterator[str]:
    """Gives the page's URL. `options` are the processor's settings and the arguments of `generate`."""
    port = free_port(host, port)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="ttllcap-demo-", ignore_cleanup_errors=True)))
        answers = Answers(captioner, options or {}, folder)
        # Gradio fetches its own page as it starts, and a proxy would not find it. All downloads are done by now.
        stack.enter_context(_environment(GRADIO_TEMP_DIR=str(answers.uploads), no_proxy="*"))
        page = build_page(answers)
        stack.callback(page.close, verbose=False)
        try:
            _, url, _ = page.launch(
                server_name=f"[{host.strip('[]')}]" if ":" in host else host,
                server_port=port,
                theme=THEME,
                css=CSS,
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
