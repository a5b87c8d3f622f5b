"""Importing this installs the alias."""

from turnout import _alias

_alias.install()
