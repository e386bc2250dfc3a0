// Times calls inside Paddle's library. timing.py points their slots at the wrappers made here, and
// stages.py says which calls they are.
//
// A stage is written to the capture as it begins and as it ends, with no help from Python: the GIL
// may be held for minutes, and the job may be killed meanwhile.

#include <cxxabi.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>
#include <utility>

namespace {

using Word = std::uintptr_t;
using Nanoseconds = std::int64_t;

constexpr std::size_t kMaxStages = 64;
constexpr std::size_t kMaxInferences = 2560;
constexpr std::size_t kRememberedOps = 1 << 16;
constexpr std::size_t kMaxName = 96;
constexpr Nanoseconds kNoticeable = 10'000'000;  // past the limit, only such stages are written

Nanoseconds now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * Nanoseconds{1'000'000'000} + time.tv_nsec;
}

// The capture's file.

struct Output {
    const char* path;
    pid_t owner;  // a forked child must not write to its parent's file
    std::int64_t first_span;
    std::int64_t limit;
    std::atomic<Nanoseconds> failed_at;  // of the first write that failed, for Python to report
    int error;
};

std::atomic<Output*> output{nullptr};
std::atomic<std::int64_t> spans{0};

// One line of JSON. It allocates nothing, since it is also built while an exception unwinds.
class Line {
  public:
    __attribute__((format(printf, 2, 3))) Line& add(const char* format, ...) {
        va_list values;
        va_start(values, format);
        length_ += std::vsnprintf(text_ + length_, sizeof text_ - length_, format, values);
        length_ = std::min(length_, sizeof text_ - 1);
        va_end(values);
        return *this;
    }

    // Opens the file each time: a script may close descriptors that it does not know.
    void append_to(Output* const to) const {
        const int callers_error = std::exchange(errno, ENOSPC);  // a short write sets none
        const int file = open(to->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
        if (file < 0 || write(file, text_, length_) != static_cast<ssize_t>(length_)) {
            // Nothing may follow a line that was cut short.
            if (Output* current = to; output.compare_exchange_strong(current, nullptr)) {
                to->error = errno;
                to->failed_at = now();
            }
        }
        if (file >= 0) close(file);
        errno = callers_error;
    }

  private:
    char text_[kMaxStages * (kMaxName + 48)];
    std::size_t length_ = 0;
};

// Stages and passes.

// The arguments of any function that takes at most twelve integers or pointers, and its result.
#define PARAMETERS \
    Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l
struct Result {
    Word first, second;
};
using AnyFunction = Result (*)(PARAMETERS);

struct Stage {
    AnyFunction original;
    const char* name;     // of a pass: the one that only calls the others, and is not timed
    const char* role;     // null where the call only lends its phase to the stages inside it
    const char* phase;
    std::size_t name_at;  // of a pass: where its object holds its name
};

std::array<Stage, kMaxStages> stages;

// Whether at most a page of bytes can be read. The kernel copies a signal mask before it refuses an
// unknown action, so its error tells, and nothing is changed.
bool is_readable(Word start, std::size_t size) {
    const int callers_error = errno;
    const auto has_word = [](Word address) {
        const Word word = address & ~Word{7};
        return word && syscall(SYS_rt_sigprocmask, -1, word, nullptr, sizeof word) && errno == EINVAL;
    };
    const bool readable = has_word(start) && has_word(start + size - 1);
    errno = callers_error;
    return readable;
}

// Reads libstdc++'s std::string. Nothing is trusted: a later Paddle may keep something else there.
std::string_view name_in(Word string) {
    if (!is_readable(string, 2 * sizeof(Word))) return {};
    const Word* words = reinterpret_cast<const Word*>(string);
    const Word text = words[0], size = words[1];
    if (size == 0 || size > kMaxName || !is_readable(text, size)) return {};
    const std::string_view name(reinterpret_cast<const char*>(text), size);
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    return std::all_of(name.begin(), name.end(), is_plain) ? name : std::string_view{};
}

struct Total {
    std::int64_t calls;
    Nanoseconds spent;
};

thread_local const char* lent_phase = nullptr;
// Set during a pass. One may start thousands of executors, so their stages are only added up.
thread_local Total* totals = nullptr;

// Sets a variable until the end of the scope, however that is left.
template <typename T>
class Setting {
  public:
    Setting(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
    ~Setting() { variable_ = before_; }

  private:
    T& variable_;
    const T before_;
};

class Counting {
  public:
    explicit Counting(Total& total) : total_(total) {}
    ~Counting() { total_ = {total_.calls + 1, total_.spent + now() - start_}; }

  private:
    Total& total_;
    const Nanoseconds start_ = now();
};

class Span {
  public:
    Span(Output* to, const Stage& stage, std::string_view name)
        : to_(to), stage_(stage), number_(spans++) {
        name.copy(name_, kMaxName);
        if (number_ < to_->limit) write_begin();
    }

