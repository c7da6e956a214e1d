"""A worker's script, which runs with one build's MLIR bindings. It cannot import the kit."""

from .cutting import describe_graph, extract
from .dataflow import describe_dataflow
from .functions import describe_declarations, describe_functions

__all__ = [
    "describe_dataflow",
    "describe_declarations",
    "describe_functions",
    "describe_graph",
    "extract",
]
