"""`ligate readelf`: what an ELF file holds, in the words of GNU readelf."""
