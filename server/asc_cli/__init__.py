"""The `asc` command. Subcommands import the engine only when they run, to keep start-up fast."""
