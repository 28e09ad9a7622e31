"""How much self-attention each retrieved caption receives while the decoder writes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..captioner import Captioner
from ..decoder.adapters import merged_copy
from ..stages.prompt import PromptWriter, tokenize_text


@torch.no_grad()
def attention_on_captions(captioner: Captioner, vectors: np.ndarray, captions: Sequence[str]) -> np.ndarray:
    """(images, 2, k): for the lower and the upper half of the layers, the mean weight of a retrieved caption's token.

    The mean is over heads and over the positions that predict the caption. A prompt short of k captions gives NaN.
    """
    model, settings = captioner.model, captioner.settings
    decoder: Any = merged_copy(model.decoder)
    decoder.set_attn_implementation("eager")  # The only one that gives its weights.
    writer = PromptWriter(captioner.tokenizer, settings, captioner.max_prompt_tokens)
    inputs, prompts, _ = captioner.prepare(vectors)
    cross_terms = model.cross_terms(torch.from_numpy(inputs["encoder_vectors"]).to(model.device))
    written = tokenize_text(captioner.tokenizer, [settings.separator + caption for caption in captions])
    weights = np.full((len(vectors), 2, settings.k), np.nan)
    for image, (prompt, tokens) in enumerate(zip(prompts, written, strict=True)):
        conditions = {} if cross_terms is None else {"cross_terms": cross_terms[:, [image]]}
        input_ids = torch.tensor([prompt.token_ids + tokens[:-1]], device=model.device)
        layers = decoder(input_ids, output_attentions=True, use_cache=False, logits_to_keep=1, **conditions).attentions
        by_layer = torch.stack([layer[0, :, len(prompt.token_ids) - 1 :].float().mean((0, 1)) for layer in layers])
        halves = torch.stack([by_layer[: (len(layers) + 1) // 2].mean(0), by_layer[len(layers) // 2 :].mean(0)])
        for slot, positions in enumerate(writer.caption_positions(prompt)):
            weights[image, :, slot] = halves[:, positions].mean(1).cpu().numpy()
    return weights
