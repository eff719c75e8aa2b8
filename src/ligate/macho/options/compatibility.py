"""Options that change nothing, and options that are refused. Few links import this."""

from ligate.core.options import Option, no_effect, one_of, refused

OBSOLETE = "Obsolete in ld64 too"
NO_DYLD = "Only images that dyld loads can be made"
NO_BITCODE = "Apple no longer accepts embedded bitcode"
NO_CACHE = "Nothing is prepared for dyld's shared cache"
NO_MOVING = "Symbols cannot be moved between segments"
NO_I386 = "It concerns 32-bit architectures"
NO_WARNING = "There is no such warning"


def _only(spelling: str, help: str, *choices: str) -> Option:
    return Option(spelling, f"Only {' or '.join(choices)}: {help}", lambda _, text: one_of(*choices)(text))


TITLE = "Options that change nothing, or are refused"
OPTIONS = [
    _only("-commons TREATMENT", "a tentative definition beats a library's", "ignore_dylibs"),
    _only(
        "-unaligned_pointers TREATMENT", "only one that cannot be encoded is reported", "suppress", "warning"
    ),
    no_effect("-read_only_relocs TREATMENT", "A fixup in a read-only segment is always an error"),
    no_effect("-ld_classic -ld_new -ld64 -ld_prime -new_linker", "There is one linker"),
    no_effect("-O1 -O2 -O3 -Os -Oz", "The output is the same at every level but -O0"),
    no_effect("-no_order_inits", "Initializers are never moved"),
    no_effect("-no_objc_category_merging", "Categories are never merged"),
    no_effect("-objc_category_merging", "Categories stay apart, and the runtime attaches them"),
    no_effect("-no_objc_relative_method_lists", "Method lists are never rewritten"),
    no_effect("-objc_relative_method_lists", "Method lists keep their pointers, which every runtime reads"),
    no_effect("-const_selrefs -no_const_selrefs", "Selector references stay writable"),
    no_effect("-objc_abi_version N", "Every supported target has version 2"),
    no_effect("-objc_class_ro_signing_mismatch TREATMENT", "It concerns arm64e"),
    no_effect("-no_auth_data", "It concerns arm64e"),
    no_effect("-ignore_optimization_hints -verbose_optimization_hints", "The hints are never applied"),
    no_effect("-keep_dwarf_unwind -no_keep_dwarf_unwind", "__eh_frame keeps what the unwinder needs"),
    no_effect("-no_eh_labels", "No labels are added to __eh_frame"),
    no_effect("-version_load_command", "The platform and its versions are always recorded"),
    no_effect("-no_encryption", "No room is left for encryption"),
    no_effect("-no_huge", "Large zero-filled data is never moved to a section of its own"),
    no_effect("-noall_load", "Obsolete in ld64 too: it does not cancel -all_load"),
    no_effect("-allow_dead_duplicates", "Under -dead_strip, duplicates that nothing uses are always allowed"),
    no_effect("-no_dtrace_dof", "No DTrace section is made"),
    no_effect("-not_for_dyld_shared_cache -no_shared_cache_eligible", NO_CACHE),
    no_effect("-dirty_data_list FILE", f"{NO_CACHE}, so there is no __DATA_DIRTY"),
    no_effect("-lto_softload_runtime_symbols -no_lto_softload_runtime_symbols", "Members load after LTO too"),
    no_effect("-no_warn_inits -debug_variant -warn_stabs -warn_compact_unwind -warn_commons", NO_WARNING),
    no_effect("-warn_duplicate_libraries -no_warn_eh_frame_too_large", NO_WARNING),
    no_effect("-no_warn_reduced_section_align", NO_WARNING),
    no_effect("-allow_heap_execute -read_only_stubs -slow_stubs", NO_I386),
    no_effect("-allow_sub_type_mismatches -force_cpusubtype_ALL", NO_I386),
    no_effect("-single_module -multi_module -private_bundle -nomultidefs -run_init_lazily", OBSOLETE),
    no_effect("-prebind -noprebind -nofixprebinding -prebind_allow_overlap", OBSOLETE),
    no_effect("-prebind_all_twolevel_modules -noprebind_all_twolevel_modules", OBSOLETE),
    no_effect("-twolevel_namespace_hints -no_dead_strip_inits_and_terms -sectorder_detail", OBSOLETE),
    no_effect("-dependent_dr_info -no_dependent_dr_info -seglinkedit -noseglinkedit", OBSOLETE),
    no_effect("-b -m -M -s -Si -Sn -Sp -X", OBSOLETE),
    no_effect("-multiply_defined -multiply_defined_unused -sect_diff_relocs TREATMENT", OBSOLETE),
    no_effect("-seg_addr_table_filename PATH", OBSOLETE),
    no_effect("-y SYMBOL", OBSOLETE),
    no_effect("-Y N", OBSOLETE),
    refused("-fvmlib", OBSOLETE),
    refused("-A FILE", OBSOLETE),
    refused("-sectobjectsymbols SEGMENT SECTION", OBSOLETE),
    refused("-segalign ALIGNMENT", "Segments are aligned to the target's pages"),
    refused("-seg_page_size SEGMENT SIZE", "Segments are aligned to the target's pages"),
    refused("-seg_addr_table FILE", "Use -image_base"),
    refused("-segs_read_only_addr -segs_read_write_addr ADDRESS", "Use -segaddr"),
    refused("-static -preload -dylinker -kext -kernel -kexts_use_stubs -text_exec", NO_DYLD),
    refused("-fixup_chains_section -fixup_chains_section_vm -threaded_starts_section", NO_DYLD),
    refused("-rebase_section -keep_relocs -no_new_main", NO_DYLD),
    refused("-dylinker_install_name PATH", NO_DYLD),
    refused("-section_order SEGMENT SECTIONS", NO_DYLD),
    refused("-segment_order SEGMENTS", NO_DYLD),
    refused("-stack_addr ADDRESS", "The system places the stack"),
    refused("-implicit_pagezero", "An executable needs its __PAGEZERO"),
    refused("-no_zero_fill_sections -merge_zero_fill_sections", "Zero-filled sections stay as they are"),
    refused("-page_align_data_atoms", "Data keeps its own alignment"),
    refused("-move_to_ro_segment -move_to_rw_segment SEGMENT FILE", NO_MOVING),
    refused("-trace_symbol_layout", NO_MOVING),
    refused("-add_split_seg_info", NO_CACHE),
    refused("-encryptable", "No room is left for encryption"),
    refused("-bitcode_bundle -bitcode_hide_symbols -bitcode_verify", NO_BITCODE),
    refused("-bitcode_symbol_map -bitcode_process_mode VALUE", NO_BITCODE),
    refused("-flto-codegen-only", NO_BITCODE),
    refused("-lazy-l -lazy_framework -lazy_library NAME", "dyld no longer loads libraries lazily"),
    refused("-delay-l -delay_framework -delay_library NAME", "Initializers cannot be delayed"),
    refused("-assert-weak-l -assert_weak_framework -assert_weak_library NAME", "Use the -weak form"),
    refused("-no_merge-l -no_merge_framework -no_merge_library NAME", "Use the -reexport form"),
    refused("-make_mergeable", "Mergeable libraries are in a private format"),
    refused("-merge-l -merge_framework -merge_library NAME", "Mergeable libraries are in a private format"),
    refused("-force_symbol_weak -force_symbol_not_weak SYMBOL", "A symbol stays as its object defines it"),
    refused(
        "-force_symbols_weak_list -force_symbols_not_weak_list -force_symbols_coalesce_list FILE",
        "A symbol stays as its object defines it",
    ),
    refused("-objc_gc -objc_gc_only -objc_gc_compaction", "Objective-C's garbage collector is gone"),
    refused("-dtrace FILE", "Static probes need Apple's libdtrace"),
    refused("-dot FILE", "Use -why_live"),
]
