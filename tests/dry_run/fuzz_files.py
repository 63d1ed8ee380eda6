"""Dry-runs seeded operations on files, and kills half of the runs at a random moment.

Every run must leave the tree as it was, with no process and no scratch folder. One that comes to
its end must also have seen what a real run sees.
"""

import argparse
import collections
import difflib
import os
import random
import shutil
import signal
import sys
import tempfile
import time

import file_operations
import harness

import fauxtensor

OPERATIONS = 60


def by_command(kernel):
    def start(seed, count):
        return harness.faux_run(file_operations.__file__, str(seed), str(count), kernel=kernel)

    return start


def in_a_block(seed, count):
    def body():
        with fauxtensor.dry_run():
            file_operations.main(seed, count)

    return harness.Fork(body)


WAYS = {
    "overlay": by_command(harness.as_it_is),
    "overlay without privilege": by_command(harness.without_privilege),
    "Landlock": by_command(harness.as_in_docker),
    "block": in_a_block,
}


def results_of(ended):
    assert ended.ran_well, ended
    return [line for line in (ended.out + ended.err).split("\n") if line.startswith("> ")]


def check(seed, way, is_killed, home):
    draw, root = random.Random(seed), f"{home}/tree"
    file_operations.plant(seed, root)
    os.chdir(root)
    before = harness.tree(root)
    run = WAYS[way](seed, 10**6 if is_killed else OPERATIONS)
    if is_killed:
        if draw.random() < 0.8:
            run.wait_for_text("> ")
        time.sleep(draw.uniform(0.01, 0.2))
        # Python itself may lose a KeyboardInterrupt, when it forks.
        signals = [signal.SIGKILL, signal.SIGTERM, *([] if way == "block" else [signal.SIGINT])]
        draw.choice([os.kill, os.killpg])(run.pid, draw.choice(signals))
    ended = run.finish()
    harness.wait_until(lambda: not harness.processes_in(root))
    harness.wait_until(lambda: not os.listdir(f"{home}/tmp"), lambda: os.listdir(f"{home}/tmp"))
    assert harness.tree(root) == before, "the tree has changed"
    if not is_killed and way != "Landlock":
        real = results_of(harness.Fork(lambda: file_operations.main(seed, OPERATIONS)).finish())
        assert harness.tree(root) != before
        differences = list(difflib.unified_diff(real, results_of(ended), n=2, lineterm=""))
        assert not differences, "\n".join(differences[:12])
    os.chdir(home)
    shutil.rmtree(root)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    options, passed = parser.parse_args(), collections.Counter()
    with tempfile.TemporaryDirectory() as home:
        os.mkdir(f"{home}/tmp")
        tempfile.tempdir = f"{home}/tmp"
        for seed in range(options.first_seed, options.first_seed + options.runs):
            way, is_killed = list(WAYS)[seed % len(WAYS)], seed // len(WAYS) % 2 == 1
            try:
                check(seed, way, is_killed, home)
            except AssertionError as error:
                sys.exit(f"seed {seed}, {way}: {error}")
            passed[f"{way}, {'killed' if is_killed else 'to its end'}"] += 1
    print(*(f"{count} runs: {kind}" for kind, count in sorted(passed.items())), sep="\n")


if __name__ == "__main__":
    main()
