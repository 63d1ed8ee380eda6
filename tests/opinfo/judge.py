"""Runs one OpInfo sample on real and on fake tensors, and names the outcome."""

import re

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map_only

import fauxtensor

ENGINES = {
    "faux": lambda: fauxtensor.FakeMode(allow_real_inputs=True),
    "torch": lambda: FakeTensorMode(allow_non_fake_inputs=True),
}


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def describe(inputs, results):
    """For each result: what agreement takes, and what exactness takes besides."""
    storages = {}

    def storage_number(tensor):
        return storages.setdefault(tensor.untyped_storage()._cdata, len(storages))

    def describe_one(value):
        if not isinstance(value, torch.Tensor):
            return {"value": value}, {}
        needed = {"size": tuple(value.shape), "dtype": value.dtype, "device": value.device}
        needed |= {"layout": value.layout, "requires_grad": value.requires_grad}
        if value.layout != torch.strided:
            return needed, {}
        addressing = [s for n, s in zip(value.shape, value.stride(), strict=True) if n > 1]
        needed |= {
            "addressing": addressing if value.numel() else [],
            "offset": value.storage_offset(),
            "conj_neg": (value.is_conj(), value.is_neg()),
            "storage": storage_number(value),
        }
        return needed, {"stride": value.stride(), "nbytes": value.untyped_storage().nbytes()}

    for tensor in tensors_in(inputs):
        if tensor.layout == torch.strided:
            storage_number(tensor)
    return [describe_one(value) for value in tree_leaves(results)]


def attempt(entry, inputs):
    """The described results, or the exception."""
    first, args, kwargs = inputs
    try:
        results = entry(first, *args, **kwargs)
    except Exception as error:
        return error
    return describe(inputs, results)


def refusal(error):
    name = type(error).__name__
    if re.search("DataDependent|DynamicOutput", name):
        return "data-dependent"
    return "unsupported" if "Unsupported" in name else None


def judge(entry, sample, engine):
    """One of: exact, agrees, wrong, raises, rejected, accepts, data-dependent, unsupported.

    Also whether the real kernel accepted the sample, and what there is to show.
    """
    inputs = (sample.input, sample.args, sample.kwargs)
    mode = ENGINES[engine]()
    try:
        twins = tree_map_only(torch.Tensor, mode.from_tensor, inputs)
        with mode:
            fake = attempt(entry, twins)
    except Exception as error:
        fake = error
    real = attempt(entry, inputs)
    valid = not isinstance(real, Exception)
    if isinstance(fake, Exception):
        outcome = refusal(fake) or ("raises" if valid else "rejected")
    elif not valid:
        outcome = "accepts"
    elif fake == real:
        outcome = "exact"
    else:
        outcome = "agrees" if [f[0] for f in fake] == [r[0] for r in real] else "wrong"
    return outcome, valid, (real, fake)


def cross_reference(entry, sample):
    """The report on the sample's forward and backward pass."""
    inputs = [t for t in tensors_in((sample.input, sample.args, sample.kwargs)) if t.requires_grad]
    with fauxtensor.CrossRefMode(keep_going=True, exact=True) as mode:
        try:
            results = entry(sample.input, *sample.args, **sample.kwargs)
            outputs = [t for t in tensors_in(results) if t.requires_grad]
            if inputs and outputs:
                gradients = [t.detach() if t.is_sparse else torch.ones_like(t) for t in outputs]
                torch.autograd.grad(outputs, inputs, gradients, allow_unused=True)
        except RuntimeError:
            # Some samples have no derivative. CrossRef has compared any kernel's error.
            pass
    return mode.report
