"""The emulator's one way to decline."""


class NotEmulatedError(Exception):
    """These kernels cannot be run faithfully here. It says nothing against their compiler."""
