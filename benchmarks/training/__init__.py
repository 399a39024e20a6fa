"""The data that the shipped checkpoints were trained on, made from public sets."""
