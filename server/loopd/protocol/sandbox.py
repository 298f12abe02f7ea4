"""What editors are told about the sandbox of a loop or goal."""

from loopd.protocol.rows import Shape


class SandboxInfo(Shape):
    writable: list[str]
    """Phrases for people to read, followed by the entries of `sandbox.writable`."""
    hidden: list[str]
    """Likewise, with the entries of `sandbox.hidden`."""
    network: bool
    """False when checks and worker commands have no network."""
