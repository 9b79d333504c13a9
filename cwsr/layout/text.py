from cwsr.text import columns

__all__ = ["columns"]
