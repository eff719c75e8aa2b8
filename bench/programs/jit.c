// A client of the libllvm link: parses a function, compiles it in memory and calls it. Prints 42.
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Target.h>
#include <stdio.h>

static const char source[] = "define i32 @multiply(i32 %a, i32 %b) {\n"
                             "  %product = mul i32 %a, %b\n"
                             "  ret i32 %product\n"
                             "}\n";

int main(void) {
  LLVMLinkInMCJIT();
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();

  LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRange(source, sizeof source - 1, "source", 1);
  LLVMModuleRef module;
  LLVMExecutionEngineRef engine;
  char *error;
  if (LLVMParseIRInContext(LLVMContextCreate(), text, &module, &error) ||
      LLVMCreateJITCompilerForModule(&engine, module, 2, &error)) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  int (*multiply)(int, int) = (int (*)(int, int))LLVMGetFunctionAddress(engine, "multiply");
  printf("%d\n", multiply(6, 7));
  return 0;
}
