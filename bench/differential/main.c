/* The part that every generated program shares. It runs each unit's probes and prints what they found. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* As in assembly.py. */
enum { CALL, GUARDED_CALL, FUNCTION, DATA, STRING };
struct row { const char *label; void *(*probe)(void); long kind, alignment, size; };
struct unit { long number; const int *first_mark, *last_mark; const struct row *first, *last; };

static const struct unit *units[64];
static const char *events[256];
static int event_count, has_started;
static struct { const char *label, *start, *end; } places[4096];
static int place_count;

/* Constructors and destructors call this, some of them before the C library is ready. */
void note(const char *event, const struct unit *unit) {
    if (unit) units[unit->number] = unit;
    if (has_started) printf("event %d: %s\n", event_count++, event);
    else events[event_count++] = event;
}

/* The same search of .eh_frame_hdr as an unwinder's. */
static int has_unwind_record(const char *function) {
#ifdef __ELF__
    struct dl_find_object object;
    if (_dl_find_object((void *)function, &object) || !object.dlfo_eh_frame) return 0;
    const char *header = object.dlfo_eh_frame;
    const int32_t *table = (const int32_t *)(header + 12);
    int low = 0, high = table[-1];
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (header + table[2 * middle] <= function) low = middle; else high = middle;
    }
    const char *start = header + table[2 * low + 1] + 8;
    return start + *(const int32_t *)start == function;
#else
    return 1;
#endif
}

/* Addresses differ from linker to linker, so each is named after the first probe that found it. */
static void print_place(const char *label, const char *start, long size) {
    for (int index = 0; index < place_count; index++) {
        if (places[index].start == start) {
            printf(" at %s", places[index].label);
            label = 0;
            break;
        }
    }
    for (int index = 0; index < place_count; index++)
        if (places[index].start != start && places[index].start < start + size && start < places[index].end)
            printf(" overlapping %s", places[index].label);
    places[place_count].label = label ? label : "", places[place_count].start = start;
    places[place_count++].end = start + size;
}

/* Initialized data holds its number, the logarithm of its alignment, its size, and then filling. */
static void print_data(const struct row *row, const unsigned char *data) {
    int number = data[0] | data[1] << 8;
    long alignment = number ? 1L << data[2] : row->alignment, size = number ? data[3] : row->size;
    printf(" %d", number);
    if ((uintptr_t)data % alignment) printf(" misaligned");
    for (int index = 4; index < size; index++)
        if (data[index] != data[0]) {
            printf(" cut short");
            break;
        }
    print_place(row->label, (const char *)data, size);
}

static void print_unit(const struct unit *unit) {
    printf("marks u%ld:", unit->number);
    for (const int *mark = unit->first_mark; mark < unit->last_mark; mark++) printf(" %d", *mark);
    printf("\n");
    void *found = 0;
    for (const struct row *row = unit->first; row < unit->last; row++) {
        printf("%s:", row->label);
        fflush(stdout);
        if (!has_unwind_record((const char *)row->probe)) printf(" cannot unwind");
        if (row->kind == CALL || (row->kind == GUARDED_CALL && found)) printf(" %d", (int)(long)row->probe());
        else if (row->kind == GUARDED_CALL || !(found = row->probe())) printf(" absent");
        else if (row->kind == STRING) printf(" '%s'", (char *)found);
        else if (row->kind == DATA) print_data(row, found);
        else {
            printf(" %d", ((int (*)(void))found)());
            print_place(row->label, found, 1);
        }
        printf("\n");
    }
}

int main(void) {
    for (int index = 0; index < event_count; index++) printf("event %d: %s\n", index, events[index]);
    for (int index = 0; index < 64; index++)
        if (units[index]) print_unit(units[index]);
    has_started = 1;
    return 0;
}
