"""As much of DWARF, versions 2 to 5, as an index of names and a place in the source need."""
