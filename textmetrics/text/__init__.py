"""Texts as tokens: tokenizers, IDF tables, stop words and sentences."""
