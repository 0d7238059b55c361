"""The `asc` command, a file a subcommand. Each imports the engine only when it runs."""
