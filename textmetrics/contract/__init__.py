"""What a metric is: its base class, input, results, explanations and registry."""
