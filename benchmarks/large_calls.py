"""Programs of one large call each, for temporaries.py."""

import functools
import importlib
import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional
from torch.utils._pytree import tree_leaves, tree_map_only

# A function, and its arguments by position and by name.
Program = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]
Layout = Callable[[torch.Tensor], torch.Tensor]

ELEMENTS = 1 << 22
SAMPLES_OF_AN_ENTRY = 6
SLOW_ENTRIES = ("eig", "svd", "pca", "pinv", "matrix_rank", "cond", "lstsq", "norm_nuc")


def reversed_layout(tensor: torch.Tensor) -> torch.Tensor:
    order = tuple(reversed(range(tensor.dim())))
    return tensor.permute(order).contiguous().permute(order)


def with_gaps(tensor: torch.Tensor) -> torch.Tensor:
    return torch.stack([tensor, tensor], -1)[..., 0]


def channels_last(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if tensor.dim() > 2 else tensor


FORMS: list[tuple[torch.dtype, Layout]] = [
    (torch.float32, torch.Tensor.contiguous),
    (torch.bfloat16, torch.Tensor.contiguous),
    (torch.float32, reversed_layout),
    (torch.float16, with_gaps),
    (torch.float32, channels_last),
    (torch.int32, torch.Tensor.contiguous),
    (torch.bool, torch.Tensor.contiguous),
]


def _grown(factor: int, layout: Layout, tensor: torch.Tensor) -> torch.Tensor:
    """Tiles keep indices and probabilities valid."""
    return layout(tensor.repeat([factor if size > 1 else 1 for size in tensor.shape]))


def of_entry(entry: Any) -> Iterator[Program]:
    elements = ELEMENTS >> 4 if any(part in entry.name for part in SLOW_ENTRIES) else ELEMENTS
    draw = random.Random(entry.name)
    for dtype, layout in FORMS:
        if dtype not in entry.supported_dtypes("cuda"):
            continue
        samples = [(s.input, s.args, s.kwargs) for s in entry.sample_inputs("cuda", dtype)]
        programs = []
        for first, args, kwargs in samples:
            leaves = tree_leaves((first, args, kwargs))
            tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
            if any(each.layout != torch.strided for each in tensors):
                continue
            factors = [
                int((elements / each.numel()) ** (1 / sum(size > 1 for size in each.shape)))
                for each in tensors
                if each.numel() > 1
            ]
            if factors and min(factors) > 0:
                programs.append((min(factors), ((first, *args), kwargs)))
        for factor, call in draw.sample(programs, min(len(programs), SAMPLES_OF_AN_ENTRY)):
            grow = functools.partial(_grown, factor, layout)
            yield entry.op, *tree_map_only(torch.Tensor, grow, call)


def _uniform(dtype: torch.dtype, layout: Layout, *sizes: int) -> torch.Tensor:
    return layout(torch.rand(sizes, device="cuda").to(dtype))


def _indices(count: int, *sizes: int) -> torch.Tensor:
    return torch.randint(count, sizes, device="cuda")


def convolutions(seed: int) -> Iterator[Program]:
    draw = random.Random(seed)
    for _ in range(40):
        rank, transposed = draw.choice([1, 2, 2, 2, 2, 2, 3]), draw.random() < 0.1
        side = draw.choice({1: [512, 3000], 2: [7, 14, 28, 56, 128, 224], 3: [16, 48]}[rank])
        widths = [c for c in (32, 64, 96, 128, 256, 512, 1024) if c * side**rank <= 1 << 22]
        inputs, outputs = draw.choice([3, *widths, *widths]), draw.choice(widths)
        groups = 1 if inputs == 3 else draw.choice([1, 1, 1, 1, 8, inputs])
        outputs = inputs if groups == inputs else outputs
        kernel, stride = (
            draw.choice([1, 1, 3, 3, 3, 5, 7][: 9 - rank - rank // 3]),
            draw.choice([1, 1, 2]),
        )
        dtype = draw.choice([torch.float32, torch.bfloat16, torch.float16])
        layout = draw.choice([FORMS[0], FORMS[0], FORMS[4]])[1]
        new = functools.partial(_uniform, dtype, layout)
        channels = (inputs, outputs // groups) if transposed else (outputs, inputs // groups)
        function = getattr(functional, f"conv{'_transpose' * transposed}{rank}d")
        image = new(draw.choice([2, 16, 64]), inputs, *[side] * rank)
        options = {"stride": stride, "padding": kernel // 2, "groups": groups}
        yield function, (image, new(*channels, *[kernel] * rank)), options


def along_dimensions(shape: tuple[int, ...]) -> Iterator[Program]:
    """The kernels that plan their work by the sizes."""
    names = (
        "sum mean prod amax max argmax std logsumexp nansum all any norm median nanmedian mode "
        "cumsum cumprod cummax logcumsumexp sort argsort softmax log_softmax count_nonzero"
    )
    for dtype, layout in FORMS[:4] + FORMS[5:]:
        tensor = _uniform(dtype, layout, *shape)
        for name in names.split():
            yield getattr(torch, name), (tensor,), {}
            for dim in range(len(shape)):
                yield getattr(torch, name), (tensor,), {"dim": dim}
        for dim, count in itertools.product(range(len(shape)), (1, 50, 3000)):
            yield torch.topk, (tensor, count, dim), {}
            yield torch.kthvalue, (tensor, count, dim), {}


def selections(shape: tuple[int, ...]) -> Iterator[Program]:
    for dtype, layout in FORMS[:4]:
        tensor, other = (_uniform(dtype, layout, *shape) for _ in range(2))
        mask, rows = torch.ones_like(tensor, dtype=torch.bool), _indices(shape[0], shape[0])
        everywhere = [_indices(size, *shape) for size in shape]
        calls: list[tuple[Any, ...]] = [
            (torch.nonzero, tensor + 1),
            (torch.masked_select, tensor, mask),
            (torch.masked_scatter, tensor, mask, other),
            (torch.take, tensor, everywhere[0]),
            (torch.bincount, everywhere[0].flatten(), tensor.flatten()),
            (torch.multinomial, tensor + 1, 8, True),
            (torch.isin, tensor, other[0]),
            (torch.randperm, tensor.numel()),
            (torch.repeat_interleave, tensor, torch.full_like(rows, 2), 0),
            (torch.index_add, tensor, 0, rows, other),
            (
                functional.embedding,
                _indices(shape[0], 8, 2048) if len(shape) == 2 else rows,
                tensor,
            ),
        ]
        for key in (mask,), (rows,), (slice(None), rows % shape[-1]), tuple(everywhere):
            calls.append((torch.Tensor.__getitem__, tensor, key))
        for key, accumulate in itertools.product(
            [(mask,), (rows,), tuple(everywhere)], [False, True]
        ):
            values = other.flatten() if key[0] is mask else other
            calls.append((torch.index_put, tensor, key, values, accumulate))
        for function, *args in calls:
            yield function, tuple(args), {"device": "cuda"} if function is torch.randperm else {}
        for inverse in False, True:
            options = {"return_inverse": inverse, "return_counts": inverse}
            yield torch.unique, (everywhere[0],), options
            yield torch.unique_consecutive, (everywhere[0],), options
        for mode in ("sum", "mean", "max") if len(shape) == 2 else ():
            yield functional.embedding_bag, (_indices(shape[0], 512, 64), tensor), {"mode": mode}


def transforms(shape: tuple[int, ...]) -> Iterator[Program]:
    names = "fft ifft rfft irfft fft2 rfft2 irfft2 fftn rfftn"
    for name, (dtype, layout) in itertools.product(names.split(), (FORMS[0], FORMS[2])):
        tensor, function = _uniform(dtype, layout, *shape), getattr(torch.fft, name)
        yield function, (tensor,), {}
        if name.endswith("fft"):
            yield function, (tensor,), {"dim": 0}
            yield function, (tensor.to(torch.complex64), 3001), {}


def solvers(shape: tuple[int, ...]) -> Iterator[Program]:
    for dtype in torch.float32, torch.float64:
        plain = _uniform(dtype, torch.Tensor.contiguous, *shape)
        matrix = plain + plain.mT + 2 * shape[-1] * torch.eye(shape[-1], device="cuda")
        names = "inv cholesky det slogdet lu lu_factor qr eigh eigvalsh svd svdvals matrix_exp"
        for name in names.split():
            yield getattr(torch.linalg, name), (matrix / shape[-1],), {}
        for function in torch.linalg.solve, torch.cholesky_solve, torch.linalg.lstsq:
            yield function, (matrix, plain), {}
        yield torch.linalg.solve_triangular, (matrix, plain), {"upper": True}
        yield torch.cholesky_inverse, (matrix,), {}


def layers(form: tuple[torch.dtype, Layout]) -> Iterator[Program]:
    new, f = functools.partial(_uniform, *form), functional
    for sizes in (32, 64, 2048), (8, 64, 96, 96), (2, 32, 32, 48, 48):
        image, rank, scale = new(*sizes), len(sizes) - 2, new(sizes[1])
        for name in "max_pool", "avg_pool", "adaptive_avg_pool", "adaptive_max_pool":
            yield getattr(f, f"{name}{rank}d"), (image, 3), {}
        smooth = ("linear", "bilinear", "trilinear")[rank - 1]
        for mode in "nearest", "nearest-exact", "area", smooth, "bicubic":
            yield f.interpolate, (image,), {"scale_factor": 2, "mode": mode}
        yield f.interpolate, (image,), {"scale_factor": 0.5, "mode": smooth, "antialias": True}
        for mode in "reflect", "replicate":
            yield f.pad, (image, (1, 1) * rank, mode), {}
        for training in False, True:
            yield f.batch_norm, (image, new(sizes[1]), new(sizes[1]), scale, scale, training), {}
        yield f.group_norm, (image, 8, scale, scale), {}
        yield f.instance_norm, (image, None, None, scale, scale), {}
        yield f.layer_norm, (image, sizes[-1:], new(sizes[-1]), new(sizes[-1])), {}
        yield f.rms_norm, (image, sizes[-1:], new(sizes[-1])), {}
        yield f.prelu, (image, scale), {}
        yield f.dropout, (image,), {}
        yield f.grid_sample, (image, new(sizes[0], *sizes[2:], rank)), {"align_corners": False}
        yield f.cross_entropy, (image, _indices(sizes[1], sizes[0], *sizes[2:])), {}
        for function in f.pixel_shuffle, f.pixel_unshuffle, f.channel_shuffle, f.unfold:
            yield function, (image, 2), {}
    yield f.fold, (new(8, 256, 95 * 95), (96, 96), 2), {}
    yield torch.ops.aten.thnn_conv2d, (new(8, 64, 96, 96), new(32, 64, 3, 3), (3, 3)), {}
    for power in 1, 2, 3:
        yield torch.cdist, (new(1024, 32), new(768, 32), power), {}
        yield f.pdist, (new(1024, 32), power), {}
    lengths = [400] * 32, [50] * 32
    yield f.ctc_loss, (new(400, 32, 256), _indices(255, 32, 50) + 1, *lengths), {}
    for width, heads, masked in itertools.product((64, 128), (4, 16), (False, True)):
        query, key = new(4, 16, 1024, width), new(4, heads, 1024, width)
        mask = torch.ones(4, 1, 1024, 1024, dtype=torch.bool, device="cuda") if masked else None
        yield f.scaled_dot_product_attention, (query, key, key, mask), {"enable_gqa": heads < 16}


def sources() -> list[Callable[[], Iterator[Program]]]:
    """Each can run in a process of its own."""
    entries = importlib.import_module("torch.testing._internal.common_methods_invocations").op_db
    shapes = [(1 << 23,), (3072, 2048), (64, 100_000), (100_000, 64), (24, 512, 512)]
    families: list[tuple[Callable[[Any], Iterator[Program]], Any]] = [
        (solvers, [(1024, 1024), (8, 384, 384), (2048, 32, 32)]),
        (convolutions, range(30)),
        (along_dimensions, shapes),
        (selections, shapes),
        (transforms, [(2048, 2048), (1000, 3000), (16, 256, 1021)]),
        (layers, FORMS[:5]),
        (of_entry, entries),
    ]
    return [functools.partial(family, each) for family, values in families for each in values]
