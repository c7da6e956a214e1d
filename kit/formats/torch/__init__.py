"""PyTorch modules, which are exported to one of the other formats."""
