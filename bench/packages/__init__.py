"""Build Debian source packages with GNU ld and with Ligate, and compare the results."""
