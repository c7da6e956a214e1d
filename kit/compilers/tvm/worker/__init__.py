"""The code that runs in a TVM build's own Python. It may import TVM and numpy, but not the kit."""
