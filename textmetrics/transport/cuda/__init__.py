"""Transport on a GPU. Importing its modules imports PyTorch."""
