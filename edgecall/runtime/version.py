"""The release, in a module of its own: reading package metadata would slow every start."""

VERSION = "0.1.0"
