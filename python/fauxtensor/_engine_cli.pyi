VERSION: str

class RunFlags:
    script: list[str]
    is_module: bool
    gpu: str
    ranks: int | None
    rank: int | None
    steps: int | None
    seconds: float | None
    setup: str | None
    verbose: bool
    eager: bool
    assume: list[str]
    largest: str | None
    network: bool
    writable: list[str]
    json: str | None
    html: str | None
    snapshot: str | None
    trace: str | None
    calibration: str | None
    link_speed: float | None
    network_speed: float | None

class CalibrateFlags:
    output: str
    gpu: str | None

class CommandLine:
    name: str
    imports: list[str]
    run_flags: RunFlags
    calibrate_flags: CalibrateFlags
    def __init__(self, words: list[bytes], /) -> None: ...
    def execute(self) -> int: ...
