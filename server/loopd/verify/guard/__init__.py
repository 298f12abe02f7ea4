"""The guard: signs, read from two trees with no model, that the check was weakened."""

from loopd.verify.guard.guard import Guard
from loopd.verify.guard.policy import Policy, names_file

__all__ = ["Guard", "Policy", "names_file"]
