"""`ligate why`: what the record of a link says about a symbol, a member or a library."""
