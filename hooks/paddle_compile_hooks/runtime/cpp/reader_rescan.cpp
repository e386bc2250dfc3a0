// For each op that reads a variable, DependencyBuilder walks the list of all earlier readers, to
// drop those that the op waits for. That list is in the order of the ops, so a search can stop early.
#include "fixes.h"
#ifdef HAS_PADDLES_CONTAINERS

#include <algorithm>
#include <list>
#include <map>
#include <set>

using Ops = std::list<size_t>;
using AwaitedByOp = std::map<size_t, std::set<size_t>>;
using ReadersByVariable = std::map<size_t, Ops>;

extern "C" {
Comparisons reader_rescan_comparisons;
void (*paddle_add_reader)(void* builder, const AwaitedByOp&, ReadersByVariable*, size_t op,
                          size_t variable);
}

namespace {

// The first reader that is not before `op`, searched from the nearer end.
Ops::iterator lower_bound(Ops& readers, size_t op) {
    const auto is_before = [op](size_t reader) { return reader < op; };
    if (readers.empty() || 2 * op < readers.front() + readers.back()) {
        return std::find_if_not(readers.begin(), readers.end(), is_before);
    }
    return std::find_if(readers.rbegin(), readers.rend(), is_before).base();
}

void add_reader(Ops& readers, size_t op, const std::set<size_t>& awaited) {
    for (const size_t earlier : awaited) {
        auto at = lower_bound(readers, earlier);
        while (at != readers.end() && *at == earlier) at = readers.erase(at);
    }
    readers.push_back(op);
}

}  // namespace

extern "C" {

void fixed_add_reader(void* builder, const AwaitedByOp& awaited, ReadersByVariable* readers,
                      size_t op, size_t variable) {
    if (reader_rescan_comparisons.has_differed()) {
        return paddle_add_reader(builder, awaited, readers, op, variable);
    }
    Ops& theirs = (*readers)[variable];
    if (!reader_rescan_comparisons.is_due()) return add_reader(theirs, op, awaited.at(op));

    Ops ours = theirs;
    add_reader(ours, op, awaited.at(op));
    paddle_add_reader(builder, awaited, readers, op, variable);
    reader_rescan_comparisons.record("reader-rescan", ours == theirs);
}

// Paddle's function reads nothing of its builder, so it can be tried with none.
bool reader_rescan_probe() try {
    const AwaitedByOp awaited{{9, {0, 2, 4, 6, 8}}};
    Ops ours{2, 2, 3, 4, 4, 5, 8};
    ReadersByVariable theirs{{1, ours}};
    add_reader(ours, 9, awaited.at(9));
    paddle_add_reader(nullptr, awaited, &theirs, 9, 1);
    return ours == theirs.at(1);
} catch (...) {
    return false;
}
}

#endif
