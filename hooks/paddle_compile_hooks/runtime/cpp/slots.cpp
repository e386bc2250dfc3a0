// Searches a library's relocations by name. Paddle has 60,000, and Python would spend a tenth of a
// second of each launch on them.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

struct Slot {
    const char* name;
    ElfW(Addr) address;
};

namespace {

// The names lie far apart in memory, so a search reads copies of how they start.
struct Row {
    Slot slot;
    char head[48];
};

std::vector<Row> rows_of(void* library) {
    link_map* link;
    if (dlinfo(library, RTLD_DI_LINKMAP, &link)) return {};
    ElfW(Addr) tables[DT_NUM] = {};
    for (const ElfW(Dyn)* entry = link->l_ld; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag < DT_NUM) tables[entry->d_tag] = entry->d_un.d_ptr;
    }
    const auto* names = reinterpret_cast<const char*>(tables[DT_STRTAB]);
    const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(tables[DT_SYMTAB]);
    const auto* first = reinterpret_cast<const ElfW(Rela)*>(tables[DT_JMPREL]);
    const size_t count = tables[DT_PLTRELSZ] / sizeof *first;

    std::vector<Row> rows;
    rows.reserve(count);
    for (const auto* each = first; each < first + count; ++each) {
        if (ELF64_R_TYPE(each->r_info) != R_X86_64_JUMP_SLOT) continue;
        const char* name = names + symbols[ELF64_R_SYM(each->r_info)].st_name;
        rows.push_back({{name, link->l_addr + each->r_offset}, {}});
        std::memcpy(rows.back().head, name, strnlen(name, sizeof(Row::head)));
    }
    // Reading them has brought megabytes of the file into the job's resident memory.
    const ElfW(Addr) page = getpagesize(), first_page = (tables[DT_STRTAB] + page - 1) / page * page;
    if (tables[DT_STRSZ] > 2 * page) {
        madvise(reinterpret_cast<void*>(first_page), tables[DT_STRSZ] - 2 * page, MADV_DONTNEED);
    }
    return rows;
}

}  // namespace

// Counts the slots whose name has that start and that part, and writes as many as there is room
// for. It returns -1 if the library has no slots at all.
extern "C" int slots_find(void* library, const char* start, const char* part, Slot* found, int room) {
    thread_local std::map<void*, std::vector<Row>> by_library;
    std::vector<Row>& rows = by_library[library];
    if (rows.empty()) rows = rows_of(library);
    if (rows.empty()) return -1;

    const size_t length = std::strlen(start), in_head = std::min(length, sizeof(Row::head));
    int count = 0;
    for (const auto& [slot, head] : rows) {
        // Many names begin alike, so the last letter is the one that rules most of them out.
        if (length && head[in_head - 1] != start[in_head - 1]) continue;
        if (std::memcmp(head, start, in_head)) continue;
        if (std::strncmp(slot.name, start, length) || !std::strstr(slot.name, part)) continue;
        if (count < room) found[count] = slot;
        ++count;
    }
    return count;
}
