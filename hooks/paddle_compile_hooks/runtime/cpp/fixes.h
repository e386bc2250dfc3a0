// What the C++ fixes share. docs/fixes.md tells why each one equals the code it replaces.
//
// A fix exports, for accelerate/wiring.py:
//   paddle_ROLE       a pointer that Python sets to one of Paddle's functions
//   fixed_ROLE        the function that Python puts in that function's place, if any
//   FIX_probe         whether the installed binary is as the fix expects
//   FIX_comparisons   its comparisons with the original
#pragma once

#include <atomic>
#include <cstdio>
#include <string>
#include <utility>

// The fixes work inside Paddle's containers, so they are built only for the same standard library.
#if defined(__GLIBCXX__) && _GLIBCXX_USE_CXX11_ABI && !defined(_GLIBCXX_DEBUG)
#define HAS_PADDLES_CONTAINERS
#endif

extern "C" {
[[gnu::used]] inline std::atomic<bool> fixes_verify;  // whether every answer is compared
}

// Decides when the original runs beside a fix, and counts the outcomes. Whenever both run, the
// job gets the original's answer.
struct Comparisons {
    std::atomic<long> calls{0}, compared{0}, differences{0}, unchecked{0};

    // A fix that has differed only passes each call on to Paddle.
    bool has_differed() const { return differences > 0; }

    // Every job compares calls 1, 2, 4, 8 and so on, since its wheel may be one that we never ran.
    // A fix may ask for more, or be unable to afford those.
    bool is_due(bool is_asked_for = false, bool is_affordable = true) {
        const long earlier = calls++;
        const bool is_turn = is_affordable && (earlier & (earlier + 1)) == 0;
        if (fixes_verify || is_asked_for || is_turn) return true;
        ++unchecked;
        return false;
    }

    void record(const char* fix, bool equal) {
        ++compared;
        if (!equal && differences++ == 0) {
            std::fprintf(stderr,
                         "paddle-compile-prof: %s stands down: it differed from Paddle, whose own "
                         "code runs from here on.%s Run again without this fix.\n",
                         fix, unchecked ? " Earlier answers went unchecked, and may be wrong." : "");
        }
    }
};

// A State that this thread can find for the length of one call into Paddle. Nothing that a fix
// remembers outlives that call or is shared, so there is no lock for a fork to leave held.
// Where the fix does not apply, as in another pass, none is found, not even an outer call's.
template <class State>
class During : public State {
  public:
    explicit During(bool applies = true) : outer_(std::exchange(current_, applies ? this : nullptr)) {}
    ~During() { current_ = outer_; }
    During(const During&) = delete;
    During& operator=(const During&) = delete;

    static State* current() { return current_; }
    static void end_early() { current_ = nullptr; }

  private:
    static inline thread_local State* current_ = nullptr;
    State* outer_;
};
