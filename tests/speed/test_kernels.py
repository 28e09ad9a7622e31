import pytest
import torch
from transformers.pytorch_utils import Conv1D

from ttllcap_hf.speed.kernels import OneDnnProducts, has_dot_products, row_major_kernel


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("build", [lambda: Conv1D(7, 5), lambda: torch.nn.Linear(5, 7, bias=False)])
def test_outputs_and_gradients_equal_torchs_own(build, frozen):
    layer, states = build().requires_grad_(not frozen), torch.randn(2, 3, 5, requires_grad=True)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    sources = [states] if frozen else [states, *layer.parameters()]

    def results():
        output = layer(states)
        return output, torch.autograd.grad(output.square().sum(), sources)

    with OneDnnProducts():
        through_onednn = results()
    torch.testing.assert_close(through_onednn, results())


@pytest.mark.parametrize("operator", ["an_operator_that_is_gone", "mkldnn_linear"], ids=["gone", "another signature"])
def test_torchs_own_product_serves_if_the_private_operator_changes(operator):
    assert row_major_kernel(operator) is torch.mm is not row_major_kernel()


def test_vnni_is_not_counted_on_where_onednn_is_kept_from_it(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "avx512_core")
    assert not has_dot_products()
