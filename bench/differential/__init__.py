"""Link seeded random programs with Ligate and its peers, and compare what the programs print."""
