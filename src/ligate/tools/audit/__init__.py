"""`ligate audit`: what goes wrong, or is wasted, when a program and its libraries are loaded together."""
