"""Linear layers with 8-bit weights and activations, run by ONNX Runtime on the CPU."""

from typing import Any

import numpy as np
import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from ..errors import TTLLCapError

try:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise TTLLCapError('int8 needs ONNX Runtime; install it with `pip install ".[int8]"` in a clone.') from error


def _weight_limit() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits, which overflow unless the weights keep to 7."""
    capabilities = torch.cpu.get_capabilities()
    exact = capabilities["architecture"] != "x86_64" or capabilities.get("avx512_vnni") or capabilities.get("avx_vnni")
    return 127 if exact else 63


class Int8Linear(nn.Module):
    """Each output has its own scale, and so has each token, so a caption does not depend on its batch."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        """`weight` is (inputs, outputs)."""
        super().__init__()
        self._bias = bias
        scales = weight.abs().amax(0).clamp_min(1e-12) / _weight_limit()
        constants = {
            "weight": (weight / scales).round().to(torch.int8).contiguous().numpy(),
            "weight_scales": scales.numpy(),
            "one": np.array(1, np.float32),
            "middle": np.array(128, np.uint8),
        }
        nodes = [
            helper.make_node("QuantizeLinear", ["x", "scales", "middles"], ["codes"], axis=0),
            helper.make_node(
                "MatMulIntegerToFloat",
                ["codes", "weight", "one", "weight_scales", "middle"],
                ["y"],
                domain="com.microsoft",
            ),
        ]
        inputs = [
            helper.make_tensor_value_info("x", TensorProto.FLOAT, ["tokens", weight.shape[0]]),
            helper.make_tensor_value_info("scales", TensorProto.FLOAT, ["tokens"]),
            helper.make_tensor_value_info("middles", TensorProto.UINT8, ["tokens"]),
        ]
        output = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["tokens", weight.shape[1]])
        initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
        model = helper.make_model(
            helper.make_graph(nodes, "linear", inputs, [output], initializers),
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
            ir_version=10,
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch runs between the layers.
        options.enable_cpu_mem_arena = False  # Every layer would keep an arena the size of its largest batch.
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        tokens = states.reshape(-1, states.shape[-1])
        scales = torch.maximum(tokens.amax(1), -tokens.amin(1)).clamp_min(1e-12) / 127
        feed = {"x": tokens.numpy(), "scales": scales.numpy(), "middles": np.full(len(tokens), 128, np.uint8)}
        result = torch.from_numpy(self._session.run(None, feed)[0])
        if self._bias is None:
            result *= scales[:, None]
        else:
            torch.addcmul(self._bias, result, scales[:, None], out=result)
        return result.unflatten(0, states.shape[:-1])


def quantize(decoder: Any) -> Any:
    """Replaces the linear layers of a decoder that has no LoRA left in it."""
    for name, layer in list(decoder.named_modules()):
        if isinstance(layer, Conv1D | nn.Linear):
            weight = layer.weight if isinstance(layer, Conv1D) else layer.weight.T
            decoder.set_submodule(name, Int8Linear(weight, layer.bias))
    return decoder
