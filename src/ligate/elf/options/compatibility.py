"""Options of other linkers that have no effect here, or are refused. Imported when one is met."""

from ligate.core.options import no_effect, refused

_MEMORY = "It tunes another linker's use of memory"
_PROCESS = "Ligate runs as one process, and exits at once"
_NO_WARNING = "Ligate never gives this warning"
_ALWAYS = "Ligate always does this"
_OTHER_FORMAT = "It is for a format other than ELF"
_OTHER_MACHINE = "It is for an architecture that Ligate does not link"
_ORDERING = "Order sections with --symbol-ordering-file or a linker script"

TITLE = "Options of other linkers"
OPTIONS = [
    no_effect("--no-keep-memory --reduce-memory-overheads --mmap-output-file --no-mmap-output-file", _MEMORY),
    no_effect("--hash-size --max-cache-size SIZE", _MEMORY),
    no_effect("--fork --no-fork --quick-exit --no-quick-exit", _PROCESS),
    no_effect("--color-diagnostics[=WHEN]", "Messages have no colour"),
    no_effect("--no-color-diagnostics --vs-diagnostics", "Messages have one form"),
    no_effect("--warn-once", "Each undefined symbol is reported once"),
    no_effect(
        "--warn-backrefs --no-warn-backrefs --warn-constructors --warn-multiple-gp --warn-section-align "
        "--warn-alternate-em --warn-ifunc-textrel --no-warn-ifunc-textrel --no-warn-search-mismatch",
        _NO_WARNING,
    ),
    no_effect("--warn-backrefs-exclude PATTERN", _NO_WARNING),
    no_effect("--no-warn-mismatch", "An input for another architecture is an error all the same"),
    no_effect(
        "--fortran-common --strip-discarded --no-accept-unknown-input-arch --no-dependent-libraries "
        "--disable-multiple-abs-defs --no-print-map-discarded "
        "--no-call-graph-profile-sort --no-optimize-bb-jumps --no-branch-to-branch --no-execute-only "
        "--no-xosegment",
        _ALWAYS,
    ),
    no_effect(
        "-g -Qy -qmagic --traditional-format --map-whole-files --no-map-whole-files",
        "GNU ld ignores it on Linux",
    ),
    no_effect("-assert KEYWORD", "GNU ld ignores it on Linux"),
    no_effect("-fuse-ld NAME", "It is meant for the compiler driver"),
    no_effect("-G --gpsize SIZE", _OTHER_MACHINE),
    refused("--dependent-libraries", "Name the libraries on the command line"),
    refused("--no-fortran-common --no-define-common", "Common symbols always follow GNU ld's default rules"),
    refused("--default-imported-symver", "Imports take the versions that their libraries give them"),
    refused("--no-strip-discarded --print-map-discarded", "Use --print-gc-sections to see what is discarded"),
    refused("--accept-unknown-input-arch", "Use -b binary for data"),
    refused("--enable-non-contiguous-regions-warnings", "A section goes to the first rule that matches it"),
    refused("-Bgroup", "No loader on Linux implements it"),
    refused("-Ur --task-link", "Use -r"),
    refused("-c --mri-script FILE", "Use a linker script"),
    refused("--split-by-file --split-by-reloc[=COUNT]", "Output sections are never split"),
    refused("--error-handling-script FILE", "Ligate runs no other programs"),
    refused(
        "--remap-inputs --remap-inputs-file --chroot -C --directory PATH", "Use --sysroot, or other paths"
    ),
    refused("--rsp-quoting STYLE", "Response files are always quoted as on POSIX"),
    refused("--repro", "Use --reproduce"),
    refused("--run", "Use ligate run"),
    refused(
        "--time-trace --time-trace-granularity --print-archive-stats[=VALUE]", "Use --time-passes and --trace"
    ),
    refused(
        "--shuffle-sections --reverse-sections --randomize-section-padding --call-graph-profile-sort "
        "--call-graph-ordering-file --print-symbol-order --bp-compression-sort --bp-startup-sort "
        "--bp-compression-sort-startup-functions --verbose-bp-section-orderer --irpgo-profile[=VALUE]",
        _ORDERING,
    ),
    refused("--optimize-bb-jumps --branch-to-branch", "Ligate does not rewrite branches"),
    refused("--execute-only --xosegment", "Code is always readable"),
    refused("--split-stack-adjust-size SIZE", "Split stacks need GNU gold"),
    refused("--spare-program-headers COUNT", "Reserve them with PHDRS in a linker script"),
    refused("-A --architecture NAME", "Use -m"),
    refused(
        "--be8 --cmse-implib --fix-cortex-a8 --merge-exidx-entries --no-merge-exidx-entries --target1-abs "
        "--target1-rel --target2 --in-implib --out-implib --thumb-entry --embedded-relocs --relax-gp "
        "--no-relax-gp --pcrel-optimize --no-pcrel-optimize --power10-stubs --no-power10-stubs "
        "--toc-optimize --no-toc-optimize[=VALUE]",
        _OTHER_MACHINE,
    ),
    refused(
        "--android-memtag-heap --android-memtag-mode --android-memtag-stack[=VALUE]",
        "It is for Android's loader",
    ),
    refused("--force-exe-suffix --version-exports-section -a[=VALUE]", _OTHER_FORMAT),
]
KEYWORDS = [
    no_effect("nounique-symbol norewrite-endbr nounique", _ALWAYS),
    refused("unique-symbol", "Local symbols keep their names"),
    refused("unique", "glibc does not implement it"),
    refused("rewrite-endbr", "Ligate does not remove landing pads"),
    refused("rodynamic", "The loader writes to .dynamic"),
]
