"""The executor: runs a handler's machine code on waves whose contents are names rather than numbers."""
