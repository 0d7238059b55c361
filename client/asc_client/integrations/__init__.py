"""Adapters for other frameworks. Each module needs the pip extra of the same name."""
