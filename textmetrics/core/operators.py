"""PyTorch custom operators, registered from Python so that the extension links no PyTorch."""

from collections.abc import Callable
from typing import Any

import torch

Rule = Callable[..., Any]


def define(
    name: str, schema: str, run: Rule, fake: Rule, batched: Rule, keep: Rule, backward: Rule
) -> Rule:
    """Registers ``torch.ops.textmetrics.NAME``, and returns the function by which to call it.

    ``fake`` gives empty outputs of the right shapes. ``batched(operator, *inputs)`` serves
    ``vmap``: each tensor has a new first axis, as each output must. ``keep`` and ``backward`` are
    autograd's ``setup_context`` and ``backward``.
    """
    qualified = f"textmetrics::{name}"
    # Unlike `torch.library.custom_op`, these do not import the compiler, which takes seconds.
    torch.library.define(qualified, " ".join(schema.split()), tags=(torch.Tag.pt2_compliant_tag,))
    torch.library.impl(qualified, "default", run)
    torch.library.register_fake(qualified, fake)
    torch.library.register_autograd(qualified, backward, setup_context=keep)
    operator = getattr(torch.ops.textmetrics, name).default

    def mapped(info: Any, axes: tuple[Any, ...], *inputs: Any) -> tuple[Any, Any]:
        def leading(value: Any, axis: int | None) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            return (
                value.expand(info.batch_size, *value.shape)
                if axis is None
                else value.movedim(axis, 0)
            )

        outputs = batched(operator, *map(leading, inputs, axes))
        return outputs, (0,) * len(outputs)

    torch.library.register_vmap(qualified, mapped)

    # `torch.func` cannot yet use an operator's own formula, so it gets the same one this way.
    class Transformable(torch.autograd.Function):
        generate_vmap_rule = True

        @staticmethod
        def forward(*inputs: Any) -> Any:
            return operator(*inputs)

    Transformable.setup_context = staticmethod(keep)  # type: ignore[method-assign]
    Transformable.backward = staticmethod(backward)  # type: ignore[method-assign]

    def call(*inputs: Any) -> Any:
        transformed = torch._C._are_functorch_transforms_active()  # noqa: SLF001
        return Transformable.apply(*inputs) if transformed else operator(*inputs)

    return call


def one_by_one(operator: Rule, *inputs: Any) -> tuple[torch.Tensor, ...]:
    """The rule for ``vmap`` that always works."""
    count = len(next(value for value in inputs if isinstance(value, torch.Tensor)))
    results = (
        operator(*(value[k] if isinstance(value, torch.Tensor) else value for value in inputs))
        for k in range(count)
    )
    return tuple(map(torch.stack, zip(*results, strict=True)))
