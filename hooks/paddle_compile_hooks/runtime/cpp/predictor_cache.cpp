// Lets a predictor start from a stored program, and gives Python that program to store. The job's
// own Config goes to Paddle as it is, so all that it says about running still holds.
#include "fixes.h"
#ifdef HAS_PADDLES_CONTAINERS

#include <algorithm>
#include <ctime>
#include <functional>
#include <map>
#include <sstream>

#include "onednn.h"
#include "pir.h"

// One call of `create_predictor`. accelerate/cache/native.py has the same fields.
struct Start {
    const char* program_file;  // the model's two
    const char* weights_file;
    const char* stored_file;     // the optimised program, or null to have Paddle optimise
    const char* const* weights;  // the names of its weights, which Python fills later, and a null
    const char* save_to;         // where to write the optimised program, or null
    bool is_translated;  // from a legacy program to PIR, with the weights that Paddle loads for it
    bool is_trial;       // it only shows how the stored program reads back, and so needs no weights
    bool is_optimised;   // this and the rest are for Python to read
    double pass_seconds;  // of CPU time
    void* program;
    void* scope;
    void* loaded_scope;  // the parent of a translated program's, with the model's own weights
};

// Like a unique_ptr, this has a destructor, and so is passed and returned through memory.
struct Owned {
    void* object;
    ~Owned() {}
};

// The start of Paddle's class.
struct DenseTensor {
    void* methods;
    int8_t type;
    alignas(8) char meta;
};

// The start of Paddle's `OperatorBase`.
struct LegacyOp {
    void* methods;
    std::string type;
};

extern "C" {
Comparisons cache_comparisons;  // counted in Python

Owned (*paddle_load_model)(void* executor, void* scope, const std::string& program,
                           const std::string& weights, bool with_weights);
Owned (*paddle_create_op)(const void* description);
Owned (*paddle_apply_passes)(void* manager, Owned& graph);
void (*paddle_create_variables)(void* executor, void* program, int block, bool persistable, void* scope);

bool (*paddle_read_program)(const std::string& file, void* program, long version);
void (*paddle_load_weights)(const std::string& file, const void* names, void* tensors, bool as_half, Place);
Owned (*paddle_translate)(const void* legacy);
void (*paddle_construct_program)(void*, void* context);
void (*paddle_destroy_program)(void*);
RunPass* paddle_run_cached_pass;
Owned (*paddle_lower_folded)(void* program, Place);
std::string (*paddle_cache_op_name)(const Operation*);
void (*paddle_prepare_executor)(void* executor, void* scope, const void* program, const void* config);
void (*paddle_write_program)(const void*, const std::string& file, bool overwrite, bool readable,
                             bool trainable, long version);
void (*paddle_write_program_3_0)(const void*, const std::string& file, long version, bool overwrite,
                                 bool readable, bool trainable);
void (*paddle_print_program)(const void*, std::ostream&);
void (*paddle_walk)(void* op, const std::function<void(Operation*)>&, int order);
void* (*paddle_add_to_scope)(void* scope, const std::string& name);
void* (*paddle_cache_context)();
void* (*paddle_register_dialect)(void* context, const std::string& name, std::function<void*()> make);
void* (*paddle_make_onednn_dialect)(void* const& context);
void* (*paddle_dialect_ids)();
void (*paddle_add_dialect_id)(void* ids, const std::string& name, const std::string& id);
bool (*paddle_is_contiguous)(const void* meta);
const void* const& (*paddle_onednn_layout)(const void* tensor);
}

namespace {

// The predictor finds its outputs by their fetch ops, so a program is stored while it has them.
constexpr char FETCH_PASS[] = "replace_fetch_with_shadow_output_pass";
// This follows the last pass, and runs them all again inside each `if` and `while`.
constexpr char ADAPTOR[] = "pass_adaptor";

thread_local Start* start = nullptr;

// No fetch op is inside an `if` or a `while`, so their pass waits until those are optimised too.
// That must not be left for a hit to do: folding would read weights that are not yet filled.
thread_local struct {
    Pass* pass;
    void* module;
} waiting;

// What was seen of one start, for Python to read before the next.
thread_local struct {
    bool is_in_passes;
    std::clock_t passes_began;
    std::string folded_ops, description;
} seen;

void begin_passes() {
    if (!std::exchange(seen.is_in_passes, true)) seen.passes_began = std::clock();
}

void end_passes() {
    seen.is_in_passes = false;
    start->pass_seconds += double(std::clock() - seen.passes_began) / CLOCKS_PER_SEC;
}

// The printed program rounds its numbers, so the address of each attribute follows it.
std::string describe(const void* program, void* module) {
    std::ostringstream out;
    paddle_print_program(program, out);
    paddle_walk(module, [&out, module](Operation* op) {
        if (op == module) return;
        for (const auto& [name, value] : std::map(op->attributes.begin(), op->attributes.end())) {
            out << '(' << name << ')' << value;
        }
        out << '\n';
    }, 0);
    std::string text = out.str();
    std::replace(text.begin(), text.end(), '\0', ' ');  // Python reads up to the first
    return text;
}

// Paddle can write oneDNN's ops. To read them it lacks an id, and their dialect until a pass has run.
void allow_onednn_ops() {
    const std::string name = "onednn_op";
    void* context = paddle_cache_context();
    paddle_register_dialect(context, name, [&] { return paddle_make_onednn_dialect(context); });
    paddle_add_dialect_id(paddle_dialect_ids(), name, name);
}

void save(const void* program, const std::string& file) {
    if (paddle_write_program) return paddle_write_program(program, file, true, false, true, -1);
    paddle_write_program_3_0(program, file, 1, true, false, true);
}

}  // namespace

