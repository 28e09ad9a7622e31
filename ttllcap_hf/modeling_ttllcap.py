"""A frozen causal language model with rsLoRA, and with gates for votes or a cross-attention branch in each block."""

import copy
from collections.abc import Mapping
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    GenerationConfig,
    GenerationMixin,
    LogitsProcessorList,
    PreTrainedModel,
)
from transformers.modeling_outputs import CausalLMOutputWithPast

from .captioner import write
from .configuration_ttllcap import TTLLCapConfig
from .decoder import attention, beam_search, cross_attention
from .decoder.adapters import MergedDecoder, add_lora, merged_copy, quantize, shared_copy
from .decoder.attention import window
from .decoder.votes import Gated, Gates, Votes
from .encoders.factory import encoder_in_memory
from .hub.trained_weights import save_trained, whole_weights
from .hub.uploading import publish_checkpoint, take_push_options
from .stages.evidence import Evidence
from .stages.prompt import tokenize_text
from .support.devices import half_precision, steady_attention
from .support.errors import TTLLCapError
from .support.pretrained import HUB_OPTIONS, pinned

IGNORED = -100
_SMALL_DECODER = 150e6  # Parameters.


class TTLLCapModel(PreTrainedModel, GenerationMixin):
    config: TTLLCapConfig
    base_model_prefix = "ttllcap"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    is_newly_converted = False  # By `use_int8`, and not taken from the cache.

    def __init__(self, config: TTLLCapConfig, decoder: Any = None) -> None:
        """`decoder` is a loaded language model to build on; without it the weights are random."""
        super().__init__(config)
        self._merged = MergedDecoder()
        self.decoder = decoder if decoder is not None else AutoModelForCausalLM.from_config(config.text_config)
        text_config = self.decoder.config
        if text_config._attn_implementation is None:  # Becoming a sub-configuration clears it, and with it the mask.
            self.decoder.set_attn_implementation(self.decoder.get_correct_attn_implementation(None))
        if text_config.model_type in attention.MODEL_TYPES and text_config._attn_implementation == "sdpa":
            self.decoder.set_attn_implementation(attention.IMPLEMENTATION)
        self.cross_attention = nn.ModuleList(
            cross_attention.CrossAttention(
                config.encoder_dim, text_config.hidden_size, config.cross_attention_reduction
            )
            for _ in range(cross_attention.attach(self.decoder) if config.cross_attention else 0)
        )
        self.gates = Gates() if config.vote_gates else None
        self.loss_type = "ForCausalLM"  # Tells the Trainer that labels are shifted, for its count of tokens.
        self.post_init()
        if config.lora_rank:  # After `post_init`, which would redraw LoRA's zeros.
            add_lora(self.decoder, config.lora_rank, config.lora_alpha)
        self._freeze_decoder()
        # Tied weights are saved once. This tells the Trainer not to report the other names as missing.
        self._keys_to_ignore_on_save = set(self.all_tied_weights_keys)
        self._int8_decoder: list[Any] = []  # A list hides it from `state_dict`.

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, output_loading_info: bool = False, **kwargs: Any) -> Any:
        hub_options = {key: kwargs[key] for key in (*HUB_OPTIONS, "subfolder") if key in kwargs}
        config = kwargs.pop("config", None) or name
        saved = config if isinstance(config, TTLLCapConfig) else TTLLCapConfig.from_pretrained(config, **hub_options)
        kwargs.setdefault("use_safetensors", True)
        load = partial(super().from_pretrained, config=config, output_loading_info=True)
        if name is not None and saved.trained_only:
            decoder = str(kwargs.pop("decoder", None) or saved.text_config.name_or_path)
            weights = whole_weights(name, decoder, saved, hub_options)
            if kwargs.get("generation_config") is None:
                kwargs["generation_config"] = GenerationConfig.from_pretrained(name, **hub_options)
            # The stock loader takes the weights from memory, so each argument acts as on a whole checkpoint.
            model, info = load(None, *args, state_dict=weights, **kwargs)
            model.name_or_path = model.config.name_or_path = str(name)
            model.config.trained_only, model.config.text_config.name_or_path = False, decoder
        else:
            if name is not None and kwargs["use_safetensors"] and not hub_options.pop("subfolder", None):
                kwargs |= pinned(name, **hub_options)[1]
            model, info = load(name, *args, **kwargs)
        if missing := sorted(info["missing_keys"]):
            raise TTLLCapError(f"{name} is not a whole TTLLCap checkpoint: it lacks {missing[0]}.")
        cls._freeze_decoder(model)
        return (model, info) if output_loading_info else model

    def save_pretrained(
        self, save_directory: str | Path, *args: Any, trained_only: bool = False, **kwargs: Any
    ) -> None:
        """With `trained_only`, the frozen decoder is named and not saved."""
        push_options = take_push_options(save_directory, kwargs)
        if trained_only:
            save_trained(self, Path(save_directory))
        else:
            super().save_pretrained(save_directory, *args, **kwargs)
        if push_options:
            self.push_to_hub(**push_options, trained_only=trained_only)

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Publishes the weights and a card, and returns the commit's URL. The processor must be pushed there too."""
        return publish_checkpoint(self, None, repo_id, **options)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Does nothing, or transformers would copy this package's source into the next checkpoint."""

    def train(self, mode: bool = True) -> "TTLLCapModel":
        if mode:
            self._merged.release()  # Training needs the memory, and would outdate it.
        return super().train(mode)

    def to(self, *args: Any, **kwargs: Any) -> "TTLLCapModel":
        self._merged.release()  # Or it would hold the old device's memory until the next `generate`.
        return super().to(*args, **kwargs)

    def cpu(self) -> "TTLLCapModel":
        return self.to("cpu")

    def _freeze_decoder(self) -> None:
        for name, parameter in self.decoder.named_parameters():
            parameter.requires_grad_("lora_" in name)

    def _init_weights(self, module: nn.Module) -> None:
        """Cross-attention and the gates set their own first weights, and the decoder's class sets the rest."""

    def get_input_embeddings(self) -> nn.Module:
        return self.decoder.get_input_embeddings()

    def get_output_embeddings(self) -> nn.Module:
        return self.decoder.get_output_embeddings()

    @property
    def runs_unpadded(self) -> bool:
        return self.decoder.config._attn_implementation == attention.IMPLEMENTATION

    @property
    def has_short_steps(self) -> bool:
        """Whether the decoder is so quick on this CPU that more threads would mostly wait."""
        return self._runs_in_int8 and self.decoder.num_parameters() < _SMALL_DECODER

    @property
    def _runs_in_int8(self) -> bool:
        return bool(self._int8_decoder) and self.device.type == "cpu"

    def cross_terms(self, encoder_vectors: torch.Tensor | None) -> torch.Tensor | None:
        if not self.cross_attention:
            return None
        if encoder_vectors is None or encoder_vectors.shape[-1] != self.config.encoder_dim:
            raise TTLLCapError(
                f"This model needs encoder_vectors of length {self.config.encoder_dim} from its processor."
            )
        return torch.stack([branch(encoder_vectors) for branch in self.cross_attention])  # (blocks, images, hidden)

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        encoder_vectors: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        position_ids: torch.Tensor | None = None,
        segment_ids: torch.Tensor | None = None,
        cache: Any = None,
        logits_to_keep: int | torch.Tensor = 0,
        num_items_in_batch: torch.Tensor | int | None = None,
        label_smoothing: float = 0.0,
        votes: Mapping[str, torch.Tensor] | None = None,
        evidence: Evidence | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        """The language model's forward pass, conditioned on one unit vector per row.

        With `labels`, the logits are (labelled tokens, vocabulary): none are computed for the prompt. `segment_ids`
        puts several captions behind one prompt: 0 marks the prompt, and each caption sees only it and itself.
        `votes`, from training's collator, pass through the gates into those logits.
        `evidence` is for `generate`, and accepted here so that the same inputs fit both.
        """
        cross_terms = self.cross_terms(encoder_vectors)
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask, "position_ids": position_ids, **kwargs}
        if cross_terms is not None:
            inputs["cross_terms"] = cross_terms
        if labels is None:
            return self.decoder(**inputs, cache=cache, logits_to_keep=logits_to_keep)

        targets = nn.functional.pad(labels[:, 1:], (0, 1), value=IGNORED)
        present = torch.ones_like(input_ids, dtype=torch.bool) if attention_mask is None else attention_mask.bool()
        wanted = (targets != IGNORED) & present
        if self.runs_unpadded:
            layout = attention.Layout(present, attention.causal_visibility(present, segment_ids))
            positions = present.cumsum(1) - 1 if position_ids is None else position_ids
            logits = attention.run_decoder(self.decoder, layout, input_ids, positions, cross_terms, wanted)
        elif segment_ids is None:
            logits = self.decoder(**inputs).logits[wanted]
        else:
            raise TTLLCapError(
                f"captions_per_prompt above 1 needs a decoder of type {', '.join(attention.MODEL_TYPES)}."
            )
        logits = logits.float()
        if self.gates is not None and votes is not None:
            logits = self.gates.add_to(logits, **votes)
        loss = nn.functional.cross_entropy(logits, targets[wanted], reduction="sum", label_smoothing=label_smoothing)
        tokens = len(logits) if num_items_in_batch is None else num_items_in_batch
        return CausalLMOutputWithPast(loss=loss / tokens, logits=logits)

    def generate(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        encoder_vectors: torch.Tensor | None = None,
        evidence: Evidence | None = None,
        **kwargs: Any,
    ) -> Any:
        """The captions' tokens, without their prompts. Takes the processor's output and transformers' arguments."""
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        arguments = {"input_ids": input_ids, "attention_mask": mask, "encoder_vectors": encoder_vectors, **kwargs}
        if evidence is None:
            return self.search(**arguments)
        settings = evidence.settings
        if self.generation_value("return_dict_in_generate", kwargs):
            # Scores and attentions are those of the search's own captions, in its own order.
            if settings.has_rules or settings.prefix or settings.suffix or settings.style != "short":
                raise TTLLCapError(
                    "return_dict_in_generate can't be used with style, prefix, suffix, ban or limits on words."
                )
            if settings.consensus or settings.similarity_weight:
                raise TTLLCapError(
                    "return_dict_in_generate needs the processor's consensus and similarity_weight at 0."
                )
            return self.search(**arguments, votes=evidence.votes)
        captions = write(self, arguments, evidence, partial(encoder_in_memory, *evidence.encoder, self.device))
        wanted = self.generation_value("num_return_sequences", kwargs) or 1
        # Each image has equally many rows, so its captions repeat if too few are true.
        texts = [
            settings.separator + each.text for caption in captions for each in islice(cycle(caption.ranked()), wanted)
        ]
        tokenizer = evidence.wording.tokenizer
        rows = [torch.tensor(tokens, dtype=torch.long) for tokens in tokenize_text(tokenizer, texts)]
        return nn.utils.rnn.pad_sequence(rows, True, tokenizer.pad_token_id).to(self.device)

    def generation_value(self, name: str, arguments: Mapping[str, Any]) -> Any:
        """A call's own, or else the checkpoint's."""
        own = arguments.get(name), getattr(arguments.get("generation_config"), name, None)
        return next((value for value in own if value is not None), getattr(self.generation_config, name))

    def beams_for(self, arguments: Mapping[str, Any]) -> int:
        """A call's own, or else the checkpoint's, which grow to as many as the call wants captions."""
        beams = self.generation_value("num_beams", arguments) or 1
        if arguments.get("num_beams") or self.generation_value("do_sample", arguments):
            return beams
        return max(beams, self.generation_value("num_return_sequences", arguments) or 1)

    def room_after(self, attention_mask: torch.Tensor) -> int:
        """How many tokens can follow the longest prompt."""
        return window(self.config) - int(attention_mask.sum(1).max())

    @torch.no_grad()
    def search(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        encoder_vectors: torch.Tensor | None = None,
        generation_config: Any = None,
        guide: Any = None,
        votes: Votes | None = None,
        **kwargs: Any,
    ) -> Any:
        """The decoder's own sequences. A `guide` changes the scores of their tokens at each step."""
        config = copy.deepcopy(generation_config or self.generation_config)
        config.update(**self.generation_config.to_dict(), defaults_only=True)
        others = config.update(**kwargs)
        input_ids, attention_mask = input_ids.to(self.device), attention_mask.to(self.device)
        encoder_vectors = None if encoder_vectors is None else encoder_vectors.to(self.device)
        if (config.max_new_tokens or 0) > (room := self.room_after(attention_mask)):
            raise TTLLCapError(f"The prompt leaves the decoder room for {room} tokens; lower max_new_tokens or k.")
        if self.gates is not None:
            if votes is None:
                raise TTLLCapError(
                    "This model reads votes: it needs voted_words above 0, and its processor's whole output."
                )
            guide = Gated(self.gates, votes, guide)
        with steady_attention(self.device):
            if self.runs_unpadded and not others and beam_search.supports(config):
                decoder, cross_terms = self._inference_decoder(), self.cross_terms(encoder_vectors)
                return beam_search.beam_search(decoder, input_ids, attention_mask, cross_terms, config, guide)
            if guide is not None:
                steps = [*(others.get("logits_processor") or ()), beam_search.as_logits_processor(guide, input_ids)]
                others["logits_processor"] = LogitsProcessorList(steps)
            return self._stock_generate(input_ids, attention_mask, encoder_vectors, config, others)

    def _stock_generate(
        self, input_ids: torch.Tensor, mask: torch.Tensor, vectors: torch.Tensor | None, config: Any, others: dict
    ) -> Any:
        arguments = {"input_ids": input_ids, "attention_mask": mask, "generation_config": config, **others}
        if self.cross_attention:
            output = super().generate(**arguments, encoder_vectors=vectors)
        else:  # The decoder's own loop also knows caches that are not attention's.
            output = self._inference_decoder().generate(**arguments)
        if isinstance(output, torch.Tensor):
            return output[:, input_ids.shape[1] :]
        output.sequences = output.sequences[:, input_ids.shape[1] :]
        return output

    def _inference_decoder(self) -> Any:
        if self._runs_in_int8:
            return self._int8_decoder[0]
        halve = self.config.half_precision_on_gpu and self.dtype == torch.float32
        dtype = half_precision(self.device) if halve else None
        return merged_copy(self.decoder, dtype) if self.training else self._merged.of(self.decoder, dtype)

    def use_int8(self, *, origin: str | None = None) -> "TTLLCapModel":
        """Makes `generate` use an 8-bit copy of the weights as they are now. Saving still writes the originals."""
        if self.device.type != "cpu" or not self.runs_unpadded:
            raise TTLLCapError(f"int8 needs the CPU and a decoder of type {', '.join(attention.MODEL_TYPES)}.")
        self._int8_decoder = [shared_copy(self.decoder, torch.float32)]
        self.is_newly_converted = quantize(self._int8_decoder[0], origin)
        return self


AutoModel.register(TTLLCapConfig, TTLLCapModel)
AutoModelForImageTextToText.register(TTLLCapConfig, TTLLCapModel)
