"""Tiny Hugging Face classifiers, and what transformers makes of them."""

import numpy as np


def save_classifier(encoder, folder, labels):
    """One of ``tiny_model``'s encoders under a seeded head. ``labels`` is a count or the names."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    shape = {"num_labels": labels}
    if not isinstance(labels, int):
        shape = {"num_labels": len(labels), "id2label": dict(enumerate(labels))}
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(encoder, **shape)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if not name.startswith(model.base_model_prefix):
                parameter += 0.3 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return str(folder)


def logits_by_transformers(folder, *columns):
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    model = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        found = (
            model(**tokenizer(*texts, return_tensors="pt")) for texts in zip(*columns, strict=True)
        )
        return np.array([output.logits[0].numpy() for output in found], np.float64)
