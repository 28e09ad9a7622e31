"""Fewer image tokens: those that are alike become one, as in Token Merging (Bolya et al., 2023)."""

import torch


def merged(
    states: torch.Tensor, sizes: torch.Tensor, keys: torch.Tensor, count: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The states and sizes once the `count` even tokens whose keys are most like an odd one's have joined that one.

    `sizes`, (images, tokens, 1), is how many patches each token stands for.
    """
    keys = torch.nn.functional.normalize(keys, dim=2)
    likeness, partners = (keys[:, ::2] @ keys[:, 1::2].mT).max(2)
    order = likeness.argsort(dim=1, descending=True, stable=True)
    joining, staying = order[:, :count], order[:, count:]
    images = torch.arange(len(states), device=states.device)[:, None]

    def gathered(values: torch.Tensor) -> torch.Tensor:
        even, odd = values[:, ::2], values[:, 1::2].clone()
        odd.index_put_((images, partners.gather(1, joining)), even[images, joining], accumulate=True)
        return torch.cat([even[images, staying], odd], dim=1)

    new_sizes = gathered(sizes)
    return gathered(states * sizes).div_(new_sizes), new_sizes
