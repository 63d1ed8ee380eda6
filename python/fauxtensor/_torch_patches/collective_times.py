"""How long a collective takes, by a model of NCCL's algorithms and protocols."""

import dataclasses
import math
from collections.abc import Sequence

from fauxtensor import _engine

GPUS_IN_A_MACHINE = 8
_NETWORK_SPEED = 50e9
# Of a link's speed, what NCCL reaches. The faster an NVLink is, the less that is.
_SHARE_OF_NVLINK = {80: 0.78, 90: 0.82, 100: 0.7}
_SHARE_OF_PCIE = 0.65
_SHARE_OF_NETWORK = 0.92
# LL128 and Simple: the share of the speed, and the seconds to start and for each step of a ring.
_PROTOCOLS = ((0.72, 8e-6, 0.9e-6), (1.0, 28e-6, 3.4e-6))
_SECONDS_BETWEEN_MACHINES = 5e-6


@dataclasses.dataclass(frozen=True)
class Links:
    """In bytes for each second and GPU, in one direction. None stands for a usual machine's."""

    inside: float | None = None
    between: float | None = None


def _speed_inside(gpu: _engine.Gpu, links: Links, gpus: int) -> float:
    if gpu.nvlink_gigabytes:
        share = _SHARE_OF_NVLINK.get(gpu.capability // 10 * 10, _SHARE_OF_NVLINK[80])
        return share * (links.inside or 1e9 * gpu.nvlink_gigabytes)
    # More than two share the lanes of a processor.
    return _SHARE_OF_PCIE * (links.inside or gpu.pcie_speed / (1 if gpus <= 2 else 4))


def seconds_of(
    name: str, nbytes: int, ranks: Sequence[int], gpu: _engine.Gpu, links: Links
) -> float:
    """`nbytes` are those of the larger side, and `ranks` all that take part."""
    count, machines = len(ranks), len({rank // GPUS_IN_A_MACHINE for rank in ranks})
    near = count // machines
    inside = _speed_inside(gpu, links, near)
    network = _SHARE_OF_NETWORK * (links.between or _NETWORK_SPEED)
    rounds = 2 if name in {"all_reduce", "barrier"} else 1
    is_whole = name in {"broadcast", "reduce", "send", "recv"}
    steps, sent = rounds * (count - 1), nbytes * (1 if is_whole else rounds * (1 - 1 / count))
    if gpu.nvlink_gigabytes:
        # A short ring leaves the links idle at its ends.
        inside *= steps / (steps + 0.4)
    if name in {"all_to_all", "gather", "scatter"}:
        moving = max(sent / inside, nbytes * (1 - 1 / machines) / network)
        hops, steps = min(machines - 1, 1), min(steps, GPUS_IN_A_MACHINE - 1)
    elif machines > 1:
        # Each of a machine's GPUs leads one ring out of it.
        moving, hops = sent / min(inside, near * network), rounds * machines
        if rounds == 2:
            # A tree of machines.
            hops = 2 * math.ceil(math.log2(machines))
            steps = 2 * (near - 1) + hops
    else:
        moving, hops = sent / inside, 0
        if rounds == 2 and count > 4 and gpu.nvlink_gigabytes and gpu.capability >= 90:
            # The switch adds, so the data passes each link once.
            moving = min(moving, 1.42 * nbytes / inside)
    return hops * _SECONDS_BETWEEN_MACHINES + min(
        start + steps * step + moving / share for share, start, step in _PROTOCOLS
    )
