"""mp.spawn and torchrun, and so `accelerate launch`, run one rank. The others are simulated."""

import concurrent.futures
import dataclasses
import multiprocessing
import os
import subprocess
import time
from collections.abc import Sequence
from typing import Any

from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._dry_run import idleness
from fauxtensor._dry_run.members import Member
from fauxtensor._dry_run.simulation import Simulation, current_simulation
from fauxtensor._torch_patches.collective_times import GPUS_IN_A_MACHINE

# A worker that has been idle for so long may be waiting for the others.
_IDLE_SECONDS = 1


def variables_of(rank: int, ranks: int, in_a_machine: int | None = None) -> dict[str, str]:
    """What torchrun sets."""
    in_a_machine = in_a_machine or min(ranks, GPUS_IN_A_MACHINE)
    variables = {
        "RANK": rank,
        "WORLD_SIZE": ranks,
        "LOCAL_RANK": rank % in_a_machine,
        "LOCAL_WORLD_SIZE": in_a_machine,
        "GROUP_RANK": rank // in_a_machine,
        "GROUP_WORLD_SIZE": -(-ranks // in_a_machine),
        "ROLE_RANK": rank,
        "ROLE_WORLD_SIZE": ranks,
        "ROLE_NAME": "default",
        "MASTER_ADDR": "localhost",
        "MASTER_PORT": 29500,
        "TORCHELASTIC_RUN_ID": "none",
        "TORCHELASTIC_RESTART_COUNT": 0,
        "TORCHELASTIC_MAX_RESTARTS": 0,
    }
    return {name: str(value) for name, value in variables.items()}


@dataclasses.dataclass(frozen=True)
class _Renumbered:
    work: Function
    indices: Sequence[int]

    def __call__(self, index: int, *args: object) -> object:
        return self.work(self.indices[index], *args)


def _note_simulated(simulation: Simulation, rank: int, ranks: int) -> None:
    simulation.note(
        f"of the {ranks} ranks that are launched, rank {rank} runs and the others are simulated"
    )


def _becomes_a_rank(worker: Member) -> bool:
    """False if it ends, stops or waits with no process group."""
    activity = idleness.Activity(_IDLE_SECONDS)
    while not worker.moments_of("grouped") and not activity.is_idle([worker.number]):
        time.sleep(0.02)
    return bool(worker.moments_of("grouped"))


def _spawn(
    original: Function,
    fn: Function,
    args: Sequence[object] = (),
    nprocs: int = 1,
    join: bool = True,
    *more: object,
    **options: object,
) -> object:
    simulation = current_simulation()
    if simulation is None or nprocs <= 1:
        return original(fn, args, nprocs, join, *more, **options)

    def start(indices: Sequence[int]) -> Any:
        return original(_Renumbered(fn, indices), args, len(indices), False, *more, **options)

    chosen, moment = simulation.settings.rank % nprocs, time.monotonic()
    context = start([chosen])
    if _becomes_a_rank(Member(simulation.folder, context.processes[0].pid)):
        _note_simulated(simulation, chosen, nprocs)
    elif not context.processes[0].exitcode:
        # Workers with no group may each do something else, and would have run side by side.
        others = start([index for index in range(nprocs) if index != chosen])
        for process in others.processes:
            Member(simulation.folder, process.pid).tell("started", moment)
        context = type(context)(
            context.processes + others.processes, context.error_files + others.error_files
        )
    while join and not context.join():
        pass
    return None if join else context


def _call_with(variables: dict[str, str], function: Function, *args: object) -> object:
    os.environ.update(variables)
    return function(*args)


def _launch(
    original: Function, config: Any, entrypoint: Any, args: list[Any], *more: Any, **options: Any
) -> object:
    if (simulation := current_simulation()) is None:
        return original(config, entrypoint, args, *more, **options)
    ranks = config.nproc_per_node * config.max_nodes
    rank = simulation.settings.rank % ranks
    variables = variables_of(rank, ranks, config.nproc_per_node)
    if ranks > 1:
        _note_simulated(simulation, rank, ranks)
    result = None
    if callable(entrypoint):
        context = multiprocessing.get_context(config.start_method)
        with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
            result = pool.submit(_call_with, variables, entrypoint, *args).result()
    else:
        words = (str(word).replace("${local_rank}", variables["LOCAL_RANK"]) for word in args)
        if status := subprocess.call([entrypoint, *words], env=os.environ | variables):
            raise SystemExit(f"rank {rank} has failed with status {status}")
    return dict.fromkeys(range(config.nproc_per_node), result)


def declare_patches() -> None:
    divert(When.IN_FAKE_MODE, "torch.multiprocessing.spawn:start_processes")(_spawn)


def declare_patch_of_torchrun() -> None:
    divert(When.IN_FAKE_MODE, "torch.distributed.launcher.api:launch_agent")(_launch)
