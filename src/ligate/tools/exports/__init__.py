"""`ligate exports`: the exports that no client uses, and the list that hides them."""
