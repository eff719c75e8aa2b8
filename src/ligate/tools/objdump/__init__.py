"""`ligate objdump`, in llvm-objdump's text."""
