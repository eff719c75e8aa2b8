"""`ligate ar` and `ligate ranlib`."""
