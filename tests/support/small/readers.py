"""The metrics that run a public model with its own head."""

import functools

from tests.support.samples import LONG

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def seeded(model):
    import torch

    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_((parameter == 1) + 0.2 * torch.randn_like(parameter))
    return model


@functools.cache
def with_head(encoder, task):
    """A model like ``encoder`` for TokenClassification or QuestionAnswering, saved beside it."""
    import transformers

    labels = {"id2label": dict(enumerate(TAGS))} if task == "TokenClassification" else {}
    config = transformers.AutoConfig.from_pretrained(encoder, **labels)
    model = getattr(transformers, f"AutoModelFor{task}").from_config(config)
    seeded(model).save_pretrained(encoder + task)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(encoder + task)
    return encoder + task


def save_language_model(folder, kind="gpt2"):
    """With a byte-level vocabulary of 400 pieces, since the logits take most of the time."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([LONG, "x" * 999], 400, 2, False, ["<|endoftext|>"])
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        kind,
        vocab_size=400,
        max_position_embeddings=128,
        intermediate_size=24,
        bos_token_id=0 if kind == "gpt2" else None,
        eos_token_id=0,
        **shape,
    )
    seeded(AutoModelForCausalLM.from_config(config)).save_pretrained(folder)
    tokenizer.save(f"{folder}/tokenizer.json")
    return str(folder)


def perplexity(tiny_model, folder):
    return {"encoder": save_language_model(folder)}


def apes(tiny_model, folder, kind="bert"):
    return {
        "entities": with_head(tiny_model(kind), "TokenClassification"),
        "reader": with_head(tiny_model(kind), "QuestionAnswering"),
    }


summaqa = apes


def pyreval(tiny_model, folder):
    return {"encoder": tiny_model("bert")}
