"""Naming and installing compiler builds; running a process under limits."""
