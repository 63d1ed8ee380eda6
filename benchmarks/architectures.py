"""Dry-runs a training step of each architecture in transformers, timm and torchvision.

Those of transformers are cut to two layers. architectures.txt lists the ones that train on a real
GPU, with their allocated peaks; --record writes it there.
"""

import argparse
import concurrent.futures
import contextlib
import importlib
import logging
import multiprocessing
import os
import pathlib
import re
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch

timm, torchvision, transformers = map(
    importlib.import_module, ("timm", "torchvision", "transformers")
)

TASKS = {
    "CausalLM": "CAUSAL_LM",
    "MaskedLM": "MASKED_LM",
    "Seq2SeqLM": "SEQ_TO_SEQ_CAUSAL_LM",
    "ImageClassification": "IMAGE_CLASSIFICATION",
}
LAYERS = re.compile(r"(num_)?(hidden_|decoder_|encoder_)?layers|n_layers?")
EXPERTS = re.compile(r"(n_routed|num_local|num|moe_num)_experts")
MOST_PARAMETERS = 4e9
MOST_SECONDS = 60


def names() -> list[str]:
    auto = importlib.import_module("transformers.models.auto.modeling_auto")
    tasks = {
        kind: task
        for task, table in reversed(TASKS.items())
        for kind in getattr(auto, f"MODEL_FOR_{table}_MAPPING_NAMES")
    }
    families = {
        re.sub(r"[\d_].*", "", name): name
        for name in torchvision.models.list_models(torchvision.models)[::-1]
    }
    return [
        *(f"transformers/{task}/{kind}" for kind, task in sorted(tasks.items())),
        *(f"timm/{timm.list_models(module=module)[0]}" for module in sorted(timm.list_modules())),
        *(f"torchvision/{name}" for name in sorted(families.values())),
    ]


def cut(config: Any) -> None:
    depth = getattr(config, "num_hidden_layers", None)
    for key, value in list(vars(config).items()):
        if isinstance(value, transformers.PreTrainedConfig):
            cut(value)
        elif type(value) is int and (LAYERS.fullmatch(key) or EXPERTS.fullmatch(key)):
            setattr(config, key, min(value, 2 if LAYERS.fullmatch(key) else 16))
        elif isinstance(value, list) and "layer" in key and len(value) == depth:
            setattr(config, key, value[:2])


def of_transformers(task: str, kind: str) -> tuple[Any, Callable[[Any], Any]]:
    config = transformers.AutoConfig.for_model(kind)
    cut(config)
    for key in "pad_token_id", "decoder_start_token_id":
        if getattr(config, key, None) is None:
            setattr(config, key, 0)

    def loss(model: Any) -> Any:
        if task == "ImageClassification":
            side = getattr(getattr(config, "vision_config", config), "image_size", 224)
            pixels = torch.randn(2, 3, *(side if isinstance(side, list | tuple) else (side, side)))
            return model(pixel_values=pixels, labels=torch.tensor([0, 1])).loss
        ids = torch.randint(4, 30, (2, 64))
        return model(input_ids=ids, attention_mask=torch.ones_like(ids), labels=ids).loss

    return getattr(transformers, f"AutoModelFor{task}").from_config(config), loss


def build(name: str) -> tuple[Any, Callable[[Any], Any]]:
    library, *rest = name.split("/")
    if library == "transformers":
        return of_transformers(*rest)
    model = (timm.create_model if library == "timm" else torchvision.models.get_model)(rest[0])
    side = 299 if "inception" in name else 224
    size = getattr(model, "pretrained_cfg", {}).get("input_size", (3, side, side))

    def loss(model: Any) -> Any:
        outputs = torch.utils._pytree.tree_leaves(model(torch.randn(2, *size)))
        return sum(each.sum() for each in outputs if each is not None)

    return model, loss


def train(name: str) -> int:
    """Gives the allocated peak."""
    with torch.device("cuda"):
        model, loss = build(name)
        optimizer = torch.optim.SGD(model.cuda().train().parameters())
        value = loss(model)
    value.backward()
    optimizer.step()
    value.item()
    return torch.cuda.max_memory_allocated()


def parameter_count(name: str) -> int:
    """Or 0, if the model cannot be built on the meta device."""
    with contextlib.suppress(RuntimeError), torch.device("meta"):
        return sum(each.numel() for each in build(name)[0].parameters())
    return 0


def attempt(name: str, real: bool) -> int | str:
    """The peak, or else the error."""
    signal.alarm(MOST_SECONDS)
    try:
        if real:
            if parameter_count(name) > MOST_PARAMETERS:
                return "too large"
            return train(name)
        with importlib.import_module("fauxtensor").dry_run("h200"):
            return train(name)
    except Exception as error:
        return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def in_own_process(name: str, real: bool, tries: int = 2) -> int | str:
    fork = multiprocessing.get_context("fork")
    with concurrent.futures.ProcessPoolExecutor(1, mp_context=fork) as child:
        try:
            ending = child.submit(attempt, name, real).result()
        except concurrent.futures.BrokenExecutor:
            return "crashed or hung"
    # The other processes share the GPU.
    ran_out = "out of memory" in str(ending)
    return in_own_process(name, real, tries - 1) if ran_out and tries else ending


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--only", default="", metavar="REGEX")
    parser.add_argument(
        "file", nargs="?", type=pathlib.Path, default=pathlib.Path(__file__).with_suffix(".txt")
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    for module in ["transformers.models.llama.modeling_llama"] + ["fauxtensor"] * (
        not options.record
    ):
        importlib.import_module(module)
    lines = [] if options.record else map(str.split, options.file.read_text().splitlines())
    real = {name: int(peak) for name, peak in lines}
    chosen = [name for name in real or names() if re.search(options.only, name)]
    peaks = {}
    with concurrent.futures.ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        endings = pool.map(in_own_process, chosen, [options.record] * len(chosen))
        for name, ending in zip(chosen, endings, strict=True):
            if isinstance(ending, str):
                print(f"{name}: {ending}", flush=True)
            else:
                peaks[name] = ending
    print(f"{len(peaks)} of {len(chosen)} train")
    if options.record:
        options.file.write_text("".join(f"{name} {peak}\n" for name, peak in peaks.items()))
        return 0
    errors = {name: peak / real[name] - 1 for name, peak in peaks.items()}
    far = {name: error for name, error in errors.items() if abs(error) > 0.01}
    print(*(f"{name}: {error:+.1%}" for name, error in far.items()), sep="\n")
    print(f"{len(peaks) - len(far)} of {len(peaks)} are within 1% of the GPU's peak")
    return int(len(peaks) < 0.99 * len(chosen))


if __name__ == "__main__":
    sys.exit(main())
