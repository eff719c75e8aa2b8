"""Link-time optimization, through LLVM's libLTO. Only a link that meets bitcode imports this."""
