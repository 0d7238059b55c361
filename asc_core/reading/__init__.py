"""From users' files and objects to checked records."""
