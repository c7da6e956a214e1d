"""Evaluate a model one node at a time, in each of the ways that a correct compiler might.

Values are held in f64, each with the type that the model declares for it. A trial then decides what
that type does to a node's result: nothing, a real rounding, or a random error of that size.
"""
