"""Facts about jaxlib's releases, which are how XLA is shipped."""

from packaging.version import Version

from kit.core.toolchain import Toolchain

RELEASES = (
    "0.4.13",
    *(f"0.4.{patch}" for patch in range(18, 39) if patch not in (32, 37)),
    *("0.5.0", "0.5.1", "0.5.3", "0.6.0", "0.6.1", "0.6.2", "0.7.0", "0.7.1", "0.7.2"),
    *("0.8.0", "0.8.1", "0.8.2", "0.8.3", "0.9.0", "0.9.0.1", "0.9.1", "0.9.2"),
    *("0.10.0", "0.10.1", "0.10.2"),
)
OLDEST_FOR_PYTHON = {"3.12": "0.4.18", "3.13": "0.4.34"}
_FIRST_FOR_NUMPY_2 = Version("0.4.26")
_FIRST_WITH_JAX_WHEEL = Version("0.4.18")


def requirements(toolchain: Toolchain) -> list[str]:
    """Return what to install for a release.

    jaxlib alone cannot take an array in, so jax of the same release comes with it.
    """
    version = toolchain.packaged_version
    assert version
    if version < _FIRST_WITH_JAX_WHEEL:  # here jaxlib can still run a program alone
        return [f"jaxlib=={version}", "ml-dtypes==0.2.0", "numpy<2", "scipy<1.13"]
    jax = f"jax=={version.public}"
    if toolchain.wheel and version.is_prerelease:  # the newest jax that it may have been built by
        jax = f"jax<={version.base_version}"
    if version < _FIRST_FOR_NUMPY_2:
        others = ["ml-dtypes==0.3.2", "numpy<2", "scipy<1.13"]
    else:
        others = ["ml-dtypes==0.6.0"]  # 0.7.0 takes a second longer to import
    return [f"jaxlib=={version}", jax, *others]
