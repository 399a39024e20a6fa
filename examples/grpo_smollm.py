"""GRPO in TRL on SmolLM2-135M-Instruct, with the default reward as the only one.

The model is asked for capitals, and paid for the right one. It needs `pip install trl`. It runs on
a CPU, but slowly; `grpo.py` has a toy that learns there in a minute.

    python examples/grpo_smollm.py --steps 200
"""

import argparse
import tempfile

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from textmetrics import rewards

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITALS = {
    "Australia": ["Canberra"],
    "Brazil": ["Brasília"],
    "Canada": ["Ottawa"],
    "India": ["New Delhi", "Delhi"],
    "Kazakhstan": ["Astana"],
    "Morocco": ["Rabat"],
    "New Zealand": ["Wellington"],
    "Nigeria": ["Abuja"],
    "Pakistan": ["Islamabad"],
    "Switzerland": ["Bern", "Berne"],
    "Turkey": ["Ankara"],
    "Vietnam": ["Hanoi"],
}
QUESTIONS = ["What is the capital of {}?", "In which city does the government of {} sit?"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--prompts", type=int, default=4, help="in a step, with 8 completions each")
    args = parser.parse_args()
    rows = [
        {"prompt": [{"role": "user", "content": question.format(country)}], "reference": names}
        for country, names in CAPITALS.items()
        for question in QUESTIONS
    ]
    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            output_dir=folder,
            max_steps=args.steps,
            per_device_train_batch_size=8 * args.prompts,
            num_generations=8,
            max_completion_length=24,
            learning_rate=1e-5,
            logging_steps=1,
            log_completions=True,
            num_completions_to_print=4,
            use_cpu=not torch.cuda.is_available(),
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            report_to="none",
        )
        GRPOTrainer(
            model=MODEL,
            reward_funcs=rewards.Reward(tokenizer=MODEL),
            train_dataset=Dataset.from_list(rows),
            args=config,
        ).train()


if __name__ == "__main__":
    main()
