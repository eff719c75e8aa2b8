// With the Clang and LLVM archives, a compiler that takes the arguments of `clang -cc1`.
#include "clang/Frontend/CompilerInstance.h"
#include "clang/FrontendTool/Utils.h"
#include "llvm/Support/TargetSelect.h"

int main(int argc, char **argv) {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  clang::CompilerInstance cc;
  cc.createDiagnostics();
  if (!clang::CompilerInvocation::CreateFromArgs(cc.getInvocation(), {argv + 1, argv + argc}, cc.getDiagnostics()))
    return 2;
  return clang::ExecuteCompilerInvocation(&cc) ? 0 : 1;
}
