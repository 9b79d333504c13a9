"""The `cwsr` command: thin adapters, one module a subcommand."""
