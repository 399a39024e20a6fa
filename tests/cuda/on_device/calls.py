"""Ways to call the back end that several files here share."""

import torch

from tests.contract.test_contract import fields
from tests.graph.test_attention import fused
from tests.support.samples import CANDIDATES, LONG, REFERENCES
from textmetrics.transport import Ragged


def sent(kernels, *batches):
    return [[kernels.upload(item) for item in batch] for batch in batches]


def packed(kernels, items):
    batch = Ragged.pack(items)
    return Ragged(kernels.upload(batch.values), batch.offsets)


def attention_with_gradients(device, reals, csr):
    leaves = [real.detach().to(device).requires_grad_() for real in reals]
    z = fused(*leaves, *csr)
    return [part.cpu() for part in (z, *torch.autograd.grad(z.square().sum(), leaves))]


def score(metric, candidates=(*CANDIDATES, "", LONG), others=(*REFERENCES, "a cat", LONG[:300])):
    return metric.score(candidates, **fields(metric, candidates, others))
