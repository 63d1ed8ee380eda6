"""`faux calibrate`: measures this machine's GPU, for the times of dry runs."""

import os
import sys
import warnings

import torch

from fauxtensor import _engine
from fauxtensor._dry_run.calibration import layers, measuring, table


def _model_of(name: str | None) -> _engine.Gpu:
    if name is not None:
        return _engine.Gpu.of(_engine.DeviceProfile.named(name))
    real = torch.cuda.get_device_properties()
    kind = 10 * real.major + real.minor, real.multi_processor_count
    alike = [gpu for gpu in _engine.Gpu.all() if (gpu.capability, gpu.multiprocessors) == kind]
    if not alike:
        raise ValueError(f"Faux does not know the {real.name}; name the most similar with --gpu")
    return min(alike, key=lambda gpu: abs(gpu.total_bytes - real.total_memory))


def _calibrate(flags: _engine.CalibrateFlags) -> None:
    if os.path.lexists(flags.output):
        raise ValueError(f"'{flags.output}' exists, and would be replaced")
    if not os.access(os.path.dirname(flags.output) or ".", os.W_OK):
        raise ValueError(f"'{flags.output}' cannot be written")
    if not torch.cuda.is_available():
        raise ValueError("a calibration needs a real GPU")
    gpu, calls = _model_of(flags.gpu).name, []
    failures: list[str] = []
    with warnings.catch_warnings(action="ignore"):
        for more in measuring.measure(layers.Sampler().all(), failures):
            calls += more
            print(f"faux: {len(calls)} calls are measured", file=sys.stderr)
    if not calls:
        raise ValueError("PyTorch's profiler has seen no kernel on this GPU")
    _engine.write_text(flags.output, table.text_of(calls, gpu))
    print(f"{flags.output} has the times of {len(calls)} calls, for --gpu={gpu}.")
    if failures:
        print(f"{len(failures)} layers did not run, such as {failures[0]}")


def main(flags: _engine.CalibrateFlags) -> int:
    try:
        _calibrate(flags)
    except (OSError, RuntimeError, ValueError) as error:
        print(f"faux: {error}", file=sys.stderr)
        return 2
    return 0
