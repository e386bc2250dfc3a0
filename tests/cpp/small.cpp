// A library that calls its own functions through slots, as Paddle's does.

#include <sys/mman.h>

#include <string>

namespace small {

struct Pass {
    void* methods;
    std::string name;
};

struct Point {
    double x, y;
};

long Scale(long value) { return 2 * value; }
double Scale(double value) { return 2 * value; }
double Scale(Point point) { return point.x * point.y; }
long Run(const Pass*) { return 7; }
void Around(void (*inside)()) { inside(); }

}  // namespace small

extern "C" {

long scale_integer(long value) { return small::Scale(value); }
double scale_double(double value) { return small::Scale(value); }
double scale_point(double x, double y) { return small::Scale(small::Point{x, y}); }
void around(void (*inside)()) { small::Around(inside); }

long run_pass(const char* name) {
    const small::Pass pass{nullptr, name};
    return small::Run(&pass);
}

// Where a pass has its name, this object has a pointer to `readable` letters before a guard page.
long run_pass_of_another_layout(long readable) {
    char* pages = static_cast<char*>(
        mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    std::fill(pages, pages + 8192, 'a');
    mprotect(pages + 4096, 4096, PROT_NONE);
    const long words[5] = {0, reinterpret_cast<long>(pages + 4096 - readable), 20};
    return small::Run(reinterpret_cast<const small::Pass*>(words));
}
}
