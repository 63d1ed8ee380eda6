"""Writes a step's kernels and collectives in the format that Perfetto opens."""

import json
from collections.abc import Mapping, Sequence

# An operator, its module, the GPU, the stream, and the seconds of its start and its end.
Span = tuple[str, str, int, int, float, float]


def text_of(spans_by_rank: Mapping[int, Sequence[Span]]) -> str:
    origin = min((span[4] for spans in spans_by_rank.values() for span in spans), default=0)
    events: list[dict[str, object]] = []
    threads: dict[tuple[int, int, int], int] = {}

    def name(kind: str, text: str, **place: int) -> None:
        events.append({"ph": "M", "name": f"{kind}_name", "args": {"name": text}, **place})

    for rank, spans in spans_by_rank.items():
        # Perfetto takes 0 for the idle process.
        name("process", f"rank {rank}", pid=rank + 1)
        for op, module, gpu, stream, start, end in spans:
            if (lane := (rank, gpu, stream)) not in threads:
                threads[lane] = len(threads) + 1
                title = f"stream {stream}" if stream >= 0 else f"NCCL {-stream}"
                name("thread", f"cuda:{gpu} {title}", pid=rank + 1, tid=threads[lane])
            # Rounding must not make neighbours overlap.
            begins, ends = (round(1e9 * (moment - origin)) for moment in (start, end))
            period = {"ts": begins / 1e3, "dur": max(ends - begins - 1, 0) / 1e3}
            place = {"pid": rank + 1, "tid": threads[lane], "args": {"module": module}}
            events.append({"ph": "X", "name": op, **period, **place})
    return json.dumps({"traceEvents": events}) + "\n"
