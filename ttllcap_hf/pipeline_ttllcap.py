"""The pipeline of `image-to-text` and `image-text-to-text`."""

from collections.abc import Sized
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from torch.utils.data import Dataset, IterableDataset
from transformers import GenerationConfig, Pipeline

from .captioner import Captioner
from .corpora.captions import as_sources, read_captions
from .datastore.store import is_store
from .hub.uploading import publish_checkpoint, take_push_options
from .library.personal_store import PersonalStore, open_corrections
from .loading import Sources, load_parts, set_precision
from .modeling_ttllcap import TTLLCapModel
from .photos.inputs import Array, ImageInput, IndexedInputs, image_inputs, is_one_image
from .processing_ttllcap import TTLLCapProcessor
from .records import Caption
from .settings import SETTING_NAMES, Settings
from .speed.precision import DEFAULT_PRECISION, Int8Flag, Precision
from .stages.choose import SCORE_NAMES
from .support.devices import choose_device
from .support.errors import TTLLCapError, refuse_unknown
from .support.pretrained import HUB_OPTIONS

_BATCHES_AT_ONCE = 20  # Within them, the encoder works on one while the decoder works on another.
_GENERATION_NAMES = [name for name in vars(GenerationConfig()) if name[0] != "_" and name != "return_dict_in_generate"]


