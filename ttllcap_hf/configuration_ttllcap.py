"""The configuration of the decoder and its trained additions."""

from os import PathLike
from typing import Any

from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .hub.layout import CHECKPOINT_VERSION, MODEL_AUTO_MAP, custom_pipelines, write_shim
from .support.errors import check_version


class TTLLCapConfig(PreTrainedConfig):
    """
    Args:
        text_config: the configuration of the causal language model.
        encoder_dim: the length of the encoder's vectors.
        cross_attention: whether each block attends to the encoder's vector.
        cross_attention_reduction: how many times narrower than the decoder the cross-attention is.
        vote_gates: whether the logits rise with the votes of the nearest captions, through learnt gates.
        lora_rank: the rank of rsLoRA on the queries, keys and values; 0 for none.
        lora_alpha: rsLoRA scales its update by `lora_alpha / sqrt(lora_rank)`.
        half_precision_on_gpu: whether `generate` runs float32 weights in 16 bits on a GPU.
        int8_on_cpu: whether a pipeline takes 8 bits unasked, on a CPU where they pay.
        trained_only: whether the saved weights leave out the decoder's, which `text_config` then names.
        training_record: the training's settings and validation scores, for the model's card.
    """

    model_type = "ttllcap"
    sub_configs_defaults = {"text_config": SubConfigSpec(config_class=AutoConfig, model_type="gpt2")}

    text_config: Any = None
    encoder_dim: int = 768
    cross_attention: bool = True
    cross_attention_reduction: int = 4
    vote_gates: bool = False
    lora_rank: int = 32
    lora_alpha: float = 32.0
    half_precision_on_gpu: bool = True
    int8_on_cpu: bool = False
    trained_only: bool = False
    training_record: dict[str, Any] | None = None
    format_version: int = CHECKPOINT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        check_version("The checkpoint", self.format_version, CHECKPOINT_VERSION)
        self.format_version = CHECKPOINT_VERSION
        super().__post_init__(**kwargs)
        self.tie_word_embeddings = getattr(self.text_config, "tie_word_embeddings", False)
        self.auto_map = dict(MODEL_AUTO_MAP)
        self.custom_pipelines = custom_pipelines()

    def save_pretrained(self, save_directory: str | PathLike[str], *args: Any, **kwargs: Any) -> None:
        # `pipeline` replaces the class names in this entry with the classes themselves.
        self.custom_pipelines = custom_pipelines()
        write_shim(save_directory)
        super().save_pretrained(save_directory, *args, **kwargs)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Does nothing, or transformers would copy this package's source into the next checkpoint."""


AutoConfig.register(TTLLCapConfig.model_type, TTLLCapConfig)
