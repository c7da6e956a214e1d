"""JAX functions, which become StableHLO. Only `export.py` imports jax."""
