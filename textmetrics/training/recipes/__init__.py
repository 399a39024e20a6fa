"""One module for each metric that can be trained, named after it.

A module has ``RECIPES``, its settings by recipe name, and ``train(job, settings)``, which leaves
its results in ``job``.
"""
