"""`ligate nm`: GNU nm's text for ELF, and llvm-nm's for Mach-O."""
