"""A worker's script, which runs with one build's MLIR bindings. It cannot import the kit."""

from .buffer_views import as_tensor_function
from .check_tests import as_check_test
from .checks import checks_as_results
from .cutting import describe_graph, extract
from .dataflow import describe_dataflow
from .edits import list_edits, make_edits, require_valid
from .exporting import export_module
from .functions import describe_declarations, describe_functions
from .stablehlo import as_main, export_stablehlo, from_hlo, interpret_stablehlo, print_module

__all__ = [
    "as_check_test",
    "as_main",
    "as_tensor_function",
    "checks_as_results",
    "describe_dataflow",
    "describe_declarations",
    "describe_functions",
    "describe_graph",
    "export_module",
    "export_stablehlo",
    "extract",
    "from_hlo",
    "interpret_stablehlo",
    "list_edits",
    "make_edits",
    "print_module",
    "require_valid",
]
