"""The benchmark links: what each is (`catalog`), and how those beyond `prepare-links` are made."""