extern "C" {

void cache_begin(Start* next) {
    start = next;
    waiting = {};
    seen = {};
}

const char* cache_folded_ops() { return seen.folded_ops.c_str(); }

const char* cache_description() { return seen.description.c_str(); }

bool cache_is_contiguous(const DenseTensor* tensor) try {
    return paddle_is_contiguous(&tensor->meta);
} catch (...) {  // as it does for strides, where their kernels are turned off
    return false;
}

bool cache_is_row_major(const void* tensor, const int64_t* sizes, int rank) {
    return onednn::dense_shape(paddle_onednn_layout(tensor)) == onednn::Shape(sizes, sizes + rank);
}

Owned fixed_load_model(void* executor, void* scope, const std::string& program,
                       const std::string& weights, bool with_weights) {
    if (!start) return paddle_load_model(executor, scope, program, weights, with_weights);
    start->scope = start->loaded_scope = scope;
    if (start->stored_file && !start->is_translated) {
        return paddle_load_model(executor, scope, start->stored_file, "", false);
    }
    with_weights &= !start->is_trial;
    return paddle_load_model(executor, scope, start->program_file, start->weights_file, with_weights);
}

Owned fixed_apply_passes(void* manager, Owned& graph) {
    if (!start || start->is_translated) return paddle_apply_passes(manager, graph);
    start->is_optimised = true;
    if (start->stored_file) return {std::exchange(graph.object, nullptr)};
    begin_passes();
    Owned optimised = paddle_apply_passes(manager, graph);
    end_passes();
    return optimised;
}

// A legacy pass makes an op in order to run it.
Owned fixed_create_op(const void* description) {
    Owned op = paddle_create_op(description);
    if (seen.is_in_passes) seen.folded_ops += static_cast<LegacyOp*>(op.object)->type + ' ';
    return op;
}

// A pass of PIR lowers a program in order to run it. A program begins with its module.
Owned fixed_lower_folded(void* program, Place place) {
    if (seen.is_in_passes) {
        void* module = *static_cast<void**>(program);
        paddle_walk(module, [module](Operation* op) {
            if (op != module) seen.folded_ops += paddle_cache_op_name(op) + ' ';
        }, 0);
    }
    return paddle_lower_folded(program, place);
}

void fixed_create_variables(void* executor, void* program, int block, bool persistable, void* scope) {
    if (start) start->program = program;
    paddle_create_variables(executor, program, block, persistable, scope);
}

bool fixed_read_program(const std::string& file, void* program, long version) {
    if (!start) return paddle_read_program(file, program, version);
    start->program = program;
    if (!start->stored_file) return paddle_read_program(start->program_file, program, version);
    allow_onednn_ops();
    return paddle_read_program(start->stored_file, program, version);
}

Owned fixed_translate(const void* legacy) {
    Owned translated = paddle_translate(legacy);
    if (start) start->program = translated.object;
    if (start && start->stored_file) {
        paddle_destroy_program(translated.object);
        paddle_construct_program(translated.object, paddle_cache_context());
        allow_onednn_ops();
        paddle_read_program(start->stored_file, translated.object, paddle_write_program ? -1 : 1);
    }
    return translated;
}

void fixed_load_weights(const std::string& file, const void* names, void* tensors, bool as_half,
                        Place place) {
    if (start && start->stored_file) return;
    paddle_load_weights(start ? start->weights_file : file, names, tensors, as_half, place);
}

bool fixed_run_cached_pass(Pass* pass, void* op, AnalysisManager analyses, unsigned char level,
                           bool verify) {
    const auto run = [&](Pass* it) { return paddle_run_cached_pass(it, op, analyses, level, verify); };
    if (!start || start->is_optimised) return run(pass);
    begin_passes();
    if (!waiting.pass && pass->name == FETCH_PASS) {
        waiting = {pass, op};
        return true;
    }
    if (op == waiting.module && pass->name != ADAPTOR) {  // it was not the last, so nothing is stored
        waiting.module = nullptr;
        return run(waiting.pass) && run(pass);
    }
    if (!start->stored_file && !run(pass)) return false;
    if (op != waiting.module) return true;

    end_passes();
    start->is_optimised = true;
    if (start->save_to) save(start->program, start->save_to);
    if (start->save_to || start->is_trial) seen.description = describe(start->program, op);
    return run(waiting.pass);
}

// The executor looks up each folded constant now, and reads none before the first prediction.
void fixed_prepare_executor(void* executor, void* scope, const void* program, const void* config) {
    if (start) {
        start->scope = scope;
        for (auto name = start->weights; *name; ++name) paddle_add_to_scope(scope, *name);
    }
    paddle_prepare_executor(executor, scope, program, config);
}

// There is nothing to try here: each program is loaded back before it is published.
bool cache_probe() { return true; }
}

#endif
