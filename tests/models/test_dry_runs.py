"""Dry runs of transformers' own loops."""

import huggingface_hub
import pytest
import torch
import torchvision
import transformers
import zoo

import fauxtensor


def test_a_pretrained_model_saves_over_a_real_one_and_loads_back(tmp_path):
    real = zoo.MODELS["llama"](small=True).model
    real.save_pretrained(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with fauxtensor.dry_run() as run:
        model = zoo.MODELS["llama"](small=True).model.to("cuda", torch.bfloat16)
        model.save_pretrained(tmp_path, max_shard_size="100KB")
        loaded = type(model).from_pretrained(tmp_path, dtype="auto")
        assert {each.dtype for each in loaded.parameters()} == {torch.bfloat16}
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert any("small tensors are assumed to be 0" in note for note in run.notes)


def test_a_decoder_runs_on_the_true_bytes(tmp_path):
    image = torch.arange(3 * 30 * 40).view(3, 30, 40).byte()
    torchvision.io.write_png(image, str(tmp_path / "a.png"))
    with fauxtensor.dry_run():
        decoded = torchvision.io.decode_image(tmp_path / "a.png")
        assert fauxtensor.is_fake(decoded)
        assert decoded.tolist() == image.tolist()


def test_the_hub_is_offline_and_the_error_says_what_to_do():
    with pytest.raises(OSError, match="network=True"), fauxtensor.dry_run():
        assert huggingface_hub.is_offline_mode()
        transformers.AutoConfig.from_pretrained("nobody/nothing")


@pytest.mark.parametrize("options", [{}, {"do_sample": True, "top_p": 0.9}, {"num_beams": 3}])
def test_generation_runs_to_its_limit(options):
    with fauxtensor.dry_run(), torch.device("cuda"):
        model, prompts = zoo.MODELS["llama"](small=True).model, torch.randint(3, 30, (2, 8))
        tokens = model.eval().generate(prompts, max_new_tokens=6, pad_token_id=0, **options)
    assert tokens.shape == (2, 14)
