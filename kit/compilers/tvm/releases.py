"""Facts about TVM's releases. None works as its own metadata would install it."""

from pathlib import Path

from packaging.version import Version

from kit.core.toolchain import Toolchain

# With a newer tvm-ffi, 0.25 does not import, and the others crash when they serialise IR.
_FFI = {"0.25.0": "0.1.12", "0.26.0": "0.1.13.post3", "0.27.0.post1": "0.1.14.post1"}
RELEASES = tuple(_FFI)

# Not in RELEASES, so that neither `tvm` nor a range installs them unasked.
THIRD_PARTY = {
    version: f"a third-party build of TVM's tag v{version}, with patches, by xtc-tools"
    for version in ("0.19.0", "0.21.0")
}

_ONNX = "onnx==1.24.0"
_ML_DTYPES = "ml-dtypes==0.6.0"  # 0.7.0 takes a second longer to import
# 0.19's importer needs onnx.mapping, which 1.18 is the last to have, and the first for Python 3.13.
_OLDER_ONNX = {"0.19.0": "onnx==1.18.0"}


def requirements(toolchain: Toolchain) -> list[str]:
    version = str(toolchain.packaged_version)
    others = [_OLDER_ONNX.get(version, _ONNX), _ML_DTYPES]
    if toolchain.build in THIRD_PARTY:
        pins = (Path(__file__).parent / "pins" / f"{version}.txt").read_text()
        return [*(" ".join(pin.split()) for pin in pins.replace("\\\n", "").splitlines()), *others]
    # A post-release or a patch release needs the same tvm-ffi as the others of its series.
    series = Version(version).release[:2]
    pins_for_series = (ffi for known, ffi in _FFI.items() if Version(known).release[:2] == series)
    ffi = [f"apache-tvm-ffi=={pin}" for pin in pins_for_series]
    return [f"apache-tvm=={version}", *ffi, *others]
