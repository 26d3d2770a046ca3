"""`scaled_dot_product_attention`, with each of its back ends as a kernel."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from .table import FLOATS, HALF_BITS, WIDE, Table, gradients, require


def _masking(q: Tensor, k: Tensor, mask: Tensor | None, is_causal: bool, align: str, window: int) -> dict[str, Any]:
    """PyTorch takes either a mask or `is_causal`, from the top left. All else goes into the mask."""
    queries, keys = q.shape[2], k.shape[2]
    first = 0 if align == "top_left" else keys - queries
    if not window and not (is_causal and (first or mask is not None)):
        return {"attn_mask": mask, "is_causal": is_causal}
    seen = torch.ones(queries, keys, dtype=torch.bool, device=q.device).tril(first if is_causal else first + window - 1)
    if window:
        seen = seen.triu(first - window + 1)
    if mask is not None:
        seen = mask & seen if mask.dtype == torch.bool else mask.masked_fill(~seen, -torch.inf)
    return {"attn_mask": seen}


def _attend(
    back_end: SDPBackend,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    *,
    is_causal: bool,
    align: str,
    window: int,
    scale: float,
    enable_gqa: bool,
    **shown: int,
) -> Tensor:
    options = {"scale": scale, "enable_gqa": enable_gqa, **_masking(q, k, mask, is_causal, align, window)}
    # With something to fall back on, PyTorch says which back end it would take, and does not raise.
    with sdpa_kernel(list(dict.fromkeys([back_end, SDPBackend.MATH])), set_priority=True):
        require(torch._fused_sdp_choice(q, k, v, **options) == back_end.value, "this back end declines the case")
        return F.scaled_dot_product_attention(q, k, v, **options)


def _saved(out: Tensor) -> tuple[Tensor, Tensor]:
    """Views, without padding, of the output and the logsumexp that a fused back end keeps for its backward op."""
    node: Any = out.grad_fn
    while not hasattr(node, "_saved_query"):
        node = node.next_functions[0][0]
    logsumexp = node._saved_logsumexp if hasattr(node, "_saved_logsumexp") else node._saved_log_sumexp
    return node._saved_output.data[..., : out.shape[3]], logsumexp.data.flatten(2)[..., : out.shape[2]]


def forward(
    back_end: SDPBackend,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None = None,
    *,
    stats: bool,
    **params: Any,
) -> tuple[Tensor, Tensor | None]:
    require(not stats or back_end != SDPBackend.MATH, "the math back end has no logsumexp")
    out = _attend(back_end, q.detach().requires_grad_() if stats else q, k, v, attn_mask, **params)
    return out, _saved(out)[1] if stats else None


def backward(
    back_end: SDPBackend,
    grad_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    output: Tensor,
    logsumexp: Tensor,
    attn_mask: Tensor | None = None,
    **params: Any,
) -> tuple[Tensor | None, ...]:
    """Autograd pads and aligns as the back end's backward op needs, and that op gets our saved outputs."""

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        out = _attend(back_end, q, k, v, attn_mask, **params)
        if back_end != SDPBackend.MATH:
            for saved, given in zip(_saved(out), (output, logsumexp), strict=True):
                saved.copy_(given)
        return out

    return gradients(attend, grad_out, q, k, v)


def add_to(table: Table) -> None:
    def add(name: str, back_end: SDPBackend, dtypes: Sequence[str], **contract: int) -> None:
        for op, function in (("attention", forward), ("attention_backward", backward)):
            table.add(op, functools.partial(function, back_end), dtypes, name=f"sdpa_{name}", contract=contract)

    add("math", SDPBackend.MATH, FLOATS)
    if table.on_cpu:
        add("flash", SDPBackend.FLASH_ATTENTION, WIDE)
        flash = SDPBackend.FLASH_ATTENTION
        # Its exponential is `fexp_u20`, a cubic that is off by up to 2^-13.
        cubic = {"intermediate_bits": 13}
        table.add("attention", functools.partial(forward, flash), [*HALF_BITS], name="sdpa_flash", contract=cubic)
        # Each block of queries adds its share into the gradients of the keys and the values.
        table.add(
            "attention_backward", functools.partial(backward, flash), [*HALF_BITS], name="sdpa_flash", stepwise=True
        )
    else:
        # These load 16 bytes at a time.
        add("flash", SDPBackend.FLASH_ATTENTION, [*HALF_BITS], alignment=16)
        add("efficient", SDPBackend.EFFICIENT_ATTENTION, ["f32", *HALF_BITS], alignment=16)
        add("cudnn", SDPBackend.CUDNN_ATTENTION, [*HALF_BITS], alignment=16)
