"""`ligate strip`: remove symbols and debug information, and keep what linking and loading need."""
