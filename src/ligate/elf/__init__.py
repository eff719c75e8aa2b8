"""The ELF linker. `driver` calls its passes in order."""
