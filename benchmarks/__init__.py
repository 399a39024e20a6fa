"""Speed and quality measurements. Run each as ``python -m benchmarks.x.y DATA_FOLDER``."""
