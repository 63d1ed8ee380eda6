"""Single layers in the sizes that models have, whose kernels a calibration measures."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

Run = Callable[[], object]
Layer = Callable[..., Any]
_WIDTHS = (256, 384, 512, 768, 1024, 1280, 1536, 2048, 2560, 3072, 4096, 5120, 8192)
_VOCABULARIES = (1000, 30522, 32000, 32128, 50257, 50304, 128256, 151936)
_MOST_FLOPS = 4e12


def _with_backward(layer: Layer, *inputs: torch.Tensor) -> Run:
    def run() -> None:
        result = layer(*inputs)
        if result.requires_grad:
            result.backward(torch.randn_like(result))
        for each in (*inputs, *(layer.parameters() if isinstance(layer, nn.Module) else ())):
            each.grad = None

    return run


def _rotated(x: torch.Tensor) -> torch.Tensor:
    heads: torch.Tensor = x.unflatten(-1, (-1, 64)).transpose(1, 2)
    angles = x.detach()[:1, None, :, :64]
    return heads * angles + torch.cat([-heads[..., 32:], heads[..., :32]], -1) * angles


def _root_mean_square(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


# Of two tensors with three dimensions and the same sizes, and of one row.
_ON_ROWS: Sequence[Layer] = (
    lambda x, y, w: F.layer_norm(x, w.shape, w, w),
    lambda x, y, w: F.layer_norm(x, w.shape, w, w) + y,
    lambda x, y, w: F.rms_norm(x, w.shape, w),
    lambda x, y, w: _root_mean_square(x + y, w),
    lambda x, y, w: F.silu(x) * y,
    lambda x, y, w: F.gelu(x + w),
    lambda x, y, w: F.gelu(x, approximate="tanh").bfloat16(),
    lambda x, y, w: _rotated(x),
    lambda x, y, w: F.dropout(x, 0.1) + y.float(),
    lambda x, y, w: x.softmax(-1) * 0.5,
    lambda x, y, w: x.transpose(1, 2).contiguous(),
    lambda x, y, w: x.unflatten(-1, (-1, 64)).transpose(1, 2).contiguous(),
    lambda x, y, w: torch.cat([x, y], 1),
    lambda x, y, w: torch.cat([x, y[:, :1]], 1)[:, None].expand(-1, 2, -1, -1).contiguous(),
    lambda x, y, w: torch.stack([x.relu(), y.tanh()]).unbind()[0],
    lambda x, y, w: x.masked_fill(y > 0, 0).sigmoid(),
    lambda x, y, w: x.mT + y.mT.contiguous(),
    lambda x, y, w: torch.where(y > 0, x.exp(), x / y).sum(),
    lambda x, y, w: F.pad(x.roll(1, 1), (0, 0, 1, 1))[:, 1:],
    lambda x, y, w: x.detach().to(torch.float8_e5m2).float().abs().amax(),
    lambda x, y, w: x.var(-1) + x.norm(dim=-1) + x.mean(1).sum() + x.argmax(-1) + y.max(-1)[0],
    lambda x, y, w: x.topk(8).values.sum() + y.cumsum(-1).tril().flip(1),
    lambda x, y, w: x[0].sort().values.sum() + (y > 0).all() + (y > 0).any(-1),
)


class Sampler:
    """Each public method sets one layer up, and gives a function that runs it."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        self._pick = self._random.choice
        has_bfloat = torch.cuda.get_device_capability() >= (8, 0)
        self._half = torch.bfloat16 if has_bfloat else torch.half

    def _between(self, low: float, high: float, multiple: int = 1) -> int:
        """Large ones are likelier, since they take most of the time."""
        share = self._random.random() ** 0.6
        return max(round(low * math.pow(high / low, share) / multiple), 1) * multiple

    def _dtype(self, share_of_floats: float) -> torch.dtype:
        return torch.float if self._random.random() < share_of_floats else self._half

    @staticmethod
    def _tensor(*sizes: int, dtype: torch.dtype) -> torch.Tensor:
        return torch.randn(sizes, dtype=dtype, device="cuda", requires_grad=True)

    def _product_dtype(self) -> torch.dtype:
        torch.backends.cuda.matmul.allow_tf32 = self._pick([False, True])
        return self._dtype(0.25)

    def linear(self) -> Run:
        width, dtype = self._pick(_WIDTHS), self._product_dtype()
        others = [width, 3 * width, 4 * width, width // 4, 7 * width // 2, self._pick(_WIDTHS)]
        other = self._pick([*others, self._pick([8, 16, 64, 96]), self._pick(_VOCABULARIES)])
        inputs, outputs = (other, width) if self._random.random() < 0.3 else (width, other)
        most = min(_MOST_FLOPS / dtype.itemsize**2 / width / other * 2, 2**30 / max(width, other))
        rows = self._pick([self._between(1, 256), *(self._between(256, most, 8) for _ in range(5))])
        layer = nn.Linear(inputs, outputs, self._pick([False, True]), "cuda", dtype)
        return _with_backward(layer, self._tensor(rows, inputs, dtype=dtype))

    def linear_in_float8(self) -> Run:
        rows, inner, columns = (self._between(512, 16384, 128) for _ in range(3))
        left, right = (
            torch.randn(size, inner, device="cuda").to(torch.float8_e4m3fn)
            for size in (rows, columns)
        )
        scale = torch.ones((), device="cuda")
        return partial(torch._scaled_mm, left, right.T, scale, scale, out_dtype=self._half)

    def experts(self) -> Run:
        count, dtype = self._pick([8, 16, 32, 64, 128]), self._dtype(0.3)
        inputs, outputs = (self._between(512, 2**14 / count**0.4, 256) for _ in range(2))
        rows = self._between(32, 2**14 / count, 16)
        offsets = rows * torch.arange(1, count + 1, dtype=torch.int, device="cuda")
        return _with_backward(
            lambda x, weights: torch._grouped_mm(x, weights.mT, offsets),
            self._tensor(count * rows, inputs, dtype=dtype),
            self._tensor(count, outputs, inputs, dtype=dtype),
        )

    def batched_product(self) -> Run:
        length, width = (
            self._pick([49, 64, 128, 197, 256, 512, 1024, 2048]),
            self._pick([32, 64, 128]),
        )
        batch, dtype = self._between(4, 2**29 / length**2 / 2), self._product_dtype()
        sizes = batch, self._pick([1, length, length, length]), width
        return _with_backward(
            lambda query, key: query @ key.mT,
            self._tensor(*sizes, dtype=dtype),
            self._tensor(batch, length, width, dtype=dtype),
        )

    def attention(self) -> Run:
        kinds = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION]
        kind = self._pick([*kinds, kinds[0], SDPBackend.EFFICIENT_ATTENTION])
        dtype = self._half if kind in kinds else self._dtype(0.5)
        keys = self._pick([77, 128, 197, 257, 512, 577, 1000, 1024, 1500, 2048, 2048, 4096, 8192])
        queries = self._pick([1, *[keys] * 7])
        heads, width = self._pick([8, 12, 16, 32]), self._pick([32, 64, 64, 64, 80, 128, 128])
        batch = self._between(1, max(min(2**31 / keys / queries / heads, 2**16 / keys), 1.1))
        shared = self._pick([1, 1, 4]) if kind in kinds else 1
        mask = self._pick(["", "causal", "causal", "" if kind == kinds[1] else "given"])
        options: dict[str, Any] = {
            "is_causal": mask == "causal" and queries > 1,
            "attn_mask": torch.zeros(batch, 1, queries, keys, dtype=dtype, device="cuda")
            if mask == "given"
            else None,
            "dropout_p": self._pick([0, 0, 0, 0.1]),
            "enable_gqa": shared > 1,
        }

        def attend(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
            with sdpa_kernel(kind):
                return F.scaled_dot_product_attention(
                    query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), **options
                )

        sizes = [(queries, heads), *[(keys, heads // shared)] * 2]
        return _with_backward(attend, *(self._tensor(batch, *s, width, dtype=dtype) for s in sizes))

    def _images(self, channels: int, side: int, dtype: torch.dtype) -> torch.Tensor:
        batch = self._between(8, max(min(2**28 / channels / side**2, 512), 9), 8)
        layout = self._pick([torch.contiguous_format, torch.channels_last])
        images = self._tensor(batch, channels, side, side, dtype=dtype).detach()
        return images.contiguous(memory_format=layout).requires_grad_(channels > 3)

    def _stage(self) -> tuple[int, int]:
        """Channels, and the side of the pictures."""
        side = self._pick([7, 14, 14, 28, 28, 56, 56, 112, 16, 32, 64])
        return round(3584 / side * self._pick([0.5, 1, 1, 1.5, 2, 4]) / 16) * 16, side

    def convolution(self) -> Run:
        channels, side = self._stage()
        wider = self._pick([channels, 2 * channels, 4 * channels, max(channels // 32, 1) * 8])
        stride = self._pick([1, 1, 1, 2])
        size, patch = self._pick([3, 3, 5, 7]), self._pick([4, 14, 16])
        stems: list[Layer] = [
            partial(nn.Conv2d, 3, 64, 7, 2, 3),
            partial(nn.Conv2d, 3, 32, 3, 2, 1),
        ]
        rare: list[Layer] = [
            partial(nn.Conv2d, 3, 48 * patch, patch, patch),
            partial(nn.Conv2d, channels, channels, 3, 1, 1, groups=channels // 8),
            partial(nn.ConvTranspose2d, channels, channels // 2, 2, 2),
        ]
        kinds: list[Layer] = [
            *[partial(nn.Conv2d, channels, wider, 1, stride)] * 4,
            *[partial(nn.Conv2d, channels, channels * stride, 3, stride, 1)] * 4,
            *[partial(nn.Conv2d, channels, channels, size, stride, size // 2, groups=channels)] * 2,
            self._pick(stems),
            self._pick(rare),
        ]
        return self._convolved(
            self._pick(kinds)(bias=self._random.random() < 0.2, device="cuda"), side
        )

    def common_convolution(self) -> Run:
        (channels, side), size = self._stage(), self._pick([1, 1, 1, 3, 3])
        other = max(round(channels * self._pick([0.25, 1, 4] if size == 1 else [0.5, 1, 1]) / 8), 1)
        layer = nn.Conv2d(
            channels,
            8 * other,
            size,
            self._pick([1] * 5 + [2]),
            size // 2,
            bias=False,
            device="cuda",
        )
        return self._convolved(layer, side)

    def grouped_convolution(self) -> Run:
        (channels, side), width = self._stage(), self._pick([1, 1, 1, 1, 4, 8, 16, 24, 32, 56])
        groups, size = max(channels // width, 2), self._pick([3, 5, 7] if width == 1 else [3])
        stride, bias = self._pick([1, 1, 1, 2]), size == 7
        layer = nn.Conv2d(
            groups * width, groups * width, size, stride, size // 2, 1, groups, bias, device="cuda"
        )
        return self._convolved(layer, side)

    def _convolved(self, layer: Any, side: int) -> Run:
        dtype = self._dtype(0.15)
        images = self._images(layer.in_channels, side if layer.in_channels > 3 else 224, dtype)
        layout = torch.contiguous_format if images.is_contiguous() else torch.channels_last
        return _with_backward(layer.to(dtype, memory_format=layout), images)

    def batch_norm(self) -> Run:
        channels, side = self._stage()
        return self._on_images(nn.BatchNorm2d(channels), channels, side, lambda layer: layer)

    def _on_images(self, layer: nn.Module, channels: int, side: int, wrap: Layer) -> Run:
        dtype = torch.float if isinstance(layer, nn.GroupNorm) else self._dtype(0.25)
        return _with_backward(wrap(layer.cuda()), self._images(channels, side, dtype))

    def on_images(self) -> Run:
        channels, side = self._stage()
        kinds = [
            *[nn.BatchNorm2d(channels)] * 5,
            nn.BatchNorm2d(channels).eval(),
            nn.GroupNorm(8, channels),
            nn.MaxPool2d(3, 2, 1),
            nn.AvgPool2d(2),
            nn.AdaptiveAvgPool2d(1),
            nn.Upsample(scale_factor=2, mode=self._pick(["nearest", "bilinear"])),
        ]
        return self._on_images(self._pick(kinds), channels, side, lambda layer: layer)

    def gated_images(self) -> Run:
        channels, side = self._stage()
        return _with_backward(
            lambda x: F.silu(x) * x.mean((2, 3), keepdim=True).sigmoid(),
            self._images(channels, side, self._dtype(0.25)),
        )

    def compiled_on_images(self) -> Run:
        channels, side = self._stage()
        last = self._pick([nn.Identity(), nn.Identity(), nn.MaxPool2d(3, 2, 1)])
        layer = nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(), last)
        return self._on_images(layer, channels, side, partial(torch.compile, dynamic=False))

    def compiled_pooling(self) -> Run:
        channels, side = self._pick([(64, 112), (128, 56)])
        return self._on_images(
            nn.MaxPool2d(3, 2, 1), channels, side, partial(torch.compile, dynamic=False)
        )

    def _on_rows(self, layer: Layer, least: int) -> Run:
        width, dtype = self._pick([128, *_WIDTHS]), self._dtype(0.4)
        length = self._between(least / width, 2**25 / width)
        return _with_backward(
            layer,
            *(self._tensor(4, length, width, dtype=dtype) for _ in range(2)),
            self._tensor(width, dtype=dtype),
        )

    def layer_norm(self) -> Run:
        width, dtype = self._pick([64, 96, 128, 192, 256, *_WIDTHS[:6]]), self._dtype(0.7)
        x = self._tensor(4, self._between(2**18 / width, 2**24 / width), width, dtype=dtype)
        turned = x.detach().mT.contiguous().mT.requires_grad_()
        return _with_backward(
            nn.LayerNorm(width, device="cuda", dtype=dtype), self._pick([x, x, turned])
        )

    def heads(self) -> Run:
        sizes = self._between(4, 256), self._pick([49, 197, 577]), 3, self._pick([6, 12]), 64
        joins: list[Layer] = [torch.stack, partial(torch.cat, dim=1), partial(torch.cat, dim=-1)]
        join = self._pick(joins)
        return _with_backward(
            lambda x: join(x.permute(2, 0, 3, 1, 4).unbind()),
            self._tensor(*sizes, dtype=self._dtype(0.2)),
        )

    def on_rows(self) -> Run:
        return self._on_rows(self._pick(_ON_ROWS), 2**13)

    def compiled_on_rows(self) -> Run:
        return self._on_rows(torch.compile(self._pick(_ON_ROWS[:10]), dynamic=False), 2**20)

    def loss(self, wrap: Layer = lambda layer: layer) -> Run:
        classes = self._pick(_VOCABULARIES)
        rows, dtype = self._between(256, min(2**30 / classes, 2**15), 64), self._dtype(0.2)
        labels = torch.randint(classes, (rows,), device="cuda")
        is_widened = self._random.random() < 0.8
        return _with_backward(
            wrap(lambda x: F.cross_entropy(x.float() if is_widened else x, labels)),
            self._tensor(rows, classes, dtype=dtype),
        )

    def compiled_loss(self) -> Run:
        return self.loss(partial(torch.compile, dynamic=False))

    def lookup(self) -> Run:
        count, width = self._pick(_VOCABULARIES), self._pick(_WIDTHS[:-2])
        indices = torch.randint(count, (self._between(32, 2**15),), device="cuda")
        kinds: list[Layer] = [
            *[partial(F.embedding, indices)] * 2,
            lambda table: table[indices],
            lambda table: table.index_select(0, indices),
            lambda table: table.gather(0, indices[:, None].expand(-1, width)),
        ]
        return _with_backward(self._pick(kinds), self._tensor(count, width, dtype=self._dtype(0.5)))

    def optimizer(self) -> Run:
        width, dtype = self._between(64, 4096, 64), self._dtype(0.6)
        layers = min(self._between(4, 32), math.ceil(2**26 / width**2))
        shapes = [(width,), (width, width), (width,), (4 * width, width)] * layers
        parameters = [self._tensor(*sizes, dtype=dtype) for sizes in shapes]
        for each in parameters:
            each.grad = torch.randn_like(each)
        kinds: list[Layer] = [
            *[torch.optim.AdamW] * 2,
            partial(torch.optim.AdamW, fused=True),
            partial(torch.optim.SGD, momentum=0.9, weight_decay=0.1),
            lambda all_: torch.optim.AdamW(all_[:2], foreach=False),
        ]
        optimizer = self._pick(kinds)(parameters)
        return lambda: (nn.utils.clip_grad_norm_(parameters, 1), optimizer.step())

    def recurrent(self) -> Run:
        width, dtype = self._between(128, 2048, 64), self._pick([torch.float, torch.half])
        layer = self._pick([nn.LSTM, nn.GRU])(
            width, width, self._pick([1, 2]), device="cuda", dtype=dtype
        )
        inputs = self._tensor(self._between(16, 512), self._between(8, 256, 8), width, dtype=dtype)
        return _with_backward(lambda x: layer(x)[0], inputs)

    def transfer(self) -> Run:
        host = torch.zeros(self._between(1, 2**26), pin_memory=self._pick([False, True]))
        return lambda: host.copy_(host.cuda())

    def all(self) -> Iterator[Callable[[], Run]]:
        counts: dict[Callable[[], Run], int] = {
            self.linear: 360,
            self.linear_in_float8: 20,
            self.batched_product: 40,
            self.attention: 180,
            self.convolution: 320,
            self.on_images: 150,
            self.gated_images: 16,
            self.on_rows: 330,
            self.loss: 24,
            self.lookup: 30,
            self.optimizer: 30,
            self.transfer: 12,
            self.compiled_on_rows: 36,
            self.compiled_on_images: 12,
            self.compiled_loss: 8,
            self.recurrent: 40,
            self.experts: 30,
            self.common_convolution: 260,
            self.grouped_convolution: 110,
            self.batch_norm: 130,
            self.layer_norm: 50,
            self.heads: 30,
            self.compiled_pooling: 4,
        }
        for set_up, count in counts.items():
            yield from [set_up] * count
