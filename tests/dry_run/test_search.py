"""The search of `--largest`."""

import random

import pytest

from fauxtensor._cli.search import Search


def searched(start, load_of):
    search, tries = Search(start), 0
    while (value := search.next()) is not None:
        search.add(value, load_of(value))
        tries += 1
        assert tries < 40
    return search.fitting and search.fitting.value, tries


@pytest.mark.parametrize("power", [1, 2])
def test_it_ends_near_the_limit_in_few_tries(power):
    draw, all_tries = random.Random(0), []
    for _ in range(200):
        limit, fixed = draw.randint(1, 3000), draw.uniform(0, 0.8)
        found, tries = searched(
            draw.choice([8, 32, 256]),
            lambda n, limit=limit, fixed=fixed: fixed + (1 - fixed) * (n / (limit + 0.5)) ** power,
        )
        assert 0.98 * limit <= found <= limit
        all_tries.append(tries)
    assert sorted(all_tries)[100] <= 5 * power


def test_it_goes_around_values_that_the_script_refuses():
    assert searched(8, lambda n: None if 512 % n else n / 100)[0] == 64
    assert searched(1, lambda n: None if n == 1 else n / 10.5)[0] == 10


def test_it_finds_a_limit_of_the_scripts_own():
    assert searched(2, lambda n: None if n > 8 else n / 128)[0] == 8


def test_it_gives_up_if_nothing_fits_or_runs():
    assert searched(64, lambda n: 2 + n)[0] is None
    assert searched(64, lambda n: None) == (None, 4)
