"""`ligate report`: a record as a page, a table or JSON, and the difference between two records."""
