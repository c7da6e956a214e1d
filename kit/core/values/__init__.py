"""Tensors: their types, the files that hold them, and fitting them to a program."""
