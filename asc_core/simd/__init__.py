"""The vector primitives, and the choice among them at run time."""
