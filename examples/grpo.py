"""GRPO in TRL, with a metric as the only reward.

A two-layer language model is to turn three keywords into a sentence. It is first trained on noisy
text, in which half of the words are random, and the reward then teaches it to leave the noise out.
It needs `pip install trl`, and no GPU.

    python examples/grpo.py --steps 250 --plot curve.svg
"""

import argparse
import itertools
import random
import tempfile

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed
from trl import GRPOConfig, GRPOTrainer

from textmetrics import rewards

ANIMALS = ["cat", "dog", "horse", "rabbit"]
ACTIONS = ["sleeps", "eats", "plays", "hides"]
PLACES = ["garden", "kitchen", "forest", "barn"]


def make_dataset() -> Dataset:
    return Dataset.from_list(
        [
            {
                "prompt": f"{place} {action} {animal} :",
                "reference": f"the {animal} {action} in the {place}",
            }
            for animal, action, place in itertools.product(ANIMALS, ACTIONS, PLACES)
        ]
    )


def make_policy() -> tuple[LlamaForCausalLM, PreTrainedTokenizerFast]:
    """For a pretrained model, give its name to GRPOTrainer instead."""
    words = ["<pad>", "</s>", "<unk>", ":", "the", "in", *ANIMALS, *ACTIONS, *PLACES]
    backend = Tokenizer(models.WordLevel({word: k for k, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )
    config = LlamaConfig(
        vocab_size=len(words),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        initializer_range=0.1,  # at the usual 0.02, so small a model is slow to use its prompt
        pad_token_id=0,
        eos_token_id=1,
        bos_token_id=None,
    )
    return LlamaForCausalLM(config), tokenizer


def pretrain(model: LlamaForCausalLM, tokenizer: PreTrainedTokenizerFast) -> None:
    """Stands in for the pretrained model that a real run starts from."""
    rows, noise = make_dataset().to_list(), ["the", "in", *ANIMALS, *ACTIONS, *PLACES]
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for _ in range(80):
        texts = []
        for row in rows:
            words = [
                random.choice([word, random.choice(noise)]) for word in row["reference"].split()
            ]
            texts.append(" ".join([row["prompt"], *words, "</s>"]))
        ids = tokenizer(texts, return_tensors="pt").input_ids
        optimizer.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimizer.step()
    model.zero_grad()


def train(reward_funcs: list, steps: int) -> GRPOTrainer:
    set_seed(0)
    model, tokenizer = make_policy()
    pretrain(model, tokenizer)
    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            output_dir=folder,
            max_steps=steps,
            per_device_train_batch_size=64,
            num_generations=8,
            max_completion_length=8,
            learning_rate=3e-4,
            logging_steps=max(1, steps // 60),
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            report_to="none",
        )
        trainer = GRPOTrainer(
            model=model,
            processing_class=tokenizer,
            reward_funcs=reward_funcs,
            train_dataset=make_dataset(),
            args=config,
        )
        trainer.train()
    return trainer


def plot(history: list[dict], name: str, path: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3), layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="mean of 64 completions", ylim=(0, 1.02))
    steps = [entry["step"] for entry in history]
    for key, label, style in (("mean", "reward", "-"), (name, "the metric, before guards", ":")):
        axes.plot(steps, [entry[f"rewards/{name}/{key}"] for entry in history], style, label=label)
    axes.legend(loc="lower right", frameon=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=250)
    parser.add_argument("--plot", metavar="FILE", help="draw the reward curve; needs matplotlib")
    args = parser.parse_args()

    reward = rewards.Reward("moverscore:preset=fast", reference_column="reference")
    trainer = train([reward], args.steps)

    history = [entry for entry in trainer.state.log_history if "reward" in entry]
    print(f"reward: {history[0]['reward']:.2f} at first, {history[-1]['reward']:.2f} at last")
    tokenizer = trainer.processing_class
    for prompt in make_dataset()["prompt"][::21]:
        ids = tokenizer(prompt, return_tensors="pt").input_ids
        written = trainer.model.generate(ids, max_new_tokens=8, do_sample=True)
        print(tokenizer.decode(written[0], skip_special_tokens=True))
    if args.plot:
        plot(history, reward.__name__, args.plot)


if __name__ == "__main__":
    main()
