"""Architectures from transformers, torchvision and timm, with random weights."""

import dataclasses

import timm
import torch
import torchvision
import transformers
from torch.export import Dim

BATCH = Dim("batch", min=1, max=64)
SEQUENCE = Dim("sequence", min=2, max=128)
TEXT = {"vocab_size": 256, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}


@dataclasses.dataclass
class Case:
    model: torch.nn.Module
    # From sizes to inputs. The first sizes are those of the export.
    inputs: object
    sizes: list
    dynamic: tuple

    def export(self):
        inputs = self.inputs(*self.sizes[0])
        return torch.export.export(self.model.eval(), inputs, dynamic_shapes=(self.dynamic,))


class FirstOutput(torch.nn.Module):
    def __init__(self, model, *names, **fixed):
        super().__init__()
        self.model, self.names, self.fixed = model, names, fixed

    def forward(self, *inputs):
        result = self.model(**dict(zip(self.names, inputs, strict=True)), **self.fixed)
        return result if isinstance(result, torch.Tensor) else result[0]


def tokens(batch, length):
    return torch.randint(256, (batch, length))


def text(model, masked=False, sequence=SEQUENCE, **fixed):
    names = ("input_ids", "attention_mask") if masked else ("input_ids",)

    def inputs(batch, length):
        return (tokens(batch, length), torch.ones(batch, length, dtype=torch.long))[: len(names)]

    dynamic = ({0: BATCH, 1: sequence},) * len(names)
    sizes = [(2, 16), (5, 33), (1, 7)]
    return Case(FirstOutput(model, *names, **fixed), inputs, sizes, dynamic)


def vision(model, side=None):
    def inputs(batch, height, width):
        return (torch.randn(batch, 3, side or height, side or width),)

    dynamic = {0: BATCH} if side else {0: BATCH, 2: Dim.AUTO, 3: Dim.AUTO}
    sizes = [(2, 96, 128), (3, 160, 97), (1, 128, 224)]
    return Case(FirstOutput(model, "x"), inputs, sizes, (dynamic,))


def llama(layers=2):
    config = transformers.LlamaConfig(**(TEXT | {"num_hidden_layers": layers}), **HEADS)
    # The exporter cannot prove its own guards on grouped heads for a declared range.
    return text(transformers.LlamaForCausalLM(config), sequence=Dim.AUTO, use_cache=False)


def qwen3():
    config = transformers.Qwen3Config(**TEXT, **HEADS, head_dim=16)
    return text(transformers.Qwen3ForCausalLM(config), True, Dim.AUTO, use_cache=False)


def gpt2():
    config = transformers.GPT2Config(vocab_size=256, n_embd=64, n_layer=2, n_head=4)
    return text(transformers.GPT2LMHeadModel(config), use_cache=False)


def bert():
    config = transformers.BertConfig(**TEXT, num_attention_heads=4)
    return text(transformers.BertModel(config), masked=True)


def t5():
    config = transformers.T5Config(vocab_size=256, d_model=64, d_kv=16, d_ff=128, num_layers=2)
    model = transformers.T5ForConditionalGeneration(config)
    return Case(
        FirstOutput(model, "input_ids", "decoder_input_ids", use_cache=False),
        lambda batch, source, target: (tokens(batch, source), tokens(batch, target)),
        [(2, 16, 9), (3, 21, 30), (1, 5, 5)],
        ({0: BATCH, 1: SEQUENCE}, {0: BATCH, 1: Dim("target", min=2, max=128)}),
    )


def whisper():
    config = transformers.WhisperConfig(
        d_model=48, encoder_layers=2, decoder_layers=2, max_source_positions=50
    )
    model = transformers.WhisperModel(config)
    return Case(
        FirstOutput(model, "input_features", "decoder_input_ids", use_cache=False),
        lambda batch, length: (torch.randn(batch, 80, 100), tokens(batch, length)),
        [(2, 16), (3, 21), (1, 5)],
        ({0: BATCH}, {0: BATCH, 1: SEQUENCE}),
    )


ARCHITECTURES = {
    "llama": llama,
    "qwen3": qwen3,
    "gpt2": gpt2,
    "bert": bert,
    "t5": t5,
    "whisper": whisper,
    "resnet18": lambda: vision(torchvision.models.resnet18()),
    "mobilenet_v3": lambda: vision(torchvision.models.mobilenet_v3_small()),
    "shufflenet_v2": lambda: vision(torchvision.models.shufflenet_v2_x0_5()),
    "vit": lambda: vision(timm.create_model("vit_tiny_patch16_224", depth=2), side=224),
    "convnext": lambda: vision(timm.create_model("convnext_atto")),
    "efficientnet": lambda: vision(timm.create_model("efficientnet_b0")),
    "swin": lambda: vision(
        timm.create_model("swin_tiny_patch4_window7_224", depths=(2, 2), num_heads=(3, 6)), side=224
    ),
}
