"""The CUDA back end against its targets. Needs no data and no network; see run.sh."""
