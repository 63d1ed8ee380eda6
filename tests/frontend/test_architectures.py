"""Needs transformers, torchvision and timm; docs/reference/benchmarks.md has the command."""

import pytest
import torch
from architectures import ARCHITECTURES
from infer_command import inferred, input_flags, layouts, real_layouts
from torch.export.graph_signature import InputKind


class EveryValue(torch.fx.Interpreter):
    """Runs the exported graph on real tensors."""

    def __init__(self, program, inputs):
        super().__init__(program.graph_module)
        self.layouts = {}
        state, given = program.state_dict | program.constants, iter(inputs)
        specs = program.graph_signature.input_specs
        self.run(
            *(next(given) if s.kind == InputKind.USER_INPUT else state[s.target] for s in specs)
        )

    def run_node(self, node):
        result = super().run_node(node)
        if isinstance(result, torch.Tensor):
            self.layouts[node.name] = real_layouts(result)
        return result


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_architecture(tmp_path, name):
    case, path = ARCHITECTURES[name](), tmp_path / "model.pt2"
    composite = case.export()
    # The exporter fails to decompose this one.
    for program in [composite] if name == "gpt2" else [composite.run_decompositions(), composite]:
        torch.export.save(program, path)
        symbolic = inferred(path, "--check")
        assert symbolic["check"]["unchecked"] == 0
        assert isinstance(symbolic["outputs"][0]["size"][0], str)
        # A profile sees only tensors, so that run does not take the direct path.
        for flags in ((), ("--device=cuda",)):
            direct, on_tensors = inferred(path, *flags), inferred(path, *flags, "--profile")
            assert direct["values"] == on_tensors["values"]
        names = program.graph_signature.user_inputs
        for sizes in case.sizes[1:]:
            inputs = case.inputs(*sizes)
            answer = inferred(path, *input_flags(names, inputs))
            with torch.no_grad():
                real = EveryValue(program, inputs).layouts
            values = {v["name"]: layouts([v]) for v in answer["values"] if v["name"] in real}
            assert len(values) > 0.9 * len(real)
            assert values == {key: real[key] for key in values}

    inputs = case.inputs(*case.sizes[1])
    output = case.model(*inputs)
    output.sum().backward()
    answer = inferred(path, *input_flags(names, inputs), "--backward")
    assert layouts(answer["outputs"]) == real_layouts(output)
    gradients = {g["module"]: layouts([g]) for g in answer["gradients"]}
    parameters = dict(case.model.named_parameters(remove_duplicate=False))
    assert gradients == {key: real_layouts(parameters[key].grad) for key in gradients}
    assert len(gradients) >= sum(p.grad is not None for p in case.model.parameters())
    for flags in ((), ("--device", "cuda")):
        trained = inferred(path, "--backward", *flags)
        assert trained["outputs"][0]["size"] == symbolic["outputs"][0]["size"]
