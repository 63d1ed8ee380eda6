"""Unchanged models from transformers, timm and torchvision, small and at full size."""

import dataclasses
from collections.abc import Callable

import timm
import torch
import torchvision
import transformers

SMALL_TEXT = {
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
SMALL_DECODER = SMALL_TEXT | {"num_key_value_heads": 2}
LLAMA_1B = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}


@dataclasses.dataclass
class Case:
    model: torch.nn.Module
    # Makes a batch on the default device, and returns the model's loss for it.
    loss: Callable


def tokens(model, *sizes):
    return torch.randint(model.config.vocab_size, sizes)


def language(model, batch, length, padded=False):
    def loss(model):
        ids = tokens(model, batch, length)
        mask = torch.ones_like(ids)
        if padded:
            mask[0, length // 2 :] = 0
        return model(input_ids=ids, attention_mask=mask, labels=ids).loss

    return Case(model, loss)


def images(model, batch, side, layout=torch.contiguous_format):
    def loss(model):
        pixels = torch.randn(batch, 3, side, side).contiguous(memory_format=layout)
        return torch.nn.functional.cross_entropy(model(pixels), torch.randint(1000, (batch,)))

    return Case(model.to(memory_format=layout), loss)


def llama(small):
    config = transformers.LlamaConfig(**SMALL_DECODER if small else LLAMA_1B)
    return language(transformers.LlamaForCausalLM(config), 2, 16 if small else 1024)


def gpt2(small):
    sizes = {"vocab_size": 256, "n_embd": 64, "n_layer": 2, "n_head": 4} if small else {}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))
    return language(model, *(2, 16) if small else (4, 1024))


def bert(small):
    model = transformers.BertForMaskedLM(transformers.BertConfig(**SMALL_TEXT if small else {}))
    return language(model, *(2, 16) if small else (16, 512), padded=True)


def t5(small):
    tiny = {"vocab_size": 256, "d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2}
    base = {"d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12}
    config = transformers.T5Config(**tiny if small else base, decoder_start_token_id=0)
    return language(
        transformers.T5ForConditionalGeneration(config), *(2, 16) if small else (8, 256)
    )


def whisper(small):
    width, layers, frames, length = (48, 2, 50, 16) if small else (768, 12, 1500, 128)
    stack = {"layers": layers, "attention_heads": 12 if not small else 3, "ffn_dim": 4 * width}
    config = transformers.WhisperConfig(
        d_model=width,
        max_source_positions=frames,
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in stack.items()},
    )

    def loss(model):
        features = torch.randn(4, 80, 2 * frames)
        return model(input_features=features, labels=tokens(model, 4, length)).loss

    return Case(transformers.WhisperForConditionalGeneration(config), loss)


# At full size these two have their true widths, and as many layers as one GPU can train.
def mixtral(small):
    config = transformers.MixtralConfig(**SMALL_DECODER if small else {"num_hidden_layers": 1})
    return language(transformers.MixtralForCausalLM(config), 2, 16 if small else 1024)


def qwen3_moe(small):
    tiny = SMALL_DECODER | {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
    config = transformers.Qwen3MoeConfig(**tiny if small else {"num_hidden_layers": 2})
    return language(transformers.Qwen3MoeForCausalLM(config), 2, 16 if small else 1024)


def resnet50(small, layout=torch.contiguous_format):
    return images(torchvision.models.resnet50(), *(2, 64) if small else (64, 224), layout)


def vit(small):
    sizes = {"img_size": 32, "depth": 2, "embed_dim": 96} if small else {}
    model = timm.create_model("vit_base_patch16_224", drop_path_rate=0.1, **sizes)
    return images(model, *(2, 32) if small else (32, 224))


def convnext(small):
    model = timm.create_model("convnext_atto" if small else "convnext_tiny", drop_path_rate=0.1)
    return images(model, *(2, 64) if small else (32, 224))


class Recurrent(torch.nn.Module):
    def __init__(self, words, width):
        super().__init__()
        self.embedding = torch.nn.Embedding(words, width)
        self.lstm = torch.nn.LSTM(width, width, num_layers=2, batch_first=True)
        self.head = torch.nn.Linear(width, words)

    def forward(self, ids):
        return self.head(self.lstm(self.embedding(ids))[0])


def lstm(small):
    words, width, batch, length = (256, 32, 2, 8) if small else (32000, 1024, 64, 128)

    def loss(model):
        ids = torch.randint(words, (batch, length))
        return torch.nn.functional.cross_entropy(model(ids).flatten(0, 1), ids.flatten())

    return Case(Recurrent(words, width), loss)


MODELS = {
    "llama": llama,
    "gpt2": gpt2,
    "bert": bert,
    "t5": t5,
    "whisper": whisper,
    "mixtral": mixtral,
    "qwen3_moe": qwen3_moe,
    "resnet50": resnet50,
    "resnet50_channels_last": lambda small: resnet50(small, torch.channels_last),
    "vit": vit,
    "convnext": convnext,
    "lstm": lstm,
}


def train(case, device, autocast, steps=2, **adamw):
    optimizer = torch.optim.AdamW(case.model.train().parameters(), **adamw)
    for _ in range(steps):
        with torch.device(device), torch.autocast(device, torch.bfloat16, enabled=autocast):
            loss = case.loss(case.model)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return optimizer
