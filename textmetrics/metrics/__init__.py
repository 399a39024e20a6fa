"""The metric contract and the metrics. Each metric is imported when it is first loaded."""