class TTLLCapPipeline(Pipeline):
    """Captions one image, or any iterable of them. A list, a tuple or an array gives a list; the rest are streamed.

    An image is a path, an http(s) URL (with `timeout` in seconds), base64 or a data URI, bytes, a binary file, a PIL
    image, an array or a tensor, or a {"bytes", "path"} row.

    A call takes any setting of the processor or of `generate`. `num_return_sequences` gives alternatives, and
    `return_details=True` adds their confidence and scores, the tags and the retrieved captions. An image whose
    confidence is below `min_confidence` gets empty text.

    As in `image-text-to-text`, the image may be in a chat, which comes back with the caption as its next message
    unless `return_full_text=False`. The words of a chat or of `text` are ignored.
    """

    _load_processor = True
    _load_image_processor = _load_video_processor = _load_feature_extractor = _load_tokenizer = False
    corrections: PersonalStore | None = None

    def __init__(self, model: TTLLCapModel, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("device") is None and not getattr(model, "hf_device_map", None):
            kwargs["device"] = choose_device()  # transformers would take a Mac's MPS.
        super().__init__(model, *args, **kwargs)
        self.processor.to(self.device)
        if self.captioner.lazy_encoder.precision is None:
            set_precision(self.captioner, DEFAULT_PRECISION)

    @property
    def captioner(self) -> Captioner:
        return replace(self.processor.captioner(self.model), corrections=self.corrections)

    def __call__(
        self, inputs: Any = None, text: Any = None, *, images: Any = None, return_full_text: bool = True, **kwargs: Any
    ) -> Any:
        given = [each for each in (inputs, images, text if _chats_in(text) else None) if each is not None]
        if len(given) != 1:
            raise TTLLCapError("Give the pipeline its images once: as the first argument, as `images`, or in a chat.")
        [images] = given
        if chats := _chats_in(images):
            outputs = self([_image_in(chat) for chat in chats], **kwargs)
            for chat, row in ((chat, row) for chat, rows in zip(chats, outputs, strict=True) for row in rows):
                row["input_text"] = chat
                if return_full_text:
                    row["generated_text"] = [*chat, {"role": "assistant", "content": row["generated_text"]}]
            return outputs if chats is images else outputs[0]
        if kwargs.get("batch_size") is None:
            options = {name: value for name, value in kwargs.items() if name not in ("batch_size", "num_workers")}
            options = self._forward_params | self._sanitize_parameters(**options)[1]
            kwargs["batch_size"] = size = self._batch_size or self.captioner.configured(**options).batch_size()
            are_paths = isinstance(images, list | tuple) and all(isinstance(each, str | Path) for each in images)
            if are_paths and self.model.has_short_steps:  # Paths take no memory while they wait.
                kwargs |= {"batch_size": size * _BATCHES_AT_ONCE, "_share": size}
        if is_one_image(images):
            return super().__call__(ImageInput(images), **kwargs)
        if isinstance(images, list | tuple | Array):
            return super().__call__(list(image_inputs(images)), **kwargs) if len(images) else []
        if isinstance(images, Dataset) and isinstance(images, Sized) and not isinstance(images, IterableDataset):
            return super().__call__(IndexedInputs(images), **kwargs)
        return super().__call__(image_inputs(images), **kwargs)

    def _sanitize_parameters(
        self,
        return_details: bool | None = None,
        generate_kwargs: dict[str, Any] | None = None,
        timeout: float | None = None,
        _share: int | None = None,
        **options: Any,
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        refuse_unknown(options, [*SETTING_NAMES, *_GENERATION_NAMES, "return_details", "timeout"])
        Settings().updated(**{name: options[name] for name in SETTING_NAMES if name in options})
        given = {name: value for name, value in (options | (generate_kwargs or {})).items() if value is not None}
        given |= {"share": _share} if _share else {}
        reading = {} if timeout is None else {"timeout": timeout}
        if return_details is None:
            return reading, given, {}
        return reading, given | {"details": return_details}, {"return_details": return_details}

    def preprocess(self, image: Any, timeout: float | None = None) -> dict[str, Any]:
        # Decoding, retrieval and prompts work on whole batches, so they wait for `_forward`.
        return {"image": (image if isinstance(image, ImageInput) else ImageInput(image)).take(timeout)}

    def _forward(
        self, inputs: dict[str, Any], details: bool = False, share: int | None = None, **options: Any
    ) -> dict[str, Any]:
        """`share` is how many of the images are captioned together, if not all."""
        captioner, images = self.captioner.configured(**options), inputs["image"]
        is_batch = isinstance(images, list)
        images = images if is_batch else [images]
        results = []
        for result in chain.from_iterable(captioner.caption_photos(images, share or len(images), details=details)):
            if isinstance(result, TTLLCapError):
                raise result
            results.append(result)
        return {"result": results if is_batch else results[0]}

    def postprocess(self, outputs: dict[str, Caption], return_details: bool = False) -> list[dict[str, Any]]:
        rows = []
        for caption in outputs["result"].ranked():
            row: dict[str, Any] = {"generated_text": "" if caption.is_unsure else caption.text}
            if return_details:
                row |= {name: caption.candidates[0].scores.get(name) for name in SCORE_NAMES}
                row |= {
                    name: value for name, value in caption.details().items() if name not in ("caption", "alternatives")
                }
            rows.append(row)
        return rows

    def save_pretrained(self, save_directory: str | Path, **kwargs: Any) -> None:
        push_options = take_push_options(save_directory, kwargs)
        self.processor.save_pretrained(save_directory)
        self.model.save_pretrained(save_directory, **kwargs)
        if push_options:
            self.push_to_hub(**push_options)

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Publishes the model, its processor and a card in one commit, and returns the commit's URL."""
        return publish_checkpoint(self.model, self.captioner, repo_id, **options)


def _chats_in(value: Any) -> Any:
    """A list of chats as it is, one chat in a list, and for anything else an empty list."""

    def is_chat(each: Any) -> bool:
        return (
            isinstance(each, list | tuple) and bool(each) and all(isinstance(at, dict) and "role" in at for at in each)
        )

    return [value] if is_chat(value) else value if isinstance(value, list | tuple) and all(map(is_chat, value)) else []


def _image_in(chat: list[dict[str, Any]]) -> Any:
    """That of the last message that has one."""
    for content in (message.get("content") for message in reversed(chat)):
        parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
        found = [part[key] for part in parts for key in ("image", "url", "path", "base64", "image_url") if key in part]
        if len(found) == 1:
            return found[0].get("url", found[0]) if isinstance(found[0], dict) else found[0]
        if found:
            break
    raise TTLLCapError('A chat needs one image in a message\'s content, as in [{"type": "image", "url": "photo.jpg"}].')


def load_captioner(
    model: str | Path | None = None,
    *,
    encoder: str | Path | None = None,
    datastore: Any = None,
    add_captions: Any = None,
    caption_column: str | None = None,
    encoding: str | None = None,
    corrections: str | Path | None = None,
    device: Any = None,
    int8: Int8Flag = None,
    fast: bool = False,
    **options: Any,
) -> TTLLCapPipeline:
    """The pipeline of a checkpoint's folder or Hub id, or by default of the starter model.

    `encoder` and `datastore` replace the checkpoint's, and `datastore` may also be captions, as a file, a list or a
    Dataset, which are indexed once. `add_captions` are such captions too, but join the store, and lead where they fit.
    `caption_column` and `encoding` are those of such captions. `corrections` is a folder that was reviewed.
    `int8` is True for 8 bits, False for 32, or `auto` for 8 wherever they pay, which is the starter's default.
    `fast` gives up some quality for speed.
    `options` are the Hub's, such as `revision`, and defaults for every call.
    """
    Settings().updated(read_text=options.get("read_text"))  # Its extra may be missing.
    if fast and corrections is not None:
        raise TTLLCapError("fast sees photos too roughly to know a corrected one again; drop it, or corrections.")
    precision = Precision(int8, fast)
    device = choose_device(precision.device(device))
    hub_options = {name: options.pop(name) for name in (*HUB_OPTIONS, "subfolder") if name in options}
    captions, read = None, partial(read_captions, column=caption_column, encoding=encoding)
    if datastore is not None and not is_store(datastore):
        captions, datastore = list(read(as_sources(datastore))), None
    added = None if add_captions is None else list(read(as_sources(add_captions)))
    personal = None if corrections is None else open_corrections(corrections)
    captioner = load_parts(model, Sources(encoder, datastore, captions, added), device, precision, **hub_options)
    processor = TTLLCapProcessor.from_captioner(captioner)
    pipeline = TTLLCapPipeline(captioner.model, processor=processor, task="image-to-text", device=device, **options)
    pipeline.corrections = personal
    return pipeline
