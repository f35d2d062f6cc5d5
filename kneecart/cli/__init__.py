"""The `kneecart` command, one file a verb."""
