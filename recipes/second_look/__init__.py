"""The recipe of the second look's judges."""
