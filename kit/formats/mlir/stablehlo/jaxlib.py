"""The jaxlib whose MLIR bindings read StableHLO for the reference. Its compiler is not used."""

from kit.core.toolchain import Toolchain
from kit.execution.environments import Environment, environment_for

RELEASE = "0.10.2"
# The same as for `xla@` of that release, so that the two share one environment of 500 MB.
REQUIREMENTS = (f"jaxlib=={RELEASE}", f"jax=={RELEASE}", "ml-dtypes==0.6.0")
BINDINGS = "jaxlib.mlir"


def environment() -> Environment:
    """Installed on first use. Raises `Untested` if it cannot be."""
    return environment_for(Toolchain("xla", RELEASE), REQUIREMENTS, "jaxlib")
