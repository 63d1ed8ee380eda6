"""A small test suite that uses torchvision, torchaudio and torchao as their users do."""

import torch
import torchaudio.functional as audio
from torchao.quantization import quant_primitives as ao
from torchvision import ops as vision

torch.manual_seed(0)


def image() -> torch.Tensor:
    return torch.rand(2, 4, 8, 7, requires_grad=True)


def test_regions() -> None:
    boxes = torch.tensor([[0, 1, 1, 5, 5], [1, 0, 2, 4, 6], [0, 2, 0, 6, 3.0]])
    for pool in (vision.roi_align, vision.roi_pool, vision.ps_roi_align, vision.ps_roi_pool):
        pool(image(), boxes, 2).sum().backward()
    assert len(vision.nms(boxes[:, 1:], torch.rand(3), 0.5)) == 3


def test_deformable_convolution() -> None:
    offset, mask = torch.rand(2, 12, 6, 6), torch.rand(2, 6, 6, 6)
    out = vision.deform_conv2d(image(), offset, torch.rand(5, 4, 3, 2), torch.rand(5), mask=mask)
    out.sum().backward()
    assert out.shape == (2, 5, 6, 6)


def test_filters() -> None:
    waveform = torch.rand(2, 3, 10) - 0.5
    a, b = torch.tensor([[1, 0.2, 0.1, 0.1]] * 3), torch.rand(3, 4)
    assert audio.lfilter(waveform, a, b).shape == waveform.shape
    assert audio.overdrive(waveform).shape == waveform.shape


def test_alignment() -> None:
    targets = torch.tensor([[1, 2, 3]], dtype=torch.int32)
    path, _ = audio.forced_align(torch.rand(1, 8, 5).log_softmax(-1), targets)
    assert path.shape == (1, 8)


def test_transducer_loss() -> None:
    targets = torch.tensor([[1, 2], [3, 1]], dtype=torch.int32)
    lengths = [torch.tensor([n, n], dtype=torch.int32) for n in (4, 2)]
    assert audio.rnnt_loss(torch.rand(2, 4, 3, 5), targets, *lengths, blank=0) > 0


def test_integer_quantization() -> None:
    x, block = torch.randn(6, 8), (1, 4)
    scale, zero = ao.choose_qparams_affine(x, ao.MappingType.ASYMMETRIC, block, torch.int8)
    small = ao.quantize_affine(x, block, scale, zero, torch.int8)
    assert torch.allclose(ao.dequantize_affine(small, block, scale, zero, torch.int8), x, atol=0.1)


def test_float8_quantization() -> None:
    x, ops = torch.randn(6, 8), torch.ops.torchao
    scale = ops.choose_scale_float8(x, [1, 8])
    small = ops.quantize_affine_float8_non_decomposed(x, scale)
    assert torch.allclose(ops.dequantize_affine_float8_non_decomposed(small, scale), x, atol=0.5)
