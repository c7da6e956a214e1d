"""Random, valid ONNX programs of the kinds that optimisers match.

A program grows from one tensor, by a few steps. Each step is a rule that adds an operator, or a
short pattern of them, to a tensor that is already there. Every node is evaluated as it is added, so
a step that would be invalid or undefined on the actual values is taken back.
"""
