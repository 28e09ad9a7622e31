import torch
from torch import nn

from ttllcap_hf.decoder.cross_attention import CrossAttention


def test_cross_attention_equals_full_attention_over_one_key():
    vectors = nn.functional.normalize(torch.randn(2, 16))
    branch, heads = CrossAttention(16, 48, reduction=4), 4
    nn.init.normal_(branch.output.weight)
    states, memory = torch.randn(2, 5, 48), vectors[:, None] * 16**0.5
    parts = nn.Linear(48, 12)(states), nn.Linear(16, 12)(memory), branch.value(memory)
    attended = nn.functional.scaled_dot_product_attention(*(p.unflatten(2, (heads, -1)).transpose(1, 2) for p in parts))
    full = branch.output(attended.transpose(1, 2).flatten(2))
    torch.testing.assert_close(branch(vectors)[:, None].expand_as(full), full)
