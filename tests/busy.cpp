// Native work for the tests of native stacks. Each function but `finish` runs until it is ended.

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <thread>

namespace {
volatile sig_atomic_t finished, signals;
volatile long sink;
}  // namespace

namespace busy {
template <typename Number>
__attribute__((noinline)) void Count(Number limit) {
  for (Number i = 0; i < limit && !finished; ++i) sink = i;
}

// Its caller is found through an expression, as in code that keeps vectors on its stack.
__attribute__((noinline)) void Aligned(int size) {
  alignas(64) volatile char fixed[64];
  volatile char* varying = static_cast<char*>(__builtin_alloca(size));
  while (!finished) Count<long>(fixed[0] = varying[0] = 100);
}

__attribute__((noinline)) void Generated() {
  void* page = mmap(nullptr, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, "\x53\xeb\xfe", 3);  // push rbx, and jump to the jump
  reinterpret_cast<void (*)()>(page)();
  sink = 0;
}
}  // namespace busy

extern "C" {
void finish() { finished = 1; }

void count() {
  busy::Count<long>(1L << 62);
  sink = 0;
}

void aligned() {
  busy::Aligned(100 + sink);
  sink = 0;
}

void generated() {
  busy::Generated();
  sink = 0;
}

void in_a_helper() { std::thread(count).join(); }

void asleep() {
  while (!finished) usleep(100000);
}

// Returns how many of its waits were broken.
int polling() {
  int poller = epoll_create1(0), broken = 0;
  for (epoll_event event; !finished;) broken += epoll_wait(poller, &event, 1, 1) < 0;
  return broken;
}

// Returns how many signals it got. Those of this kind are queued, so none is merged.
int signalled() {
  signal(SIGRTMIN, [](int) { signals = signals + 1; });
  count();
  return signals;
}

// Returns how many of its writes were cut short. It computes first, as a job does, since the kernel
// then goes on to give it a tick of user time now and then.
int writing(int descriptor) {
  static char block[1 << 24];
  int cut = 0;
  memset(block, 1, sizeof block);
  busy::Count<long>(2000000000);
  dprintf(STDOUT_FILENO, "writing\n");
  while (!finished) cut += write(descriptor, block, sizeof block) != sizeof block;
  return cut;
}
}
