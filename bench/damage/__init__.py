"""A seeded fuzzer of every format that Ligate reads. See docs/promises.md."""
