/* GNU ld script */
OUTPUT_FORMAT(elf64-x86-64)
GROUP ( x86_64-library.so "gnu.a" AS_NEEDED ( -l:x86_64-library.so ) )
INPUT(bsd.a, gnu.a)
