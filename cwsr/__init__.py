"""Build system and verifier for AMD GPU compute wave save/restore trap handlers."""

__version__ = "0.1.0"
