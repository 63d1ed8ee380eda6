"""A short run of unbacked.py."""

import torch
import unbacked

import fauxtensor


def test_traced_programs_agree_with_their_real_runs():
    counts, differences = unbacked.fuzz(range(60))
    assert not differences, "\n".join(differences)
    assert counts["trials compared"] > 300 and counts["trials compared at 0 or 1"] > 100
    assert all(counts[f"programs traced by {route}"] for route in unbacked.ROUTES)


def test_a_wrong_stride_is_found():
    def wide(x):
        return torch.stack([x, x], -1)[..., 0]

    with fauxtensor.register_rule("aten::flip", lambda x, _dims: wide(x)):
        _, differences = unbacked.fuzz(range(30), "export")
    assert differences and all(".flip(" in text for text in differences)
