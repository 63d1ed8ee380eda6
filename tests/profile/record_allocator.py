"""Records the choices of PyTorch's real allocator on a GPU, for allocator_traces.json.gz.

    python record_allocator.py tests/profile/testdata/allocator_traces.json.gz

Each trace has seeded requests of all sizes on two streams, within 1 GiB, so that the cache is also
released for room.
"""

import gzip
import json
import os
import random
import subprocess
import sys

import torch

CAPACITY = 1 << 30
SETTINGS = ["", "expandable_segments:True", "max_split_size_mb:64", "roundup_power2_divisions:4"]


def record():
    torch.cuda.init()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((CAPACITY + 1024) / total)
    streams = [torch.cuda.current_stream(), torch.cuda.Stream()]
    draw, live, events = random.Random(0), [], []
    for _ in range(1500):
        chance = draw.random()
        if chance < 0.005:
            torch.cuda.empty_cache()
            events.append(["release"])
        elif live and (chance < 0.45 or torch.cuda.memory_allocated() > CAPACITY // 3):
            events.append(["free", live.pop(draw.randrange(len(live))).data_ptr()])
        else:
            size, stream = int(2 ** draw.uniform(6, 27)), int(draw.random() < 0.25)
            with torch.cuda.stream(streams[stream]):
                live.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
            events.append(["allocate", live[-1].data_ptr(), size, stream])
        events[-1] += [torch.cuda.memory_allocated(), torch.cuda.memory_reserved()]
    return {"retries": torch.cuda.memory_stats()["num_alloc_retries"], "events": events}


def in_new_process(settings):
    environment = os.environ | {"PYTORCH_CUDA_ALLOC_CONF": settings}
    return json.loads(subprocess.check_output([sys.executable, __file__], env=environment))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(json.dumps(record()))
    else:
        with gzip.open(sys.argv[1], "wt") as file:
            json.dump({each: in_new_process(each) for each in SETTINGS}, file)
