"""Reproduce and analyse bugs in ML compilers, live, on the releases that had them."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, so that `import kit`
# and `kit --help` stay quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
