"""Small programs under torch.compile. On a GPU, running this file records how each one ends."""

import json
import multiprocessing
import pathlib
import warnings

import torch
import triton
import triton.language as tl
from torch import nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

RECORD = pathlib.Path(__file__).parent / "compiled_programs.json"
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def randn(*sizes, **options):
    return torch.randn(*sizes, device="cuda", **options)


def whole(function, **options):
    return torch.compile(function, fullgraph=True, **options)


def train(model, *inputs, **options):
    compiled = torch.compile(model.cuda(), **options)
    for _ in range(3):
        result = compiled(*inputs)
        result.float().square().mean().backward()
        model.zero_grad()
    return result


def custom(name, kernel, fake=None):
    op = torch.library.custom_op(
        f"programs::{name}", kernel, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    if fake is not None:
        op.register_fake(fake)
    return whole(lambda x: op(x).sin())


@triton.jit
def double(source, target, size: tl.constexpr):
    places = tl.arange(0, size)
    tl.store(target + places, 2 * tl.load(source + places))


def doubled(x):
    result = torch.empty_like(x)
    double[(1,)](x, result, len(x))
    return result.cos()


@program
def transformer_layer():
    layer = nn.TransformerEncoderLayer(256, 4, 512, batch_first=True, dtype=torch.bfloat16)
    return train(layer, randn(16, 512, 256, dtype=torch.bfloat16), fullgraph=True)


@program
def convolutions_under_autocast():
    layers = nn.Sequential(
        nn.Conv2d(32, 64, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.Conv2d(64, 64, 3)
    )
    with torch.autocast("cuda", torch.bfloat16):
        return train(layers, randn(16, 32, 96, 96))


@program
def dynamic_sizes():
    function = whole(lambda x: (x @ x.T).softmax(1)[1:], dynamic=True)
    return [function(randn(rows, 64)) for rows in (500, 2000)][-1]


@program
def causal_flex_attention():
    mask = create_block_mask(lambda _b, _h, row, column: row >= column, None, None, 4096, 4096)
    query = randn(2, 8, 4096, 64, dtype=torch.bfloat16, requires_grad=True)
    whole(flex_attention)(query, query, query, block_mask=mask).sum().backward()
    return query.grad


@program
def compiled_optimizer():
    weight = nn.Parameter(randn(2048, 2048))
    step = torch.compile(torch.optim.AdamW([weight]).step)
    for _ in range(2):
        weight.sum().backward()
        step()
    return weight


@program
def graphs_with_less_overhead():
    layers = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024))
    return train(layers, randn(8192, 1024), mode="reduce-overhead")


@program
def break_at_a_value():
    return torch.compile(lambda x: x.cos().T if x.exp().sum() > 0 else x)(randn(64, 32))


@program
def size_from_values():
    return whole(lambda x: x[x > 0].sin().sum())(randn(1 << 10))


@program
def own_triton_kernel():
    return whole(doubled)(randn(256))


@program
def right_fake_kernel():
    return custom("right", lambda x: x.T.contiguous(), lambda x: x.new_empty(x.shape[::-1]))(
        randn(8, 4)
    )


@program
def fake_kernel_with_wrong_strides():
    return custom("strides", lambda x: x.T.clone(), lambda x: x.new_empty(x.shape[::-1]))(
        randn(8, 4)
    )


@program
def fake_kernel_with_wrong_sizes():
    return custom("sizes", lambda x: x.repeat(2, 1), torch.empty_like)(randn(8, 4))


@program
def no_fake_kernel():
    return custom("missing", lambda x: x + 1)(randn(8, 4))


@program
def branch_on_a_value():
    return whole(lambda x: x.cos() if x.sum() > 0 else x)(randn(8))


@program
def print_in_a_whole_graph():
    return whole(lambda x: print(x.shape) or x + 1)(randn(8))


@program
def two_devices():
    return whole(torch.add)(randn(8), torch.ones(8))


@program
def dynamic_size_that_is_fixed():
    x = randn(8, 4)
    torch._dynamo.mark_dynamic(x, 0)
    return whole(lambda x: x.view(32) + 1)(x)


@program
def flex_attention_with_narrow_heads():
    query = randn(1, 2, 256, 8, dtype=torch.bfloat16)
    return whole(flex_attention)(query, query, query)


@program
def triton_range_that_is_no_power_of_2():
    return whole(doubled)(randn(100))


@program
def second_derivative():
    x = randn(8, requires_grad=True)
    (slope,) = torch.autograd.grad(whole(lambda x: x.sin().square().sum())(x), x, create_graph=True)
    slope.sum().backward()


@program
def read_during_a_capture():
    x = randn(8)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        x.sum().item()


def ending_of(name):
    try:
        result = PROGRAMS[name]()
    except Exception as error:
        return {"error": type(error).__name__, "message": str(error).strip().splitlines()[0][:60]}
    layout = [str(result.dtype), list(result.shape), list(result.stride())]
    return {"result": layout, "peak": torch.cuda.max_memory_allocated()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # The second round has warm caches, so that no benchmark takes memory.
    for _ in range(2):
        with multiprocessing.get_context("spawn").Pool(maxtasksperchild=1) as pool:
            endings = dict(zip(PROGRAMS, pool.map(ending_of, PROGRAMS, chunksize=1), strict=True))
    RECORD.write_text(json.dumps(endings, indent=1) + "\n")