    ~Span() {
        const Nanoseconds end = now();
        if (output != to_ || getpid() != to_->owner) return;
        if (number_ >= to_->limit) {
            if (end - start_ < kNoticeable) return;
            write_begin();
        }
        Line line;
        line.add(R"(["finish",%)" PRId64 ",%" PRId64 R"(,{"inside":[)", id(), end);
        const char* comma = "";
        for (std::size_t index = 0; index < kMaxStages; ++index) {
            if (const auto [calls, spent] = inside[index]; calls && !stages[index].name_at) {
                line.add(R"(%s["%s",%)" PRId64 ",%" PRId64 "]", comma, stages[index].name, calls, spent);
                comma = ",";
            }
        }
        line.add("]}]\n").append_to(to_);
    }

    std::array<Total, kMaxStages> inside{};

  private:
    std::int64_t id() const { return to_->first_span + number_; }

    void write_begin() const {
        Line()
            .add(R"(["begin",%)" PRId64 ",null,%lu,", id(), pthread_self())
            .add(R"("%s","%s",)", lent_phase ? lent_phase : stage_.phase, name_)
            .add("%" PRId64 R"(,null,{"role":"%s"}])" "\n", start_, stage_.role)
            .append_to(to_);
    }

    Output* const to_;
    const Stage& stage_;
    const std::int64_t number_;
    const Nanoseconds start_ = now();
    char name_[kMaxName + 1] = {};
};

__attribute__((noinline)) Result time_stage(std::size_t index, PARAMETERS) {
    const Stage& stage = stages[index];
    if (!stage.role) {
        const Setting lending(lent_phase, stage.phase);
        return stage.original(ARGUMENTS);
    }
    if (totals) {
        const Counting counting(totals[index]);
        return stage.original(ARGUMENTS);
    }
    std::string_view name = stage.name;
    if (stage.name_at) {
        name = name_in(a + stage.name_at);
        if (name.empty()) name = "a pass of unknown name";
        if (name == stage.name) return stage.original(ARGUMENTS);
    }
    Output* to = output;
    if (!to || getpid() != to->owner) return stage.original(ARGUMENTS);
    Span span(to, stage, name);
    const Setting adding(totals, stage.name_at ? span.inside.data() : nullptr);
    return stage.original(ARGUMENTS);
}

// Shape inference. Paddle calls `<Op>::InferMeta(operands, attributes)` only as it builds an op,
// just before it numbers it. Steps use another overload, and so never come here.

using InferMeta = Word (*)(Word result, Word operands, Word attributes);

struct Inferred {
    std::atomic<std::uint64_t> op;
    std::atomic<Nanoseconds> spent;
};

std::array<InferMeta, kMaxInferences> inferences;
std::array<Inferred, kRememberedOps> inferred;
const volatile std::uint64_t* last_op_id;
thread_local bool is_inferring = false;

__attribute__((noinline)) Word time_inference(std::size_t index, Word a, Word b, Word c) {
    if (is_inferring) return inferences[index](a, b, c);
    const Setting inferring(is_inferring, true);
    const Nanoseconds start = now();
    const Word result = inferences[index](a, b, c);
    const Nanoseconds spent = now() - start;
    const std::uint64_t op = *last_op_id + 1;
    Inferred& entry = inferred[op % kRememberedOps];
    entry.spent = spent;
    entry.op = op;
    return result;
}

// A slot holds nothing but an address, so each needs a wrapper of its own.

template <std::size_t... Index>
constexpr auto stage_wrappers(std::index_sequence<Index...>) {
    return std::array<AnyFunction, sizeof...(Index)>{
        [](PARAMETERS) { return time_stage(Index, ARGUMENTS); }...};
}

template <std::size_t Index>
Word inference_wrapper(Word a, Word b, Word c) {
    return time_inference(Index, a, b, c);
}

template <std::size_t... Index>
constexpr auto inference_wrappers(std::index_sequence<Index...>) {
    return std::array<InferMeta, sizeof...(Index)>{inference_wrapper<Index>...};
}

}  // namespace

// What timing.py calls. It keeps all that it passes alive for good.
extern "C" {

void timing_write_to(Output* to) {
    spans = 0;
    output = to;
}

// These two return the wrapper to put in the slot, or null where there are no more.

AnyFunction timing_wrap_stage(std::size_t index, const Stage* stage) {
    static constexpr auto wrappers = stage_wrappers(std::make_index_sequence<kMaxStages>());
    if (index >= kMaxStages) return nullptr;
    stages[index] = *stage;
    return wrappers[index];
}

InferMeta timing_wrap_inference(std::size_t index, InferMeta original, const std::uint64_t* last_id) {
    static constexpr auto wrappers = inference_wrappers(std::make_index_sequence<kMaxInferences>());
    if (index >= kMaxInferences) return nullptr;
    last_op_id = last_id;
    inferences[index] = original;
    return wrappers[index];
}

// Zero where the op's shapes were not inferred through a wrapper, or too long ago.
Nanoseconds timing_inference_of(std::uint64_t op) {
    const Inferred& entry = inferred[op % kRememberedOps];
    return entry.op == op ? entry.spent.load() : 0;
}

std::int64_t timing_spans() { return spans; }

// Leaves the text empty where the name is not a mangled one.
void timing_demangle(const char* name, char* text, std::size_t size) {
    char* demangled = abi::__cxa_demangle(name, nullptr, nullptr, nullptr);
    std::snprintf(text, size, "%s", demangled ? demangled : "");
    std::free(demangled);
}

}  // extern "C"
