"""The work behind the `qview` command."""
